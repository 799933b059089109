import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize_scalar
from sklearn.exceptions import ConvergenceWarning

import numkern
from numkern import KernelMetricLearner
from numkern.kernels import RBF, Linear
from numkern.regularizers import Frobenius, LogDet, VonNeumann
from tests.oracles import pair_loss, precision_at_10


@pytest.fixture
def given_pairs(cancer, rng):
    X, y = cancer
    pairs = rng.integers(120, size=(900, 2))
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    return X, pairs, (y[pairs[:, 0]] == y[pairs[:, 1]]) ^ (rng.random(len(pairs)) < 0.1)


@pytest.mark.parametrize("regularizer", ["logdet", "von_neumann", "frobenius", None])
def test_it_beats_euclidean_distance_on_new_rows(digits, regularizer):
    (X, y), (Q, y_query) = [(digits[0][s], digits[1][s]) for s in (slice(1200), slice(1200, None))]
    model = KernelMetricLearner(regularizer=regularizer, random_state=0).fit(X, y)
    learned = precision_at_10(model.transform(X), y, model.transform(Q), y_query)
    assert learned > precision_at_10(X, y, Q, y_query) + 0.02
    assert (model.coherence_ < 0.05) == (regularizer is not None)


@pytest.mark.parametrize("loss", [{}, {"scale": 1, "threshold": 0}, {"threshold": 3.0}])
@pytest.mark.parametrize("basis", ["exact", "nystroem"])
def test_the_objective_is_the_documented_one(given_pairs, loss, basis):
    X, pairs, similar = given_pairs
    model = KernelMetricLearner(5, basis=basis, n_basis=30, strength=0.1, random_state=0, **loss)
    E, signs = model.fit_pairs(*given_pairs).transform(X), np.where(similar, 1, -1)

    def total(threshold):
        return pair_loss(E, pairs, signs, model.scale_, threshold)[0]

    if "threshold" in loss:
        assert model.threshold_ == loss["threshold"]
    least = total(model.threshold_) if "threshold" in loss else minimize_scalar(total).fun
    assert_allclose(model.objective_, least / len(pairs) + 0.1 * LogDet().value(model.gram_))
    if basis == "exact":  # the functions' inner products follow from their values
        assert_allclose(E.T @ np.linalg.solve(model.kernel_(X), E), model.gram_, atol=1e-7)


@pytest.mark.parametrize("regularizer", [Frobenius(), LogDet(), VonNeumann()])
def test_admm_reaches_the_objective_of_lbfgs(given_pairs, regularizer):
    # With as many functions as landmarks the problem is convex in WWᵀ. With fewer it has several
    # minima, and the solvers may part ways.
    model = KernelMetricLearner(
        12, regularizer=regularizer, n_basis=12, tol=1e-8, max_iter=5000, random_state=0
    )
    expected = model.fit_pairs(*given_pairs).objective_
    model.set_params(solver="admm").fit_pairs(*given_pairs)
    assert_allclose(model.objective_, expected, 1e-4)


def test_each_notation_for_similar_gives_one_model(given_pairs):
    X, pairs, similar = given_pairs
    model = KernelMetricLearner(2, random_state=0)
    forms = (similar, 1 * similar, 2.0 * similar - 1)
    assert len({model.fit_pairs(X, pairs, form).objective_ for form in forms}) == 1


@pytest.mark.parametrize(
    ("pairs", "similar", "message"),
    [
        ([[0, 1], [1, 2]], [1, 2], "similar must mark"),
        ([[0, 1], [1, 2]], [1, 1], "similar must mark"),
        ([[0, 1], [1, 2], [0, 2]], [1, 0, -1], "similar must mark"),
        ([[0, 1], [1, 2]], [1], "shape"),
        ([[0, 1], [1, 3]], [1, 0], "from 0 to 2"),
        ([[0, 1], [-1, 0]], [1, 0], "from 0 to 2"),
        ([[0, 1], [1, 1]], [1, 0], "with itself"),
        ([[0.0, 1.0], [1.0, 2.0]], [1, 0], "integers"),
    ],
)
def test_bad_pairs(pairs, similar, message):
    with pytest.raises(ValueError, match=message):
        KernelMetricLearner().fit_pairs(np.eye(3), pairs, similar)


def test_the_score_leaves_each_row_out(wine, rng):
    X, y = wine[0], rng.permutation(wine[1])
    model = KernelMetricLearner(kernel=Linear(), random_state=0).fit(*wine)
    E = model.transform(X)
    nearest = np.argsort(((E[:, None] - E) ** 2).sum(axis=2))[:, 1:11]
    assert model.score(X, y) == np.mean(y[nearest] == y[:, None])
    assert len(model.gram_) == 13  # the rank of the kernel


def test_degenerate_data():
    with pytest.raises(ValueError, match="constant"):
        KernelMetricLearner().fit(np.ones((4, 2)), [0, 1, 0, 1])
    with pytest.raises(ValueError, match="two rows"):
        KernelMetricLearner().fit(np.eye(3), [0, 1, 2])
    assert np.isfinite(KernelMetricLearner().fit_transform(np.eye(3), [0, 0, 1])).all()


@pytest.mark.parametrize("max_iter", [1, 7])
def test_an_early_stop_warns(wine, max_iter):
    with pytest.warns(ConvergenceWarning):
        model = KernelMetricLearner(max_iter=max_iter, tol=1e-9, random_state=0).fit(*wine)
    assert model.n_iter_ == max_iter


def test_the_automatic_strength_follows_a_given_scale(wine, tmp_path):
    X, y = wine
    automatic = KernelMetricLearner(4, random_state=0).fit(X, y).scale_
    ours, told = (
        KernelMetricLearner(4, scale=automatic / 8, strength=strength, random_state=0).fit(X, y)
        for strength in ("auto", 0.02 / 8)
    )
    assert_array_equal(ours.gram_, told.gram_)
    numkern.save(ours, tmp_path / "model")
    resumed = numkern.load(tmp_path / "model").partial_fit(X, y)
    assert_array_equal(resumed.gram_, told.partial_fit(X, y).gram_)


@pytest.mark.parametrize(
    ("mark", "form"),
    [(-1, list), (-1, lambda y: [str(a) if a >= 0 else -1 for a in y]), ("?", None)],
)
def test_unlabelled_rows_are_as_good_as_dropped(wine, mark, form):
    X, y = wine
    marked = np.where(np.arange(178) < 50, y, -1)
    given = form(marked) if form else np.array([a if a >= 0 else "?" for a in marked], object)
    model = KernelMetricLearner(kernel=RBF(0.05), unlabeled=mark, random_state=0).fit(X, given)
    assert model.n_samples_seen_ == 50
    assert model.score(X, given) == model.score(X[:50], y[:50])
    dropped = KernelMetricLearner(kernel=RBF(0.05), random_state=0).fit(X[:50], y[:50])
    as_a_class = KernelMetricLearner(kernel=RBF(0.05), random_state=0).fit(X, marked)
    assert model.score(X, y) > dropped.score(X, y) - 0.03 > as_a_class.score(X, y)


def test_unlabelled_rows_in_a_stream(wine):
    X, y = wine
    model = KernelMetricLearner(4, unlabeled=-1, random_state=0)
    with pytest.raises(ValueError, match="0 labelled rows"):
        model.fit(X, np.full(178, -1))
    before = model.partial_fit(X[:60], y[:60]).gram_
    assert model.partial_fit(X[60:], np.full(118, -1)).gram_ is before
    assert model.partial_fit(X[60:], np.where(y[60:], y[60:], -1)).gram_ is not before
    assert model.n_samples_seen_ == 60 + np.count_nonzero(y[60:])


def test_after_a_fit_one_class_waits_for_another(wine):
    X, y = wine
    model = KernelMetricLearner(4, random_state=0).fit(X[:100], y[:100])
    first, second = (100 + np.flatnonzero(y[100:] == label) for label in (0, 1))
    before = model.gram_
    assert model.partial_fit(X[first], y[first]).gram_ is before
    assert model.partial_fit(X[second], y[second]).gram_ is not before
    assert model.n_samples_seen_ == 100 + len(first) + len(second)
    assert model.score(X, y) > 0.95
