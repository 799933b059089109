"""Kernel ridge regression and the squared-hinge SVM, with exact leave-one-out predictions.

With H = (K + N)⁻¹ for the diagonal noise N, and a = Hy, a point's residual is N_i·a_i. Leaving it
out divides that by N_i·H_ii, which is 1 less its leverage. The squared hinge is a ridge fit on the
points inside the margin, and leaving one out is exact as long as the others stay there.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from .._typing import Array
from ..backends import Backend, Cholesky, to_host
from ._kernel import LearnedKernel
from ._training import TrainingSet

#: Times √n times the diagonal, this is the size of float32's rounding in a kernel matrix.
JITTER = 1e-6
_JITTER_GROWTH = 10
_ATTEMPTS = 12  # by then a finite kernel matrix is diagonally dominant
_LEAST_COMPLEMENT = 1e-12  # of a leverage, which the jitter keeps well below 1 but for rounding
_HINGE_STEPS = 4  # of the active set; a fit that is cut short is still a ridge fit on its points


class Fit(NamedTuple):
    """The coefficients of the points, and the prediction for each row when it is held out."""

    coefficients: Array
    held_out: Array


class _Solution(NamedTuple):
    coefficients: Array
    residuals: Array
    complement: Array  # 1 − leverage


def factorize(
    matrix: Callable[[], Array], diagonal: float, noise: Array, backend: Backend
) -> tuple[Cholesky, Array]:
    """Return the factor of a fresh `matrix` plus its noise, and that noise with any jitter.

    The matrix has a constant `diagonal`.
    """
    jitter = JITTER * np.sqrt(len(noise)) * diagonal
    for _ in range(_ATTEMPTS):
        K = matrix()
        K.reshape(-1)[:: len(K) + 1] += backend.put(noise + jitter, np.float32)
        factor = backend.cholesky(K)
        if factor is not None:
            return factor, noise + jitter
        jitter *= _JITTER_GROWTH
    raise FloatingPointError("A kernel matrix is not finite.")


def kernel_ridge(data: TrainingSet, kernel: LearnedKernel, backend: Backend) -> Fit:
    """Return the mean of the Gaussian process that has this kernel."""
    return ridge_fit(data, kernel.gram(data.points, backend), kernel.ridge, backend)


def ridge_fit(data: TrainingSet, K: Array, ridge: float, backend: Backend) -> Fit:
    """Minimise the weighted squared error plus ridge·‖f‖²."""
    factor, noise = factorize(K.copy, float(K[0, 0]), ridge / data.mass, backend)
    coefficients = factor.solve(data.Y)
    complement = noise * factor.inverse_diagonal()
    return _held_out(
        data, _Solution(coefficients, noise[:, None] * coefficients, complement[:, None])
    )


def hinge_fit(data: TrainingSet, K: Array, ridge: float, active: Array, backend: Backend) -> Fit:
    """Like `ridge_fit`, but an error on the free side of a target costs nothing.

    `active` guesses, for each point and target, whether it has a cost. It is updated in place.
    """
    solution = _Solution(
        np.zeros(data.Y.shape, np.float32), np.empty(data.Y.shape), np.ones(data.Y.shape)
    )
    diagonal = float(K[0, 0])
    for c, y in enumerate(data.Y.T):
        residuals = solution.residuals[:, c]
        for _ in range(_HINGE_STEPS):
            rows = np.flatnonzero(active[:, c])
            index = backend.put(rows)
            band = K if len(rows) == len(K) else K[index]
            block = partial(backend.xp.take, band, index, axis=1)
            factor, noise = factorize(block, diagonal, ridge / data.mass[rows], backend)
            coefficients = factor.solve(y[rows])
            residuals[:] = y - to_host(backend.put(coefficients) @ band)
            residuals[rows] = noise * coefficients
            has_cost = data.free_side[:, c] * residuals >= 0
            if np.array_equal(has_cost, active[:, c]) or not has_cost.any():
                break
            active[:, c] = has_cost
        solution.coefficients[rows, c] = coefficients
        solution.complement[rows, c] = noise * factor.inverse_diagonal()
    return _held_out(data, solution)


def _held_out(data: TrainingSet, solution: _Solution) -> Fit:
    """A row takes only its share of its point's weight, and so of the leverage, with it."""
    rows = data.rows
    residuals = rows.Y - data.Y[rows.point] + solution.residuals[rows.point]
    leverage = rows.leaving[:, None] * (1 - solution.complement[rows.point])
    return Fit(
        solution.coefficients, rows.Y - residuals / np.maximum(1 - leverage, _LEAST_COMPLEMENT)
    )
