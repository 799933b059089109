"""Triplets, and what the metric learner makes of few pairs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import approx_fprime
from sklearn.datasets import make_circles
from sklearn.metrics import roc_auc_score

from numkern import KernelMetricLearner
from numkern._metric._held_out import best_cut, first_good_enough
from numkern.kernels import RBF, Laplacian, Linear, Spectrum
from numkern.regularizers import LogDet
from tests.helpers import sequences, triplets_of
from tests.oracles import precision_at_10


def squared(E, pairs):
    return ((E[pairs[:, 0]] - E[pairs[:, 1]]) ** 2).sum(axis=1)


def random_pairs(y, count, rng):
    first = rng.integers(len(y), size=count)
    second = (first + rng.integers(1, len(y), size=count)) % len(y)
    return np.column_stack([first, second]), y[first] == y[second]


def test_triplets_end_at_a_minimum_of_the_documented_objective(wine, rng):
    X, triplets = wine[0][:, :4], triplets_of(wine[1], 200, rng)
    model = KernelMetricLearner(3, kernel=Linear(), strength=0.1, tol=1e-10, random_state=0)
    W = model.fit_triplets(X, triplets).transform(np.eye(4))

    def objective(flat):
        W = flat.reshape(4, 3)
        excess = squared(X @ W, triplets[:, :2]) - squared(X @ W, triplets[:, ::2])
        return np.logaddexp(0, 3 + model.scale_ * excess).mean() + 0.1 * LogDet().value(W.T @ W)

    assert_allclose(model.objective_, objective(W.ravel()))
    assert np.abs(approx_fprime(W.ravel(), objective)).max() < 1e-4


def test_triplets_need_no_classes(rng):
    """One pair is the nearer here and the farther there, so that no threshold fits."""
    X, triplets = (
        rng.normal(size=(300, 6)),
        rng.permuted(np.tile(np.arange(300), (3000, 1)), axis=1),
    )
    triplets = triplets[:, :3]
    swap = squared(X[:, :1], triplets[:, :2]) > squared(X[:, :1], triplets[:, ::2])
    triplets[swap] = triplets[swap][:, [0, 2, 1]]
    model = KernelMetricLearner(2, n_basis=100, random_state=0).fit_triplets(X, triplets[:2000])
    E, new = model.transform(X), triplets[2000:]
    assert np.mean(squared(E, new[:, :2]) < squared(E, new[:, ::2])) > 0.9


@pytest.mark.parametrize("kind", ["triplets", "pairs"])
def test_few_judgements_do_no_harm(digits, rng, kind):
    X, y, Q, y_query = digits[0][:600], digits[1][:600], digits[0][600:], digits[1][600:]
    triplets = triplets_of(y, 100, rng)

    def precision(**options):
        model = KernelMetricLearner(random_state=0, **options)
        if kind == "triplets":
            model.fit_triplets(X, triplets)
        else:
            model.fit_pairs(X, np.r_[triplets[:, :2], triplets[:, ::2]], np.arange(200) < 100)
        assert model.gram_.shape == (16, 16)
        assert model.coherence_ < 0.5
        return precision_at_10(model.transform(X), y, model.transform(Q), y_query)

    floor = precision_at_10(X, y, Q, y_query) - 0.01
    assert precision() > floor > precision(strength=0.02)  # the second is not blended


@pytest.mark.parametrize("options", [{}, {"scale": 2000.0}, {"open_set": True}])
def test_the_threshold_suits_new_pairs(options):
    shortfalls = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        X, y = make_circles(400, noise=0.08, factor=0.5, random_state=seed)
        model = KernelMetricLearner(random_state=0, **options)
        E = model.fit_pairs(X[:200], *random_pairs(y[:200], 100, rng)).transform(X[200:])
        pairs, similar = random_pairs(y[200:], 2000, rng)
        u = model.scale_ * squared(E, pairs)
        best = ((u[:, None] < u) == similar[:, None]).mean(axis=0).max()
        shortfalls.append(best - np.mean((u < model.threshold_) == similar))
        assert options or best > 0.8  # the blend has not kept to Euclidean distance
    assert np.mean(shortfalls) < 0.04


def test_the_cut_is_the_most_accurate(rng):
    for _ in range(20):
        u, similar = rng.integers(1, 9, 15).astype(float), rng.random(15) < rng.random()
        best = max(np.sum((u < cut) == similar) for cut in np.arange(10) + 0.5)
        assert np.sum((u < best_cut(u, similar)) == similar) == best


def test_only_a_clear_gain_overrules_the_first_choice(rng):
    similar = np.arange(400) % 2 == 0
    first, slight, clear = rng.normal(size=(3, 400)) - np.outer([1, 1.2, 2], similar)
    assert roc_auc_score(similar, -slight) > roc_auc_score(similar, -first)
    assert first_good_enough(np.array([first, slight]), similar, 1) == 0
    assert first_good_enough(np.array([first, slight, clear]), similar, 1) == 2


@pytest.mark.parametrize(
    ("options", "form"),
    [
        ({"kernel": Laplacian()}, sparse.csr_array),
        ({"kernel": Linear()}, np.float32),
        ({"kernel": "precomputed"}, RBF()),
        ({"basis": "fourier", "n_basis": 200}, np.asarray),
        ({"kernel": Spectrum(4)}, None),
    ],
)
def test_any_kernel_can_be_blended(wine, rng, options, form):
    X, y = (form(wine[0]), wine[1]) if form else sequences(120)
    model = KernelMetricLearner(random_state=0, **options).fit_triplets(X, triplets_of(y, 60, rng))
    assert model.score(X, y) > 0.85


@pytest.mark.filterwarnings("ignore:n_components=")
@pytest.mark.parametrize("options", [{}, {"n_components": 5}, {"open_set": True}])
def test_the_fewest_judgements_give_a_finite_model(options):
    X, model = np.array([[0.0, 0], [0, 0], [1, 2]]), KernelMetricLearner(random_state=0, **options)
    for fit in (
        lambda: model.fit_triplets(X, [[0, 1, 2]]),
        lambda: model.fit_pairs(X, [[0, 1], [0, 2]], [1, 0]),
    ):
        u = fit().scale_ * squared(model.transform(X), np.array([[0, 1], [0, 2]]))
        assert u[0] < model.threshold_ < u[1]
        assert np.isfinite(model.coherence_)
        assert np.isfinite(model.partial_fit(X, [0, 0, 1]).transform(X)).all()


@pytest.mark.parametrize(
    ("triplets", "message"),
    [
        ([[0, 1]], r"shape \(triplets, 3\)"),
        (np.empty((0, 3), int), r"shape \(triplets, 3\)"),
        ([[0.0, 1.0, 2.0]], "integers"),
        ([[0, 1, 3]], "from 0 to 2"),
        ([[0, 1, 2], [1, 0, 1]], r"triplets\[1\] names a row twice"),
    ],
)
def test_bad_triplets(triplets, message):
    with pytest.raises(ValueError, match=message):
        KernelMetricLearner().fit_triplets(np.eye(3), triplets)
