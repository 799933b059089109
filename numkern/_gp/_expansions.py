"""Evaluating a batch of kernel machines, each on new points of its own.

New points and results are on the host. It is in float64, so that a row's result
does not depend on the others.
"""

from collections.abc import Callable

import numpy as np

from .._operators import map_blocks
from .._typing import Array
from ..backends import Backend
from ._kernel import CrossKernel, LearnedKernel

_NEIGHBOURS = 3  # that tell how thin the data is; with 1, a repeat of a noisy row would seem safe
_LEAST_NOISE = 1e-4  # of the kernel's variance, so that the spread is never zero

#: The coordinates of the points that fill up a batch, which no kernel reaches.
NOWHERE = 1e18


def batch_values(
    points: Array, kernel: LearnedKernel, coefficients: Array, new: Array, backend: Backend
) -> Array:
    """Return the machines' predicted targets.

    Each machine has its `points` and their `coefficients`, which may be on the device already.
    """
    terms = CrossKernel(kernel.terms, backend.put(points).astype(float), backend)
    weights = backend.put(coefficients, float)
    constants = weights.sum(axis=1)[:, None]

    def task(tile: Array) -> Array:
        values: Array = constants + terms(tile) @ weights
        return values

    size = points.shape[1]
    return _in_tiles(task, new, size, backend)


def batch_nearest(
    points: Array, kernel: LearnedKernel, skip: int, new: Array, backend: Backend
) -> Array:
    """Return the largest values of the local terms, as `spreads_from` takes them."""
    if not kernel.local_terms:
        return np.zeros((*new.shape[:2], skip + _NEIGHBOURS))
    xp = backend.xp
    terms = CrossKernel(kernel.local_terms, backend.put(points).astype(float), backend)
    size = points.shape[1]

    def task(tile: Array) -> Array:
        K = terms(tile).reshape(-1, size)
        rows = xp.arange(len(K))
        largest = []
        for _ in range(skip + _NEIGHBOURS):
            nearest = K.argmax(axis=1)
            largest.append(K[rows, nearest])
            K[rows, nearest] = 0
        found: Array = xp.stack(largest, axis=1)
        return found.reshape(*tile.shape[:2], -1)

    return _in_tiles(task, new, size, backend)


def spreads_from(nearest: Array, kernel: LearnedKernel, skip: int) -> Array:
    """Return the spreads, without the `skip` nearest points, from `batch_nearest`'s values.

    A spread's square is the noise plus the kernel's variogram at the nearest points. That follows
    the predictive deviation, and needs no factor of K.
    """
    descending = np.sort(nearest, axis=-1)[..., ::-1]
    closeness = descending[..., skip : skip + _NEIGHBOURS].mean(axis=-1)
    noise = kernel.ridge + _LEAST_NOISE * kernel.variance
    sill = sum(term.amplitude for term in kernel.local_terms)
    return np.asarray(np.sqrt(noise + np.maximum(sill - closeness, 0)))


def _in_tiles(task: Callable[[Array], Array], new: Array, size: int, backend: Backend) -> Array:
    """Run `task` on the device, on some of each machine's new points at a time."""

    def run(rows: Array) -> Array:
        result = task(backend.put(rows.swapaxes(0, 1)).astype(float))
        by_row: Array = backend.xp.ascontiguousarray(result.swapaxes(0, 1))
        return by_row

    return map_blocks(run, new.swapaxes(0, 1), len(new) * size, backend).swapaxes(0, 1)
