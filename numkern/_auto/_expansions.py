"""Evaluating a batch of kernel machines, each on new points of its own.

It is in float64, so that a row's result does not depend on the others.
"""

from collections.abc import Callable, Sequence

import numpy as np

from .._blocks import total
from .._operators import map_blocks
from .._typing import Array
from ..backends import Backend
from ._kernel import Against, LearnedKernel

_NEIGHBOURS = 3  # that tell how thin the data is; with 1, a repeat of a noisy row would seem safe
_LEAST_NOISE = 1e-4  # of the kernel's variance, so that the spread is never zero

#: The coordinates of the points that fill up a batch, which no kernel reaches.
NOWHERE = 1e18
#: From a batch of sets of points to their results, both on the host.
BatchMap = Callable[[Array], Array]


def batch_values(
    points: Array, kernels: Sequence[LearnedKernel], coefficients: Array, backend: Backend
) -> BatchMap:
    """Return the map to the machines' predicted targets.

    Each machine has its `points`. `coefficients` has the shape (kernels, batch, points, targets).
    Either may be on the device already.
    """
    reference = backend.put(points).astype(float)
    against = [Against(kernel, reference, backend) for kernel in kernels]
    weights = backend.put(coefficients, float)
    constants = weights.sum(axis=(0, 2))[:, None]

    def task(new: Array) -> Array:
        parts = (kernel.terms_sum(new) @ weights[k] for k, kernel in enumerate(against))
        values: Array = constants + total(parts)
        return values

    size = reference.shape[1]
    return lambda new: _in_tiles(task, new, size, backend)


def batch_nearest(points: Array, kernel: LearnedKernel, skip: int, backend: Backend) -> BatchMap:
    """Return the map to the largest values of the kernel's terms, as `spreads_from` takes them."""
    xp = backend.xp
    against = Against(kernel, backend.put(points).astype(float), backend)
    size = points.shape[1]

    def task(new: Array) -> Array:
        K = against.terms_sum(new).reshape(-1, size)
        rows = xp.arange(len(K))
        largest = []
        for _ in range(skip + _NEIGHBOURS):
            nearest = K.argmax(axis=1)
            largest.append(K[rows, nearest])
            K[rows, nearest] = 0
        found: Array = xp.stack(largest, axis=1)
        return found.reshape(*new.shape[:2], -1)

    return lambda new: _in_tiles(task, new, size, backend)


def spreads_from(nearest: Array, kernel: LearnedKernel, skip: int) -> Array:
    """Return the spreads, without the `skip` nearest points, from `batch_nearest`'s values.

    A spread's square is the noise plus the kernel's variogram at the nearest points. That follows
    the predictive deviation, and needs no factor of K.
    """
    descending = np.sort(nearest, axis=-1)[..., ::-1]
    closeness = descending[..., skip : skip + _NEIGHBOURS].mean(axis=-1)
    noise = kernel.ridge + _LEAST_NOISE * kernel.variance
    return np.asarray(np.sqrt(noise + np.maximum(kernel.variance - closeness, 0)))


def _in_tiles(task: Callable[[Array], Array], new: Array, size: int, backend: Backend) -> Array:
    """Run `task` on the device, on some of each machine's new points at a time."""

    def run(rows: Array) -> Array:
        result = task(backend.put(rows.swapaxes(0, 1)).astype(float))
        by_row: Array = backend.xp.ascontiguousarray(result.swapaxes(0, 1))
        return by_row

    return map_blocks(run, new.swapaxes(0, 1), len(new) * size, backend).swapaxes(0, 1)
