"""How near the hot loops run to the rate of a matrix product. Only their own arithmetic counts."""

import os
from functools import partial
from unittest.mock import patch

import numpy as np
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

from numkern import RadiusMarginClassifier
from numkern.backends import Distance, get_backend
from numkern.kernels import kernel_bank
from numkern.solvers import gram_lasso

from .report import row, table, timed

N = 1500  # the points of a cell
ATOMS = 128


def rates(data):
    """On one thread and random input, beside a product of the same precision."""
    rng = np.random.default_rng(0)
    table("loop", "GFLOP/s", "share of the product's")
    with (
        patch.dict(os.environ, OMP_NUM_THREADS="1"),
        threadpool_limits(1),
        get_backend() as backend,
    ):
        for dtype, loops in [(np.float32, _exact_fit(rng, backend)), (np.float64, _solvers(rng))]:
            product = partial(np.matmul, *rng.normal(size=(2, N, N)).astype(dtype))
            peak = _rate(product, 2 * N**3)
            row(f"a product in {dtype.__name__}", f"{peak:.0f}", "")
            for name, loop, operations in loops:
                rate = _rate(loop, operations)
                row(name, f"{rate:.1f}", f"{rate / peak:.0%}")


def _rate(loop, operations):
    return operations / timed(loop, 15)[1] / 1e9


def _exact_fit(rng, backend):
    A = rng.normal(size=(1, 20, N)).astype(np.float32) / 6
    K = np.zeros((1, N, N), np.float32)
    decay = partial(backend.decay, A, A, Distance(True, np.zeros(0)), 1.0, K, lower=True)
    yield "AutoKernel's matrix, 20 columns", decay, 3 * 20 * N**2 / 2

    def factor():
        return backend.cholesky(K.copy(), np.ones((1, N)))

    yield "its factor", factor, N**3 / 3
    yield "its factor and inverse", lambda: factor().inverse(), N**3


def _solvers(rng):
    for columns in (10, 50, 500):
        X = scale(rng.normal(size=(N, columns)))
        model = RadiusMarginClassifier(kernel_bank(), C=10).fit(X, X[:, 0] * X[:, 1] > 0)
        yield (
            f"a learned mixture, {columns} columns",
            partial(model.kernel_, X, -X),
            2 * columns * N**2,
        )

    atoms = scale(rng.normal(size=(64, ATOMS))) / 8
    lasso = partial(gram_lasso, atoms.T @ atoms, rng.normal(size=(N, 64)) @ atoms, 1.5)
    # Each atom that joins a code takes one pass over the Gram rows of those before it.
    yield "the lasso", lasso, ATOMS * (np.count_nonzero(lasso(), axis=1) ** 2).sum()
