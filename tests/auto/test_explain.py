"""Each column's contribution to a prediction, and the pictures of it."""

import itertools
from math import factorial
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import numkern
from numkern.kernels import RBF
from numkern.plotting import plot_effects, plot_explanation
from tests.auto.problems import both_fits, classifier, frame, regressor, surface

matplotlib.use("agg")
pytestmark = pytest.mark.filterwarnings("ignore:Column 'id'")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    from matplotlib import pyplot

    pyplot.close("all")


@pytest.fixture(scope="module")
def on_a_frame():
    table, y = frame(200)
    return regressor().fit(table, y), table, y


def over_all_orders(function, x, background, weights=None):
    worths = {
        subset: np.average(function(np.where(subset, x, background)), axis=0, weights=weights)
        for subset in itertools.product([False, True], repeat=len(x))
    }
    values = np.zeros((len(x), *np.shape(worths[(True,) * len(x)])))
    for order in itertools.permutations(range(len(x))):
        steps = [worths[tuple(np.isin(range(len(x)), order[:k]))] for k in range(len(x) + 1)]
        values[list(order)] += np.diff(steps, axis=0)
    return values / factorial(len(x))


def assert_adds_up(explanation, predicted):
    assert_allclose(explanation.base_values + explanation.values.sum(axis=1), predicted, 1e-9, 1e-9)


@both_fits
@pytest.mark.parametrize("kind", ["skewed", "two classes", "three classes", "two targets"])
def test_values_are_those_of_all_orders(cell_size, kind, rng):
    X, y = surface(250)
    y += X[:, :3].prod(axis=1) / 2
    weights = rng.integers(1, 4, 250) / 2
    if "classes" in kind:
        labels = np.digitize(y, [0] if kind == "two classes" else [-1, 1])
        model = classifier(cell_size).fit(X, labels, weights)
        function = model.decision_function
    else:
        targets = np.exp(y / 2) if kind == "skewed" else np.c_[y, 100 * X[:, 3]]
        model = regressor(cell_size).fit(X, targets, weights)
        function = model.predict
    new = surface(2, seed=1)[0]
    explanation = model.explain(new)
    expected = np.array([over_all_orders(function, x, X, weights) for x in new])
    assert_allclose((explanation.values - expected) / function(X).std(axis=0), 0, atol=0.03)
    assert_adds_up(explanation, function(new))
    assert_array_equal(explanation.data, new)
    assert explanation.feature_names == ["x0", "x1", "x2", "x3"]


def test_a_raw_table_is_explained_in_its_own_columns(on_a_frame, tmp_path):
    model, table, _ = on_a_frame
    new = frame(4, seed=1)[0]
    new.loc[0, "size"], new.loc[1, "town"] = np.nan, "Hull"
    explanation = model.explain(new.drop(columns="id").iloc[:, ::-1])
    values = dict(zip(explanation.feature_names, explanation.values.T, strict=True))
    assert list(values) == list(table)
    assert_allclose(values["garden"], 2 * (new.garden - table.garden.mean()), atol=0.15)
    assert np.abs(values["noise"]).max() < 0.1
    assert not np.any([values["id"], values["empty"]])
    assert list(explanation.data[:, 1]) == list(new.town)
    assert explanation.data[2, 3] == new.sold[2]
    assert_adds_up(explanation, model.predict(new))

    numkern.save(model, tmp_path / "model")
    alone = numkern.load(tmp_path / "model").explain(new[3:])
    assert_allclose(alone.values, explanation.values[3:], atol=1e-9)


def test_copies_a_constant_and_an_old_file_add_up(rng):
    X = rng.integers(4, size=(300, 3))
    for y in (X[:, 0] * X[:, 1] % 3 + rng.normal(size=300) / 4, np.ones(300)):
        model = regressor().fit(X, y)
        assert_adds_up(model.explain(X[:5]), model.predict(X[:5]))
    model = numkern.load(Path(__file__).parents[1] / "saved/v2/AutoKernelClassifier.numkern")
    assert_adds_up(model.explain(np.eye(4)), model.decision_function(np.eye(4)))


def test_the_columns_of_one_kernel_share_equally():
    X, y = surface(150)
    values = regressor(kernels={(0, 1): RBF()}).fit(X, y).explain(X[:3] + 0.1).values
    assert_array_equal(values[:, 0], values[:, 1])
    assert np.abs(values[:, :2]).sum() > 10 * np.abs(values[:, 2:]).sum()


def test_too_many_rows_and_no_fit_are_refused():
    with pytest.raises(NotFittedError):
        regressor().explain([[1.0]])
    model = regressor().fit(*surface(20)).set_params(memory_limit="5MB")
    with pytest.raises(ValueError, match="Explaining 100000 rows needs"):
        model.explain(np.zeros((100_000, 4)))


@pytest.mark.parametrize("form", [lambda t: t[:1], lambda t: t.iloc[0], lambda t: dict(t.iloc[0])])
def test_a_waterfall_leads_to_the_prediction(on_a_frame, form):
    model, table, _ = on_a_frame
    ax = plot_explanation(model, form(table), top=5)
    labels = {label.get_text() for label in ax.get_yticklabels()}
    assert {f"town = {table.town[0]}", f"sold = {table.sold[0].date()}", "1 other column"} <= labels
    top = ax.patches[-1]
    assert top.get_x() + top.get_width() == pytest.approx(model.predict(table[:1]).item())


def test_effects_are_in_the_columns_own_terms(on_a_frame):
    model, table, _ = on_a_frame
    size, town, sold = plot_effects(model, table, ["size", "town", "sold"])
    x, means = size.lines[0].get_data()
    assert np.ptp(means - np.log(x)) < 0.5
    assert town.get_xticklabels()[-1].get_text() == "Ely"
    assert np.diff(town.lines[0].get_ydata())[-1] == pytest.approx(2, abs=0.2)
    assert np.isin(sold.lines[0].get_xdata(), table.sold).all()
    assert len(plot_effects(model, table)) == 6


def test_a_class_is_drawn_by_its_chance_behind_a_pipeline():
    X, y = surface(150)
    model = make_pipeline(StandardScaler(), classifier()).fit(X, np.where(y > 0, "high", "low"))
    high, low = (plot_effects(model, X, [0], output=own)[0] for own in ("high", "low"))
    assert_allclose(high.lines[0].get_ydata() + low.lines[0].get_ydata(), 1)
    assert high.lines[0].get_ydata()[-1] > 0.8
    title = plot_explanation(model, X[0], output="high").get_title()
    assert title.endswith(f"{model.predict_proba(X[:1])[0, 0]:.0%}")
    with pytest.raises(ValueError, match="output must be one of"):
        plot_explanation(model, X[0], output="medium")
    with pytest.raises(ValueError, match="one row"):
        plot_explanation(model, X[:2])
    with pytest.raises(TypeError, match="for AutoKernel"):
        plot_effects(numkern.EnclosingBall().fit(X), X)
