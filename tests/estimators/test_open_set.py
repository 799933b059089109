"""The metric learner on classes that it has not seen."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import pdist, squareform
from sklearn.utils.estimator_checks import check_estimator

import numkern
from numkern import KernelMetricLearner
from numkern._metric._blend import Geometry
from numkern.kernels import RBF, Spectrum
from tests.helpers import fit_output, fitted, sequences
from tests.oracles import precision_at_10

OPEN = KernelMetricLearner(open_set=True, random_state=0)


def test_scikit_learn():
    check_estimator(KernelMetricLearner(open_set=True, n_basis=20))


def test_unseen_classes_are_found_and_seen_ones_gain(digits):
    X, y = digits
    X = X + np.random.default_rng(0).normal(0, 12, (len(X), 1))  # a brightness that tells nothing
    train, queries = np.split(np.flatnonzero(y < 5), [600])
    gallery, new = np.split(np.flatnonzero(y >= 5), [600])

    def precisions(embed):
        splits = [(gallery, new), (train, queries)]
        return np.array([precision_at_10(embed(X[a]), y[a], embed(X[b]), y[b]) for a, b in splits])

    opened, closed = (fitted(OPEN, X[train], y[train], open_set=flag) for flag in (True, False))
    assert (precisions(opened.transform) > precisions(np.asarray) + 0.02).all()
    assert precisions(closed.transform)[0] < precisions(np.asarray)[0]


def test_the_output_is_the_functions_beside_a_linear_map(wine):
    X, y = wine
    E, learned = fit_output(OPEN, X, y), fit_output(OPEN, X, y, open_set=False)
    assert_allclose(E[:, :16], learned * 0.2**0.5)
    assert_allclose(X @ np.linalg.lstsq(X, E[:, 16:])[0], E[:, 16:], atol=1e-12)
    assert_allclose(E[:, 16:].var(axis=0).sum(), 4 * E[:, :16].var(axis=0).sum())


def test_the_whitening_is_that_of_the_pairs_differences(rng):
    Z, pairs = rng.normal(size=(30, 3)) * [1, 2, 5], rng.integers(30, size=(50, 2))
    differences = Z[pairs[:, 0]] - Z[pairs[:, 1]]
    S = differences.T @ differences
    typical = np.trace(S @ S) / np.trace(S)
    L = Geometry.of(Z, pairs).whitening
    ratio = L @ (S / typical + (0.2 + 3 * np.trace(S) / typical / 50) * np.eye(3)) @ L
    assert_allclose(ratio / ratio[0, 0], np.eye(3), atol=1e-12)


@pytest.mark.parametrize(("asked", "functions"), [(None, 16), (2, 2), (20, 16), (29, 16), (40, 27)])
def test_n_components_counts_the_columns(wine, asked, functions):
    model = fitted(OPEN, *wine, n_components=asked)
    assert model.transform(wine[0]).shape[1] == len(model.get_feature_names_out()) == (asked or 29)
    assert len(model.gram_) == functions
    assert model.score(*wine) > 0.97


def test_the_threshold_is_for_the_output(wine):
    X, y = wine
    model = fitted(OPEN, X[:120], y[:120])
    u = model.scale_ * squareform(pdist(model.transform(X[120:]), "sqeuclidean"))
    accuracies = [
        np.mean((u < threshold) == (y[120:, None] == y[120:]))
        for threshold in [model.threshold_, *np.percentile(u, range(100))]
    ]
    assert accuracies[0] > max(accuracies) - 0.04


@pytest.mark.parametrize(
    "form", [sparse.csr_array, lambda X: X * 1e-9, lambda X: X * 1e9, lambda X: X + 1e6]
)
def test_form_scale_and_shift_do_not_matter(wine, form):
    X, y = wine
    assert_allclose(fit_output(OPEN, form(X), y), fit_output(OPEN, X, y), atol=1e-3)


def test_a_dask_array_is_opened_too(wine):
    X, y = wine
    model = fitted(OPEN, da.from_array(X, 50), y)
    assert_allclose(model.transform(da.from_array(X, 50)).compute(), model.transform(X))
    assert model.score(X, y) > 0.97


def test_only_the_kernels_columns_are_kept(wine):
    frame = pd.DataFrame(wine[0][:, :3], columns=list("abc")).assign(note="text")
    expected = fit_output(OPEN, wine[0][:, [0, 2]], wine[1], kernel=RBF())
    assert_allclose(fit_output(OPEN, frame, wine[1], kernel=RBF(columns=["a", "c"])), expected)


def test_a_stream_refits_the_geometry_only_on_a_fair_sample(wine, tmp_path):
    X, y = wine
    for first, changes in [("partial_fit", True), ("fit", False)]:
        model = getattr(KernelMetricLearner(open_set=True, random_state=0), first)(X[:99], y[:99])
        before = model.transform(X)
        numkern.save(model, tmp_path / "model")
        loaded = numkern.load(tmp_path / "model")
        assert_array_equal(loaded.transform(X), before)
        after = model.partial_fit(X[99:], y[99:]).transform(X)
        assert_array_equal(loaded.partial_fit(X[99:], y[99:]).transform(X), after)
        assert np.allclose(after[:, 16:], before[:, 16:]) != changes


def test_other_input_than_a_table_is_refused(small):
    for X, kernel in [(sequences(60)[0], Spectrum()), (RBF()(small[0]), "precomputed")]:
        with pytest.raises(ValueError, match="open_set=True keeps the geometry of a numeric table"):
            fitted(OPEN, X, small[1], kernel=kernel)


def test_too_many_columns_are_refused_before_allocating(small):
    X = sparse.hstack([sparse.csr_array(small[0]), sparse.csr_array((60, 10**6))], "csr")
    with pytest.raises(ValueError, match="needs a memory_limit of at least"):
        fitted(OPEN, X, small[1], memory_limit="1GB")
