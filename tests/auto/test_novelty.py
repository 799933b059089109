"""Rows that are newer than any that was held out alone: groups, gaps, levels, ranges and dates."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold, cross_validate

from tests.auto.problems import both_fits, classifier, covers, patients, regressor, surface


@both_fits
@pytest.mark.parametrize("told", ["groups", "nothing", "only the order"])
def test_a_new_patient_is_covered(cell_size, told, rng):
    def coverage(seed):
        (X, y, patient), new = patients(50, seed, visits=6), patients(200, seed + 1, visits=2)[:2]
        if told == "only the order":  # no column is constant in a patient
            for table in (X, new[0]):
                table[["age", "height"]] += [0.3, 0.02] * rng.normal(size=(len(table), 2))
        order = rng.permutation(len(y)) if told != "only the order" else np.arange(len(y))
        groups = patient[order] if told == "groups" else None
        return covers(regressor(cell_size).fit(X.iloc[order], y[order], groups=groups), *new)

    # Fifty patients show their own spread only to a tenth.
    assert 0.82 < np.mean([coverage(seed) for seed in (0, 2, 4, 6)]) < 0.96


def test_groups_that_fill_cells_are_held_out_too():
    X, y, patient = patients(30, 0, visits=30)
    model = regressor(100).fit(X, y, groups=patient)
    assert 0.8 < covers(model, *patients(300, 1)[:2]) < 0.98


@pytest.mark.filterwarnings("error")
@both_fits
@pytest.mark.parametrize("numbered", [False, True])
def test_a_known_patient_gains_from_a_column_of_labels(cell_size, numbered):
    X, y, patient = patients(60, 0)
    new, y_new, stranger = patients(200, 1)
    if numbered:
        patient, stranger = np.arange(len(y)) // 8, 60 + np.arange(len(y_new)) // 8
    X, new = X[["dose"]].assign(patient=patient), new[["dose"]].assign(patient=stranger)
    later = np.arange(len(y)) % 8 > 5
    model = regressor(cell_size).fit(X[~later], y[~later], groups=patient[~later])
    assert min(covers(model, X[later], y[later]), covers(model, new, y_new)) > 0.8
    widths = [np.diff(model.predict_interval(table)).mean() for table in (X[later], new)]
    assert widths[0] < widths[1] / 2


@both_fits
@pytest.mark.parametrize("named", [True, False])
def test_a_new_patient_is_not_diagnosed_from_a_stranger(cell_size, named):
    def diagnosed(count, seed):
        X, _, patient = patients(count, seed)
        return X, (np.random.default_rng(seed + 9).random(count) < 0.5).repeat(8), patient

    X, y, patient = diagnosed(60, 0)
    model = classifier(cell_size).fit(X, y, groups=patient if named else None)
    X, y, _ = diagnosed(200, 1)
    assert log_loss(y, model.predict_proba(X)) < 0.76  # a coin has 0.69


def test_a_file_that_is_sorted_by_class_or_by_target_has_no_groups(rng):
    X, y = surface(240, noise=0.5)
    order = np.argsort(y)
    classes = np.arange(240) // 12
    assert not classifier().fit(X[order], classes)._model.ways.has_groups
    wide = rng.normal(size=(120, 40)) + np.eye(3, 40).repeat([60, 40, 20], axis=0) * 3
    assert not classifier().fit(wide, np.arange(3).repeat([60, 40, 20]))._model.ways.has_groups
    assert_allclose(
        *(regressor().fit(X[o], y[o]).predict(X) for o in (order, rng.permutation(240)))
    )


def test_groups_are_routed():
    X, y, patient = patients(20, 0, visits=4)
    with sklearn.config_context(enable_metadata_routing=True):
        model = regressor().set_fit_request(groups=True)
        found = cross_validate(
            model, X, y, cv=GroupKFold(2), params={"groups": patient}, return_estimator=True
        )
    assert all(own._model.ways.has_groups for own in found["estimator"])


@pytest.mark.parametrize("estimator", [regressor, classifier])
@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ([1, 2, 3], "groups has 3"),
        ([None, *"abcabcabc"], "gap at row 0"),
        ([*range(9), np.nan], "gap at row 9"),
        (["a"] * 10, "only one label"),
        (np.zeros((10, 2)), "one label a row"),
    ],
)
def test_bad_groups_are_refused(estimator, groups, message):
    with pytest.raises(ValueError, match=message):
        estimator().fit(surface(10)[0], np.arange(10) % 2, groups=groups)


def houses(n, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"rooms": rng.integers(1, 10, n), "town": rng.choice(list("abcd"), n)})
    X["age"] = rng.normal(size=n)
    return X, 3.0 * X.rooms + 6 * X.town.map("abcd".index) + X.age + rng.normal(size=n)


@pytest.mark.filterwarnings("ignore:.*level")
@both_fits
@pytest.mark.parametrize("unknown", [{"rooms": np.nan}, {"town": "e"}, {"town": None}])
def test_a_cell_unlike_any_in_training_adds_doubt(cell_size, unknown):
    X, y = houses(300, 0)
    new, y_new = houses(400, 1)
    model = regressor(cell_size).fit(X, y)
    assert 0.8 < covers(model, new.assign(**unknown), y_new) <= 1
    assert np.diff(model.predict_interval(new.assign(**unknown))).mean() < 35  # y spans 45

    chances = classifier(cell_size).fit(X, y > 24).predict_proba(new.assign(**unknown))
    assert log_loss(y_new > 24, chances) < 0.6


@both_fits
def test_a_line_goes_on_beyond_the_data_with_growing_doubt(cell_size, rng):
    x = rng.uniform(0, 10, (200, 1))
    model = regressor(cell_size).fit(x, 2 * x[:, 0] - 10 + 0.2 * rng.normal(size=200))
    far = np.array([[9.0], [12], [15], [20]])
    assert (np.diff(model.predict(far)) > 2).all()
    assert covers(model, far, 2 * far[:, 0] - 10) == 1
    assert (np.diff(np.diff(model.predict_interval(far))[:, 0]) > 0).all()


def sales(days, rng, wander=0.0):
    dates = pd.date_range("2018-01-01", periods=days, freq="2D")
    season = 3 * np.sin(2 * np.pi * dates.day_of_year / 365) + 2 * (dates.day_of_week > 4)
    level = np.cumsum(wander * rng.normal(size=days))
    y = np.arange(days) / 50 + season.to_numpy() + level + 0.5 * rng.normal(size=days)
    return pd.DataFrame({"date": dates}), y


@pytest.mark.parametrize("cell_size", ["auto", 300], ids=["exact", "cells"])
def test_a_trend_and_its_seasons_carry_on(cell_size, rng):
    X, y = sales(800, rng)
    model = regressor(cell_size).fit(X[:650], y[:650])
    assert np.sqrt(np.mean((model.predict(X[650:]) - y[650:]) ** 2)) < 0.8  # 1.8 if it levels off
    assert covers(model, X[650:], y[650:]) > 0.8


def test_the_future_of_a_wandering_level_is_ever_less_sure(rng):
    X, y = sales(600, rng, wander=0.4)
    model = regressor().fit(X[:400], y[:400])
    known, near, far = np.diff(model.predict_interval(X.iloc[[300, 410, 590]]))[:, 0]
    assert 1.3 * known < near < far / 1.3


def test_the_last_step_of_a_rising_series_is_no_cap():
    days = pd.DataFrame({"date": pd.date_range("2020-01-01", periods=360)})
    tariff = 100 + 5 * (np.arange(360) // 15)
    model = regressor().fit(days[:300], tariff[:300])
    assert covers(model, days[300:], tariff[300:]) > 0.7


def test_a_few_batches_keep_the_trend_of_their_setting(rng):
    batch = np.arange(100) // 20
    X = np.column_stack([20 + 20 * batch, rng.normal(size=100)])
    for groups in (batch, X[:, 0]):
        model = regressor().fit(X, X[:, 0] / 4 + X[:, 1], groups=groups)
        assert_allclose(model.predict([[30, 0], [90, 0]]), [7.5, 22.5], atol=1)


def test_a_stranger_of_the_same_age_is_a_stranger(rng):
    patient = np.arange(120) // 8
    X = np.column_stack([20 + rng.permutation(60)[patient], rng.normal(size=120)])
    model = regressor().fit(X, 2 * rng.normal(size=15)[patient] + X[:, 1], groups=patient)
    assert covers(model, X + np.array([0, 0.1]), 2 * rng.normal(size=120) + X[:, 1]) > 0.7


def test_groups_that_share_a_design_are_still_few(rng):
    X, patient = np.tile(np.arange(20.0), 4)[:, None], np.arange(80) // 20
    y = X[:, 0] + 3 * np.array([-1, 0.2, 0.5, 1])[patient] + 0.2 * rng.normal(size=80)
    with pytest.warns(UserWarning, match="worth 4 independent"):
        regressor().fit(X, y, groups=patient).predict_interval(X)
    with pytest.raises(ValueError, match="one label of positive weight"):
        regressor().fit(X, y, patient == 0, groups=patient)


@pytest.mark.parametrize(("column", "count"), [("rooms", 8), ("town", 2), ("town", 8)])
def test_a_few_gaps_in_training_make_no_model_sure_of_more(column, count):
    (X, y), (new, y_new) = houses(300, 0), houses(400, 1)
    X[column] = X[column].mask(X.index < count)
    assert covers(regressor().fit(X, y), new.assign(**{column: np.nan}), y_new) > 0.78


def test_a_rare_gap_that_means_something_is_learned():
    X, y = houses(300, 0)
    X["rooms"], y = X.rooms.mask(X.index < 12), y - (3.0 * X.rooms + 10) * (X.index < 12)
    assert_allclose(regressor().fit(X[2:], y[2:]).predict(X[:2]), y[:2], atol=5)


def test_beyond_a_skewed_column_too_the_prediction_goes_on(rng):
    x = rng.lognormal(0, 1.5, (300, 1))
    model = regressor().fit(x, 2 * x[:, 0] + rng.normal(size=300))
    far = x.max() * np.array([[1.5], [2], [5]])
    assert covers(model, far, 2 * far[:, 0]) == 1
