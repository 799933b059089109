"""Arrays and sparse matrices of every form."""

import io
import tracemalloc
from contextlib import nullcontext

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_svmlight_file
from sklearn.exceptions import ConvergenceWarning

from numkern import (
    KernelMetricLearner,
)
from tests.helpers import ALL, WITH_KERNEL, fit_output, fitted, output
from tests.marks import each


def assert_dense_result(model, S, y):
    X, stored = S.toarray(), S.data.copy()
    # The metric's iterations amplify rounding, so that only their first few can be compared.
    steps = {"max_iter": 3} if isinstance(model, KernelMetricLearner) else {}
    tight = {"tol": 1e-10} if hasattr(model, "C") else {}
    with pytest.warns(ConvergenceWarning) if steps else nullcontext():
        model, expected = (fitted(model, rows, y, **steps, **tight) for rows in (S, X))
    assert_allclose([output(model, S), output(model, X)], [output(expected, X)] * 2, atol=1e-6)
    assert_array_equal(S.data, stored)


@each(ALL)
def test_any_array_gives_the_float64_result_and_is_left_alone(model, small, tmp_path):
    X, y = (small[0] > 0).astype(float), small[1]
    np.save(tmp_path / "X.npy", X)
    forms = {
        "list": X.tolist(),
        "bool": X.astype(bool),
        "float32": X.astype(np.float32),
        "strided": np.repeat(X[::-1], 2, axis=1)[::-1, ::2],
        "swapped": X.astype(X.dtype.newbyteorder()),
        "memory map": np.load(tmp_path / "X.npy", mmap_mode="r"),
    }
    expected = fit_output(model, X, y)
    for form, given in forms.items():
        result = fit_output(model, given, y)
        single = form == "float32" and hasattr(model, "transform")
        assert result.dtype == (np.float32 if single else np.float64), form
        assert_allclose(result, expected, atol=1e-6, err_msg=form)
        assert_array_equal(given, X, err_msg=form)


@each(WITH_KERNEL)
def test_wide_sparse_rows_are_never_made_dense(model, rng):
    n, width = 400, 50_000
    places = np.repeat(np.arange(n), 5), rng.integers(width, size=5 * n)
    X, y = sparse.csr_array((rng.random(5 * n), places), (n, width)), np.arange(n) % 2
    X = sparse.hstack([1e6 + y[:, None], X], "csr")
    fit_output(model, X[:20], y[:20])  # compiling allocates too
    tracemalloc.start()
    try:
        result = fit_output(model, X, y, n_jobs=2)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert np.isfinite(result).all()
    assert peak < 8 * n * width / 3


@each(ALL)
@pytest.mark.parametrize("form", ["timestamps", "repeated entries"])
def test_awkward_sparse_rows_give_the_dense_result(model, small, form):
    X, y = np.maximum(small[0], 0), small[1]
    if form == "timestamps":
        X[:, 0] += 1.7e9
    S = sparse.csr_array(X)
    if form == "repeated entries":
        S = sparse.csr_array((S.data.repeat(2) / 2, S.indices.repeat(2), 2 * S.indptr), S.shape)
    assert_dense_result(model, S, y)


@each(ALL)
def test_a_libsvm_file(model):
    text = b"+1 1:0.7 2:1 \n-1 1:0.5 3:-1 \n+1 2:1 3:0.2 \n-1 1:-1 3:-0.6 \n"
    assert_dense_result(model, *load_svmlight_file(io.BytesIO(text)))
