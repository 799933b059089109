"""Tables as people bring them."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from tests.auto.problems import both_fits, classifier, frame, regressor, surface


@pytest.fixture(scope="module")
def fitted():
    table, y = frame(120)
    return table, y, regressor().fit(table, y)


@both_fits
def test_every_kind_of_column_is_used_and_idle_ones_are_not(cell_size):
    model = regressor(cell_size).fit(*frame(400))
    assert model.score(*frame(500, seed=1)) > 0.97
    assert model.feature_importances_[:5].min() > 0.05
    assert model.feature_importances_[5] < 0.005
    assert_array_equal(model.feature_importances_[6:], 0)


@pytest.mark.parametrize(
    "convert",
    [
        lambda table: pd.read_csv(io.StringIO(table.to_csv())),
        lambda table: pd.read_csv(io.StringIO(table.to_csv(na_rep="?")), dtype=str),
        lambda table: table.convert_dtypes(),
        lambda table: table.astype({"town": "category", "garden": "category"}),
        lambda table: table.astype(object),
    ],
    ids=["csv", "text", "nullable", "categories", "objects"],
)
def test_other_types_give_the_same_model(fitted, convert):
    table, y, model = fitted
    converted = convert(table)[table.columns]
    assert_allclose(regressor().fit(converted, y).predict(converted), model.predict(table), 1e-6)


def test_arrow_types_give_the_same_model(fitted):
    table, y, model = fitted
    arrow = table.convert_dtypes(dtype_backend="pyarrow")
    assert_array_equal(regressor().fit(arrow, y).predict(arrow), model.predict(table))


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table], ids=["polars", "arrow"])
def test_other_frames_give_the_same_model_in_any_pairing(fitted, convert):
    table, y, model = fitted
    expected = model.predict(table)
    assert_array_equal(model.predict(convert(table)), expected)
    other = regressor().fit(convert(table), y)
    assert_array_equal(other.predict(table), expected)
    assert_array_equal(other.feature_names_in_, table.columns)


def test_one_row_may_be_a_dict(fitted):
    table, _, model = fitted
    alone = [model.predict(row)[0] for row in table[:9].to_dict("records")]
    assert_allclose(alone, model.predict(table[:9]), 1e-9)


def test_extra_columns_are_ignored_and_ignored_ones_may_be_absent(fitted):
    table, _, model = fitted
    other = table.drop(columns=["id", "empty"]).assign(extra=np.inf)
    assert_array_equal(model.predict(other), model.predict(table))


def test_the_row_number_of_a_file_sorted_by_class_is_ignored(small):
    X, y = (part[np.argsort(small[1])] for part in small)
    table = pd.DataFrame(X).add_prefix("x")
    saved = pd.read_csv(io.StringIO(table.to_csv()))
    expected = classifier().fit(table, y).predict_proba(table)
    assert_allclose(classifier().fit(saved, y).predict_proba(table), expected, atol=1e-5)


def test_columns_may_come_in_another_order(fitted):
    table, _, model = fitted
    assert_array_equal(model.predict(table[table.columns[::-1]]), model.predict(table))
    with pytest.raises(ValueError, match="garden"):
        model.predict(table.drop(columns="garden"))


def test_new_categories_and_new_gaps_give_sensible_results(fitted):
    table, y, model = fitted
    for odd in (table.assign(town="Bath"), table.assign(size=np.nan, garden=None, sold=pd.NaT)):
        assert np.abs(model.predict(odd) - y).mean() < 1.5 * y.std()


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("size", np.inf, "'size' of X contains infinity"),
        ("size", "large", "'size' of X held numbers in training, but now 'large'"),
        ("sold", "soon", "'sold' of X held dates in training, but now 'soon'"),
        ("size", 1j, "Complex data not supported, as in column 'size'"),
    ],
)
def test_an_unreadable_value_is_named(fitted, column, value, message):
    table, _, model = fitted
    with pytest.raises(ValueError, match=message):
        model.predict(table.assign(**{column: value}))


@pytest.mark.parametrize("chosen", [["code"], [0], [True, False]], ids=str)
def test_numbers_can_be_declared_categories(chosen, rng):
    table = pd.DataFrame({"code": rng.integers(8, size=100) ** 3, "x": rng.normal(size=100)})
    y = table.code % 3 + table.x
    text = table.astype({"code": "category"})
    expected = regressor().fit(text, y).predict(text)
    assert_array_equal(
        regressor(categorical_features=chosen).fit(table, y).predict(table), expected
    )
    assert not np.allclose(regressor().fit(table, y).predict(table), expected)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"categorical_features": ["colour"]}, "categorical_features names 'colour'"),
        ({"categorical_features": [99]}, "categorical_features holds position 99"),
        ({"categorical_features": "all"}, "categorical_features, if it is no list"),
        ({"cell_size": 1}, "cell_size must be"),
        ({"cell_size": "big"}, "cell_size, if it is no number"),
    ],
)
def test_bad_parameters_leave_no_fit(fitted, parameters, message):
    model = regressor(**parameters)
    with pytest.raises(ValueError, match=message):
        model.fit(*fitted[:2])
    assert vars(model) == vars(regressor(**parameters))


@both_fits
@pytest.mark.parametrize("factor", [1e-9, 1e9])
def test_units_do_not_matter(cell_size, factor):
    X, y = surface(150)
    moved = (X + 1e6) * factor
    expected = regressor(cell_size).fit(X, y).predict(X)
    assert_allclose(regressor(cell_size).fit(moved, y).predict(moved), expected, atol=1e-3)


@both_fits
def test_every_form_of_an_array_gives_the_same_model(cell_size, tmp_path):
    X, y = surface(150)
    X = (20 * X).round().clip(0)
    np.save(tmp_path / "X", X)
    expected = regressor(cell_size).fit(X, y).predict(X)
    mapped = np.load(tmp_path / "X.npy", "r")
    for form in (X.tolist(), X.astype(np.uint8), np.asfortranarray(X), sparse.csr_array(X), mapped):
        assert_array_equal(regressor(cell_size).fit(form, y).predict(form), expected)


@both_fits
def test_a_code_for_missing_values_does_little_harm(cell_size):
    def spoiled(X, y):
        X[::5, 2] = 999999999
        X[0, 0] = -1e200
        return X, y

    model = regressor(cell_size).fit(*spoiled(*surface(400)))
    assert model.score(*spoiled(*surface(1000, seed=1))) > 0.97


@both_fits
def test_a_weight_is_a_number_of_repeats(cell_size, rng):
    table, y = frame(200)
    weights = rng.integers(4, size=200)
    table.loc[weights == 0, "size"] = np.inf
    repeated = np.arange(200).repeat(weights)
    new = frame(50, seed=1)[0]
    weighted = regressor(cell_size).fit(table, y, weights).predict_interval(new)
    copied = regressor(cell_size).fit(table.iloc[repeated], y[repeated]).predict_interval(new)
    assert_array_equal(weighted, copied)


def test_an_exact_fit_ignores_the_order_of_the_rows(fitted):
    table, y, model = fitted
    assert_allclose(regressor().fit(table[::-1], y[::-1]).predict(table), model.predict(table))


@both_fits
def test_a_row_alone_gets_its_result_in_a_batch(cell_size):
    table, y = frame(150)
    model = regressor(cell_size).fit(table, y)
    alone = [model.predict_interval(table[k : k + 1])[0] for k in range(5)]
    assert_allclose(alone, model.predict_interval(table)[:5], 1e-9)


@pytest.mark.filterwarnings("ignore:A coverage")
@pytest.mark.parametrize("shape", [(2, 1), (3, 2), (20, 500)])
@pytest.mark.parametrize("cell_size", ["auto", 2, 7])
def test_tiny_and_wide_tables_fit(shape, cell_size, rng):
    X = rng.normal(size=shape)
    y = np.arange(len(X)) % 2
    assert np.isfinite(classifier(cell_size).fit(X, y).decision_function(X)).all()
    assert np.isfinite(regressor(cell_size).fit(X, y).predict_interval(X)).all()


def test_columns_that_are_numbered_may_come_in_another_order():
    X, y = surface(60)
    table = pd.DataFrame(X)
    model = regressor().fit(table, y)
    assert_array_equal(model.predict(table[[3, 1, 0, 2]]), model.predict(X))


def test_a_mask_stands_for_gaps():
    X, y = surface(60)
    X[::4, 0] = np.nan
    masked = np.ma.masked_equal(np.nan_to_num(X, nan=-9999), -9999)
    assert_array_equal(regressor().fit(masked, y).predict(masked), regressor().fit(X, y).predict(X))


MOMENTS = pd.Series(pd.date_range("2001-01-01", periods=200, freq="30D7min"))


@pytest.mark.parametrize(
    "column",
    [
        MOMENTS.dt.time,
        MOMENTS.dt.to_period("M"),
        pd.Series(["?", "n.a.", "-", "unknown", *map(str, range(4, 200))]),
    ],
    ids=["times", "periods", "markers"],
)
def test_ordered_values_keep_their_order(column):
    table, y = column.to_frame("x"), np.arange(200)
    kept = (y % 2 == 0) | (y < 4)
    assert regressor().fit(table[kept], y[kept]).score(table[~kept], y[~kept]) > 0.98


def test_a_few_codes_are_categories_and_names_are_dropped_with_a_warning():
    table = frame(60)[0][["id"]].assign(rooms=["1", "2", "3+"] * 20)
    with pytest.warns(UserWarning, match="Column 'id' .* only names the rows") as caught:
        model = regressor().fit(table, np.arange(60) % 3)
    assert len(caught) == 1
    assert 0 < model.predict(table.assign(rooms="other"))[0] < 2
