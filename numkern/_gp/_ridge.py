"""Kernel ridge regression and the squared-hinge SVM, with exact leave-one-out predictions.

With H = (K + N)⁻¹ for the diagonal noise N, and a = Hy, the points of a set G have the residuals
(H_GG)⁻¹·a_G when they are left out together. The squared hinge is a ridge fit on the points inside
the margin, and leaving one out is exact as long as the others stay there.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from .._typing import Array
from ..backends import Backend, Cholesky, padded, to_host
from ._kernel import LearnedKernel
from ._training import TrainingSet

#: Times √n times the diagonal, this is the size of float32's rounding in a kernel matrix.
JITTER = 1e-6
_JITTER_GROWTH = 10
_ATTEMPTS = 12  # by then a finite kernel matrix is diagonally dominant
_HINGE_STEPS = 3  # of the active set; a fit that is cut short is still a ridge fit on its points
_SETTLED_SHARE = 0.02  # of the active points; if no more would change, another step is not worth it
# The weight of the points that fill up a batch. Their noise is so large that they change nothing.
_NO_WEIGHT = 1e-24


class Fit(NamedTuple):
    """The coefficients of the points, and their predictions in each way of holding them out."""

    coefficients: Array
    held_out: Array


def factorize(
    matrices: Callable[[], Array], kernel: LearnedKernel, mass: Array, backend: Backend
) -> tuple[Cholesky, Array]:
    """Return the factors of a kernel's fresh `matrices` plus their noise, and that noise.

    `mass` has a row for each matrix, on the host. The noise includes a jitter, which grows for just
    those matrices that fail.
    """
    noise = kernel.ridge / mass
    sizes = np.count_nonzero(mass > _NO_WEIGHT, axis=1, keepdims=True)
    jitter = JITTER * np.sqrt(sizes) * (1 + kernel.variance)
    for _ in range(_ATTEMPTS):
        factor = backend.cholesky(matrices(), noise + jitter)
        if not factor.failed.any():
            return factor, noise + jitter
        jitter[factor.failed] *= _JITTER_GROWTH
        del factor  # before the next one takes its memory
    raise FloatingPointError("A kernel matrix is not finite.")


def kernel_ridge(data: TrainingSet, kernel: LearnedKernel, backend: Backend) -> Fit:
    """Return the mean of the Gaussian process that has this kernel."""
    return kernel_ridges([data], kernel, backend)[0]


def kernel_ridges(
    batch: Sequence[TrainingSet], kernel: LearnedKernel, backend: Backend, first: int = 0
) -> list[Fit]:
    """Return the `kernel_ridge` of each training set, all at once. See `ridge_fits`."""
    matrices = partial(kernel.gram, padded([data.points for data in batch]), backend, lower=True)
    return ridge_fits(batch, matrices, kernel, backend, first)


def ridge_fits(
    batch: Sequence[TrainingSet],
    matrices: Callable[[], Array],
    kernel: LearnedKernel,
    backend: Backend,
    first: int = 0,
) -> list[Fit]:
    """Minimise the weighted squared error plus ridge·‖f‖², given the kernel's fresh `matrices`.

    Holding points out takes half of the time. Those before the `first` may get NaN instead.
    """
    mass = padded([data.mass for data in batch], _NO_WEIGHT)
    factor = factorize(matrices, kernel, mass, backend)[0]
    solved = factor.solve(backend.put(padded([data.Y for data in batch])))
    coefficients = to_host(backend.xp.ascontiguousarray(solved))
    inverse = None if batch[0].groups is None else factor.inverse()
    if inverse is None:
        diagonals = np.full(mass.shape, np.nan)
        diagonals[:, first:] = to_host(factor.inverse_diagonal(first))
    else:
        diagonals = to_host(inverse.diagonal(0, 1, 2))
    fits = []
    for k, data in enumerate(batch):
        own = coefficients[k, : len(data)]
        residuals = [own / diagonals[k, : len(data), None]]
        if inverse is not None:
            residuals.insert(0, _group_residuals(inverse[k], own, data.units[0]))
        fits.append(Fit(own, data.Y - np.array(residuals, float)))
    return fits


def _group_residuals(H: Array, coefficients: Array, groups: Array) -> Array:
    """Solve (H_GG)⁻¹·a_G for every group G, given H's lower triangle on the device."""
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    by_group = np.argsort(group, kind="stable")
    residuals = np.empty(coefficients.shape)
    for size in np.unique(sizes):
        members = by_group[sizes[group[by_group]] == size].reshape(-1, size)
        blocks = np.tril(to_host(H[members[:, :, None], members[:, None]]))
        blocks += np.tril(blocks, -1).mT
        residuals[members] = np.linalg.solve(blocks, coefficients[members])
    return residuals


def costly_under_ridge(
    data: TrainingSet, K: Array, kernel: LearnedKernel, backend: Backend
) -> Array:
    """Return a first guess for `hinge_fit`, from one factor that serves all targets."""
    factor = factorize(K.copy, kernel, data.mass[None], backend)[0]
    solved = factor.solve(backend.put(data.Y[None]))
    # A residual is its coefficient times the noise.
    has_cost = to_host(backend.put(data.free_side) * backend.xp.ascontiguousarray(solved[0]) >= 0)
    return np.asarray(has_cost | ~has_cost.any(axis=0))


def hinge_fit(
    data: TrainingSet, K: Array, kernel: LearnedKernel, active: Array, backend: Backend
) -> Fit:
    """Like a ridge fit of one set, but an error on the free side of a target costs nothing.

    `active` guesses, for each point and target, whether it has a cost. It is updated in place.
    Points are held out alone, whatever their groups.
    """
    xp = backend.xp
    all_coefficients = xp.zeros(data.Y.shape, backend.factor_dtype)
    all_residuals = xp.empty(data.Y.shape)
    Y = backend.put(data.Y)
    free_side = backend.put(data.free_side)

    def step(c: int, is_last: bool) -> bool:
        """Fit target c on its active points. Return whether that is the final fit."""
        rows = np.flatnonzero(active[:, c])
        index = backend.put(rows)
        band = K if len(rows) == len(data) else K[:, index]
        block = partial(xp.take, band, index, axis=2)
        factor, noise = factorize(block, kernel, data.mass[None, rows], backend)
        coefficients = factor.solve(Y[index, c].reshape(1, -1, 1)).ravel()
        residuals = all_residuals[:, c]
        residuals[:] = Y[:, c] - coefficients @ band[0]
        residuals[index] = backend.put(noise[0]) * coefficients
        has_cost = to_host(free_side[:, c] * residuals >= 0)
        if has_cost.any():
            changes = np.count_nonzero(has_cost != active[:, c])
            active[:, c] = has_cost
            if changes > _SETTLED_SHARE * len(rows) and not is_last:
                return False
        all_coefficients[index, c] = coefficients
        # The other points have no influence, so they are as good as held out already.
        residuals[index] = coefficients / factor.inverse_diagonal()[0]
        return True

    for c in range(data.Y.shape[1]):
        for steps_left in reversed(range(_HINGE_STEPS)):
            if step(c, is_last=not steps_left):
                break
    return Fit(to_host(all_coefficients), (data.Y - to_host(all_residuals))[None])
