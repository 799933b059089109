"""The parameter `kernels`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import numkern
from numkern.kernels import RBF, Linear, Spectrum, Tanimoto
from tests.auto.problems import both_fits, classifier, covers, regressor


def peptides(n, seed=0):
    """Return a table, and a target that counts one run of letters."""
    rng = np.random.default_rng(seed)
    strings = ["".join(letters) for letters in rng.choice(list("ACGT"), (n, 14))]
    table = pd.DataFrame({"dose": rng.normal(size=n), "peptide": strings})
    y = table.peptide.str.count("AC") + np.sin(2 * table.dose) + 0.1 * rng.normal(size=n)
    return table, y.to_numpy()


def weekly(X, Y):
    return np.exp(np.cos(2 * np.pi * (X - Y.T) / 7))


@both_fits
def test_a_kernel_reads_strings_beside_other_columns(cell_size, tmp_path):
    model = regressor(cell_size, kernels={"peptide": Spectrum(2)}).fit(*peptides(300))
    table, y = peptides(500, seed=1)
    assert model.score(table, y) > 0.93
    assert abs(covers(model, table, y) - 0.9) < 0.06
    assert model.feature_importances_.min() > 0.2
    assert_allclose(model.predict(table.iloc[0].to_dict()), model.predict(table)[:1], 1e-5)
    assert np.isfinite(model.predict(table[:2].assign(peptide=[None, "A"]))).all()
    numkern.save(model, tmp_path / "model")
    assert_array_equal(numkern.load(tmp_path / "model").predict(table), model.predict(table))


@both_fits
def test_a_kernel_may_be_all_there_is(cell_size):
    def rows(n, seed):
        table = peptides(n, seed)[0][["peptide"]]
        return table, table.peptide.str.contains("AC")

    model = classifier(cell_size, kernels={0: Spectrum(2)}).fit(*rows(300, 0))
    assert model.score(*rows(500, 1)) > 0.95


@both_fits
def test_the_amplitude_is_learned(cell_size):
    table, y = peptides(200)
    new = peptides(50, seed=1)[0]
    plain, large = (
        regressor(cell_size, kernels={"peptide": factor * Spectrum(2)}).fit(table, y).predict(new)
        for factor in (1, 1e6)
    )
    assert_allclose(large, plain, atol=0.02)
    idle = regressor(cell_size, kernels={"peptide": Spectrum(2)}).fit(table, np.sin(table.dose))
    assert idle.feature_importances_[1] < 1e-3


def test_a_kernel_takes_the_place_of_the_models_own(rng):
    X = rng.normal(size=(80, 2))
    model = regressor(kernels={(0, 1): Linear()}).fit(X, X @ [1, 2] + X[:, 0] ** 2 / 10)
    along = model.predict(np.outer([0, 10, 20], [1, 1]))
    assert_allclose(np.diff(along, 2), 0, atol=1e-3)
    assert_allclose(np.diff(along), 30, 0.05)


def test_a_function_reads_dates_as_days(tmp_path):
    table = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=140)})
    y = (table.day.dt.day_of_week == 2) * 1.0
    model = regressor(kernels={"day": weekly}).fit(table[:70], y[:70])
    assert pickle.loads(pickle.dumps(model)).score(table[70:], y[70:]) > 0.99
    with pytest.raises(TypeError, match="Use pickle"):
        numkern.save(model, tmp_path / "model")


def test_columns_come_in_the_keys_order_with_their_names_and_no_gaps(rng):
    table = pd.DataFrame(rng.normal(size=(80, 3)), columns=["a", "b", "c"])
    table.iloc[::20, 1] = np.nan
    y = np.sin(table.b.fillna(0))
    by_name, by_place = (
        regressor(kernels={("b", "a"): RBF(columns=columns)}).fit(table, y)
        for columns in (["b"], [0])
    )
    assert_array_equal(by_name.predict(table), by_place.predict(table))
    assert clone(by_name).fit(table, y).score(table, y) > 0.99


def test_a_kernel_of_numbers_reads_categories_as_indicators(rng):
    k = rng.integers(6, size=90)
    table = pd.DataFrame({"town": np.array(list("abcdef"))[k], "x": rng.normal(size=90)})
    y = k % 2 + table.x
    assert regressor(kernels={"town": Tanimoto()}).fit(table, y).score(table, y) > 0.99
    slopes = {("town", "x"): Linear(columns=["town"]) * Linear(columns=[1])}
    assert regressor(kernels=slopes).fit(table, k * table.x).score(table, k * table.x) > 0.99


@pytest.mark.parametrize(
    ("kernels", "message"),
    [
        ([RBF()], "kernels must be a dict"),
        ({"colour": RBF()}, "kernels names 'colour'"),
        ({7: RBF()}, "kernels holds position 7"),
        ({(): RBF()}, "selects none"),
        ({"dose": "rbf"}, r"kernels\['dose'\] must be a kernel"),
        ({"peptide": RBF()}, "Column 'peptide' of X holds neither numbers nor categories"),
        ({("dose", "peptide"): Spectrum()}, "reads one column of strings"),
        ({"dose": lambda X, Y: 1 - (X - Y.T) ** 2}, "not positive semi-definite"),
    ],
)
def test_bad_kernels_are_refused(kernels, message):
    with pytest.raises((TypeError, ValueError), match=message):
        regressor(kernels=kernels).fit(*peptides(30))
