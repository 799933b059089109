"""The memory limit under wide rows, many kernels, large models and random jobs."""

import os

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics.pairwise import manhattan_distances

from numkern import (
    EnclosingBall,
    KernelDictionaryLearner,
    KernelMetricLearner,
    RadiusMarginClassifier,
)
from numkern.kernels import RBF, Laplacian, Tanimoto, kernel_bank
from tests.helpers import output
from tests.marks import each
from tests.memory_jobs import draw_job, held_to_limit, run_job, sparse_rows, traced, untraced

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

#: Some quick jobs, which include every estimator. For a wider search, raise both variables.
SEEDS = range(2, 2 + int(os.environ.get("NUMKERN_MEMORY_JOBS", "13")))
SIZE = float(os.environ.get("NUMKERN_MEMORY_SIZE", "1"))
LEARNERS = [
    KernelMetricLearner(n_basis=50, max_iter=3, random_state=0),
    KernelDictionaryLearner(8, n_basis=50, max_iter=3, random_state=0),
]


def labels(n):
    return np.arange(n) % 2


def compiled(model, X, **parameters):
    """Return a copy whose loops have been compiled on a few rows, as that would be traced."""
    output(clone(model).fit(X[:20], labels(20)), X[:1])
    return clone(model).set_params(**parameters)


@each(LEARNERS)
def test_a_learner_reads_wide_rows_in_blocks(model, rng):
    X = rng.random((200, 10_000))
    model = compiled(model, X, memory_limit=20e6)
    assert traced(model.fit, X, labels(200))[1] < 20e6


def test_the_default_classifier_on_a_million_sparse_columns(rng):
    X = sparse_rows(400, 2**20, 50, rng)
    model = compiled(RadiusMarginClassifier(kernel_bank(), C=10), X, memory_limit=50e6)
    assert traced(model.fit, X, labels(400))[1] < 50e6


def test_a_laplacian_keeps_sparse_rows_sparse(rng):
    X = sparse_rows(400, 20_000, 50, rng)
    model = compiled(RadiusMarginClassifier(Laplacian(), C=10), X, memory_limit=20e6)
    assert traced(model.fit, X, labels(400))[1] < 20e6
    K = model.kernel_(X[:30])
    distances = manhattan_distances(X[:30].toarray())
    assert_allclose(K / K[0, 0], (K[0, 1] / K[0, 0]) ** (distances / distances[0, 1]), 1e-12)


def test_hundreds_of_kernels_are_refused_for_a_size_that_holds(rng):
    X = rng.normal(size=(100, 10))
    kernels = [RBF(width=width) for width in np.geomspace(0.1, 10, 600)]
    model = compiled(
        RadiusMarginClassifier(kernel_bank(), C=10),
        X,
        kernels=kernels,
        max_iter=2,
        memory_limit=15e6,
    )
    assert 15e6 < held_to_limit(model, "fit", X, X[:, 0] > 0) < 80e6


@each([RadiusMarginClassifier(RBF(), C=10), EnclosingBall(RBF("median"), nu=0.99)])
def test_one_row_is_predicted_against_more_support_than_fits(model, rng):
    X = rng.normal(size=(801, 5000))
    model = compiled(model, X).fit(X[1:], labels(800))
    assert model.support_vectors_.nbytes > 30e6
    scores, peak = traced(model.set_params(memory_limit=10e6).decision_function, X[:1])
    assert peak < 10e6
    assert_allclose(scores, model.set_params(memory_limit=None).decision_function(X[:1]), 1e-9)


@each(LEARNERS)
def test_a_large_batch_is_planned_for_the_small_basis_that_was_fitted(model, rng):
    X = rng.normal(size=(6100, 8))
    model = compiled(model, X, basis="exact", n_basis=1000, memory_limit=50e6)
    model.partial_fit(X[:100], labels(100))
    assert traced(model.partial_fit, X[100:], labels(6000))[1] < 50e6


@each(LEARNERS)
def test_a_small_batch_is_planned_for_the_large_basis_that_was_fitted(model, rng):
    X = rng.normal(size=(900, 8))
    model = compiled(model, X, n_basis=900).fit(X, labels(900)).set_params(memory_limit=10e6)
    assert held_to_limit(model, "partial_fit", X[:20], labels(20)) > 10e6


def test_a_refusal_names_a_size_that_is_not_refused(rng):
    X = rng.normal(size=(400, 1000))
    model = compiled(RadiusMarginClassifier(kernel_bank(), C=10, max_iter=1), X, memory_limit=1e6)
    assert held_to_limit(model, "fit", X, labels(400)) > 1e6


def test_the_caches_of_the_samples_that_start_a_fit_are_gone_before_its_own(rng):
    y = labels(24_000)
    X = rng.normal(size=(24_000, 3)) + 6 * y[:, None]
    model = compiled(
        RadiusMarginClassifier([RBF(), RBF(width=3)], C=10, tol=0.05), X, memory_limit=3e8
    )
    assert traced(model.fit, X, y)[1] < 3e8


def test_the_origin_of_long_sparse_rows_is_planned_for(rng):
    X = sparse_rows(31, 2**20, 30_000, rng)
    model = compiled(EnclosingBall(RBF(1e-4), nu=1), X[:, :999]).fit(X)
    held_to_limit(model.set_params(memory_limit=1e6), "predict", X[:1])


def test_choosing_sparse_columns_takes_no_memory_for_the_others(rng):
    X = sparse.hstack([rng.random((30, 3)), sparse_rows(30, 2**23, 5, rng)], "csr")
    model = compiled(EnclosingBall(RBF(columns=[2, 0])), X, memory_limit=10e6).fit(X)
    scores, peak = traced(model.score_samples, X)
    assert peak < 10e6
    narrow = X[:, :3].toarray()
    assert_allclose(scores, clone(model).fit(narrow).score_samples(narrow), 1e-6)


def test_both_copies_of_the_landmarks_are_planned_for(rng):
    X = rng.random((60, 100_000))
    model = compiled(clone(LEARNERS[1]).set_params(kernel=RBF(columns=[0, 1])), X, memory_limit=1e6)
    held_to_limit(model, "fit", X)


def test_the_copy_of_the_landmarks_chosen_columns_is_planned_for(rng):
    X = rng.random((300, 10_000))
    model = compiled(LEARNERS[1], X, kernel=RBF(columns=slice(9900)), n_basis=300, memory_limit=1e6)
    held_to_limit(model, "fit", X)


@pytest.mark.parametrize(("open_set", "columns", "n_basis"), [(False, 10, 1000), (True, 800, 50)])
def test_the_blend_after_given_pairs_is_planned_for(open_set, columns, n_basis, rng):
    X = rng.random((1200, columns))
    pairs = rng.permutation(400).reshape(200, 2)
    model = clone(LEARNERS[0]).set_params(open_set=open_set)
    model.fit_pairs(X, pairs, labels(200))  # compiles, which would be traced
    model.set_params(n_basis=n_basis, memory_limit=1e6)
    held_to_limit(model, "fit_pairs", X, pairs, labels(200))


def test_a_sparse_batch_after_dense_ones_is_planned_for(rng):
    X = rng.random((1500, 800))
    batch = sparse.csr_array(X[:50])
    clone(LEARNERS[0]).partial_fit(X[:50], labels(50)).partial_fit(batch, labels(50))  # compiles
    model = clone(LEARNERS[0]).partial_fit(X, labels(1500)).set_params(memory_limit=1e6)
    held_to_limit(model, "partial_fit", batch, labels(50))


def test_many_triplets_are_refused_before_they_are_sorted(rng):
    triplets = rng.integers(100, size=(200_000, 3)) + np.array([0, 100, 200])
    model = clone(LEARNERS[0]).set_params(memory_limit=1e6)

    def refuse():
        with pytest.raises(ValueError, match="needs a memory_limit of at least"):
            model.fit_triplets(rng.random((300, 3)), triplets)

    assert traced(refuse)[1] < 2 * triplets.nbytes


def test_fingerprints_meet_counts_a_few_at_a_time(rng):
    X = sparse_rows(300, 16_000, 20, rng).sign()
    model = compiled(EnclosingBall(Tanimoto(), nu=1), X).fit(X)
    expected = model.score_samples(2 * X[:20])
    scores, peak = traced(model.set_params(memory_limit=5e6).score_samples, 2 * X[:20])
    assert peak < 5e6
    assert_allclose(scores, expected, 1e-12)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_job_holds_its_limit_or_the_one_that_its_refusal_names(seed):
    run_job(draw_job(seed, SIZE), untraced)  # compiles, which would be traced
    run_job(draw_job(seed, SIZE), traced)
