"""The papers' estimators with no arguments."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import softmax
from sklearn import config_context
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold, cross_validate

from numkern import (
    EnclosingBall,
    KernelMetricLearner,
    RadiusMarginClassifier,
    RadiusMarginRegressor,
    verify,
)
from numkern.kernels import RBF, kernel_bank
from tests.auto.problems import frame, surface
from tests.helpers import DEFAULTS, fit_output, fitted, output
from tests.marks import each

pytestmark = pytest.mark.filterwarnings("ignore:Column 'id'")


def raw(model, n, seed=0):
    table, y = frame(n, seed)
    return table, (y > 12.8 if hasattr(model, "class_weight") else y)


@each(DEFAULTS[:4])
def test_a_raw_table_is_learned_and_verified(model):
    table, y = raw(model, 300)
    model = fitted(model, table, y)
    assert model.score(*raw(model, 500, seed=1)) > 0.87
    result = verify(model, pl.from_pandas(table[table.columns[::-1]]), y)
    assert result.lower <= model.objective_ * (1 + 1e-9)
    assert result.gap < 2e-3
    assert any("encoding" in sentence for sentence in result.assumptions)
    with pytest.raises(ValueError, match="fitted to other data"):
        verify(model, table.assign(noise=table.noise[::-1].to_numpy()), y)


@each(DEFAULTS)
def test_units_order_and_weights_leave_no_trace(model, small, rng):
    X, y = small
    weights = rng.integers(3, size=len(y))
    expected = output(fit(model, X, y, weights), X)
    repeated = rng.permutation(np.arange(len(y)).repeat(weights))
    moved = X * 10.0 ** rng.integers(-6, 6, X.shape[1])
    assert_allclose(output(fit(model, moved[repeated], y[repeated]), moved), expected, atol=1e-5)


def fit(model, X, y, weights=None, **options):
    return clone(model).fit(X, y, sample_weight=weights, **options)


@each(DEFAULTS)
def test_sparse_rows_stay_sparse_and_give_the_dense_result(model, small):
    X, y = small[0].clip(0.5) - 0.5, small[1]
    given = {"C": 1, "tol": 1e-7} if hasattr(model, "C") else {}  # rounding may choose another C
    model = fitted(model, sparse.csr_array(X), y, **given)
    assert sparse.issparse(model.support_vectors_)
    assert model._encoded_support.nnz == model.support_vectors_.nnz
    assert_array_equal(output(model, X), output(model, sparse.csr_array(X)))
    assert_allclose(output(model, X), fit_output(model, X, y), atol=2e-3)


@each(DEFAULTS)
def test_very_wide_sparse_rows_are_taken_as_they_are(model, small):
    X = sparse.hstack([small[0], sparse.csr_array((60, 10**6))], "csr")
    model = fitted(model, X, small[1])
    assert output(model, X).std() > 0
    assert not hasattr(model, "C_") or verify(model, X, small[1]).gap < 2e-3


def test_the_attributes_of_a_numeric_table_are_those_of_an_svc(small):
    X, y = small[0] * np.arange(1, 14), small[1] > 0
    model = RadiusMarginClassifier().fit(pd.DataFrame(X), y)
    assert_array_equal(model.support_vectors_, X[model.support_])
    margins = model.kernel_(X, model.support_vectors_) @ model.dual_coef_[0] + model.intercept_
    assert_allclose(margins, model.decision_function(X), atol=1e-9)


def test_held_out_rows_choose_the_list_and_idle_columns_fade(rng):
    X = rng.normal(size=(600, 12))
    smooth, steps = X[:, 0] * X[:, 1], np.floor(X[:, :2]).clip(-1, 1).sum(axis=1)
    for y, name in [(smooth, "linear"), (steps, "laplacian")]:
        model = RadiusMarginRegressor().fit(X[:300], y[:300])
        assert name in model.kernel_names_
        assert model.score(X[300:], y[300:]) > 0.85


def test_random_labels_on_a_wide_table_give_the_class_shares(rng):
    model = RadiusMarginClassifier().fit(rng.normal(size=(150, 60)), np.arange(150) % 3)
    assert np.abs(model.predict_proba(rng.normal(size=(300, 60))) - 1 / 3).mean() < 0.06


def test_several_classes_follow_their_probabilities_unless_c_is_given(rng):
    def rows(n):
        X = rng.normal(size=(n, 4))
        chances = softmax(2 * X, axis=1)
        return X, (rng.random((n, 1)) > chances.cumsum(axis=1)).sum(axis=1), chances

    X, y, _ = rows(500)
    new, labels, chances = rows(2000)
    model = RadiusMarginClassifier().fit(X, y)
    assert log_loss(labels, model.predict_proba(new)) < log_loss(labels, chances) + 0.05
    assert_allclose(softmax(model.decision_function(new), axis=1), model.predict_proba(new))
    assert_array_equal(model.predict(new), model.predict_proba(new).argmax(axis=1))
    votes = model.set_params(C=1).fit(X, y).decision_function(new)
    assert_array_equal(votes.round().sum(axis=1), 6)


def test_the_loss_is_the_papers_at_a_given_c(small):
    def objective(**parameters):
        return RadiusMarginClassifier(RBF(), **parameters).fit(*small).objective_

    assert objective(C=1) == objective(C=1, loss="hinge") != objective(C=1, loss="squared_hinge")
    assert objective() == objective(loss="squared_hinge")


def test_noise_takes_a_share_of_the_model_but_no_importance(rng):
    X, y = surface(250, noise=1, columns=12)
    model = RadiusMarginClassifier(kernel_bank([slice(2), slice(2, 12)])).fit(X, y > 0)
    assert model.shares_[8:].sum() > 0.3
    assert model.importances_[8:].sum() < 0.1
    assert_allclose(model.importances_.sum(), 1)
    model.set_params(C=1).fit(X, y > 0)
    with pytest.raises(AttributeError, match=r"held-out .* C='auto'\. shares_"):
        _ = model.importances_


def subjects(n, rng):
    """Return five noisy measures of each subject, whose label has nothing to do with them."""
    subject = np.arange(n).repeat(5)
    X = rng.normal(size=(n, 6))[subject] + 0.05 * rng.normal(size=(5 * n, 6))
    return X, (rng.random(n) < 0.5)[subject], subject


def test_groups_keep_a_classifier_unsure_of_new_subjects(rng):
    X, y, subject = subjects(60, rng)
    new = subjects(300, rng)
    told, untold = (fit(DEFAULTS[0], X, y, groups=own) for own in (subject.astype(str), None))
    assert log_loss(new[1], told.predict_proba(new[0])) < 0.75
    assert log_loss(new[1], untold.predict_proba(new[0])) > 1


def test_groups_keep_the_ball_to_nu_on_new_subjects(rng):
    X, _, subject = subjects(150, rng)
    new = subjects(600, rng)[0]
    assert 0.01 < np.mean(EnclosingBall().fit(X, groups=subject).predict(new) == -1) < 0.1
    assert np.mean(EnclosingBall().fit(X).predict(new) == -1) > 0.2


def test_rows_that_many_groups_have_are_still_held_out(rng):
    X = rng.integers(3, size=(600, 3))
    y = rng.random(600) < np.where(X[:, 0], 0.95, 0.05)
    grouped = fit(DEFAULTS[0], X, y, groups=np.arange(600) // 60)
    assert_allclose(grouped.predict_proba(X), fit(DEFAULTS[0], X, y).predict_proba(X))


def test_groups_that_are_the_classes_are_refused(small):
    with pytest.raises(ValueError, match="No group can be held out"):
        fit(DEFAULTS[0], *small, groups=small[1])


def test_the_balls_width_reaches_beyond_tight_groups(rng):
    subject = np.arange(600) % 60
    X = rng.normal(size=(60, 3))[subject] + 0.05 * rng.normal(size=(600, 3))
    assert (
        np.mean(EnclosingBall().fit(X, groups=subject).predict(rng.normal(size=(999, 3))) < 0)
        < 0.12
    )


def test_a_common_row_is_normal_however_far(rng):
    X = np.vstack([np.zeros((20, 4)), rng.normal(size=(700, 4)) + 5])
    assert EnclosingBall().fit(X).predict(X[:1]) == 1


def test_groups_are_routed(rng):
    X, y, subject = subjects(30, rng)
    with config_context(enable_metadata_routing=True):
        cross_validate(DEFAULTS[0], X, y, cv=GroupKFold(2), params={"groups": subject})
        model = RadiusMarginClassifier().set_fit_request(groups=True)
        options = {"cv": GroupKFold(2), "params": {"groups": subject}, "return_estimator": True}
        first = cross_validate(model, X, y, **options)["estimator"][0]
    train = next(GroupKFold(2).split(X, y, subject))[0]
    expected = fit(DEFAULTS[0], X[train], y[train], groups=subject[train])
    assert_array_equal(first.predict_proba(X), expected.predict_proba(X))


@each(DEFAULTS[::2])
@pytest.mark.parametrize(
    ("groups", "message"),
    [
        (np.arange(59), "X has 60 rows, but groups has 59"),
        (np.zeros((60, 2)), "groups must be one label a row"),
        (["a"] * 60, "groups has only one label"),
        (["a", None, *"b" * 58], "groups has a gap at row 1"),
        (pd.Series([1, np.nan] * 30), "groups has a gap at row 1"),
    ],
)
def test_bad_groups_are_refused(model, small, groups, message):
    with pytest.raises(ValueError, match=message):
        fit(model, *small, groups=groups)


def test_the_ball_flags_its_own_far_rows(rng):
    X = rng.normal(size=(200, 20))
    X[:3] += 8
    model = EnclosingBall()
    flags = model.fit_predict(X)
    assert_array_equal(flags[:3], -1)
    assert_array_equal(model.predict(X), flags)
    assert_array_equal(model.predict(X.round(3)), flags)
    assert_array_equal(model.predict(sparse.csr_array(X)), flags)
    assert 0.03 < np.mean(flags == -1) < 0.07


def test_the_ball_reads_a_raw_table_and_minds_a_column_that_was_constant():
    model = EnclosingBall().fit(frame(600)[0].assign(valve=0))
    new = frame(1000, seed=1)[0]
    assert 0.02 < np.mean(model.predict(new.assign(valve=0)) == -1) < 0.08
    assert np.mean(model.predict(new.assign(valve=1)) == -1) > 0.9


def test_the_metric_does_little_harm_on_unseen_classes(digits):
    X, y = digits
    seen, unseen = np.flatnonzero(y < 5)[:300], np.flatnonzero(y >= 5)[:400]
    default, closed = (
        KernelMetricLearner(random_state=0, **options).fit(X[seen], y[seen])
        for options in ({}, {"open_set": False})
    )
    assert default.score(X[unseen], y[unseen]) > 0.92 > closed.score(X[unseen], y[unseen]) + 0.1
    others = np.flatnonzero(y < 5)[300:]
    assert default.score(X[others], y[others]) > closed.score(X[others], y[others]) - 0.005


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_metrics_output_is_of_modest_width(form, rng):
    X, y = form(rng.random((90, 3000)).round(1)), np.arange(90) % 3
    model = KernelMetricLearner(random_state=0).partial_fit(X[:40], y[:40])
    assert (
        model.transform(X).shape == model.partial_fit(X[40:], y[40:]).transform(X).shape == (90, 80)
    )
    assert KernelMetricLearner(5).fit(X, y).transform(X).shape == (90, 5)


def test_given_pairs_hold_groups_out_together(rng):
    X, _, subject = subjects(40, rng)
    pairs = np.vstack([np.arange(200).reshape(-1, 2), rng.permutation(200).reshape(-1, 2)])
    similar = subject[pairs[:, 0]] == subject[pairs[:, 1]]
    model = KernelMetricLearner(n_basis=50, random_state=0)
    cuts = [
        model.fit_pairs(X, pairs, similar, own).threshold_ for own in (None, range(200), subject)
    ]
    assert cuts[0] == cuts[1] != cuts[2]
