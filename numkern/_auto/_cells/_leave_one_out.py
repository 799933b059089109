"""Judging a kernel by its leave-one-out error on some patches of the data.

The marginal likelihood suits dense patches badly. It is won where the target is easiest to predict,
as among near repeats or inside one class, while the errors are made elsewhere.
"""

from collections.abc import Sequence

import numpy as np

from ..._parallel import add_tuples, map_in_batches
from ..._typing import Array
from ...backends import Backend, to_host
from .._gradient import DifferentiableGram, Evaluation
from .._kernel import LearnedKernel
from .._training import TrainingSet
from .._weights import tempered

_LEAST_ERROR = 1e-12  # keeps patches with constant targets finite


class LeaveOneOut:
    """(n/2)·log of the summed squared error, which has the scale of a log likelihood."""

    def __init__(self, patches: Sequence[TrainingSet], at_once: int, backend: Backend) -> None:
        self._patches = patches
        self._at_once = at_once
        self._backend = backend
        targets = max(patch.free_targets for patch in patches)
        self._weight = np.sqrt(targets) * sum(map(len, patches)) / 2

    def __call__(self, kernel: LearnedKernel) -> Evaluation:
        def task(patch: TrainingSet) -> Evaluation:
            return squared_error(patch, kernel, self._backend)

        parts = map_in_batches(self._backend, task, self._patches, self._at_once)
        error, by_shared, by_scale = add_tuples(parts)
        error += _LEAST_ERROR
        slope = self._weight / error
        return Evaluation(self._weight * np.log(error), slope * by_shared, slope * by_scale)


def squared_error(data: TrainingSet, kernel: LearnedKernel, backend: Backend) -> Evaluation:
    """Return Σ w_i·‖r_i‖², for the residuals r_i = A_i / H_ii, with H = (K + noise)⁻¹ and A = HY.

    Its derivative in K is H·diag(2·w_i·‖r_i‖² / H_ii)·H − BAᵀ − ABᵀ, where B = H·(w_i·r_i / H_ii).
    """
    xp = backend.xp
    gram = DifferentiableGram(data, backend)
    factor = gram.factor(kernel)
    A = factor.solve(data.Y)
    H = xp.tril(factor.inverse())
    H += xp.tril(H, -1).T
    diagonal = to_host(H.diagonal())
    residuals = A / diagonal[:, None]
    weights = tempered(data.mass)
    errors = weights * (residuals**2).sum(axis=1)

    def put(array: Array) -> Array:
        return backend.put(array, np.float32)

    B = H @ put(residuals * (weights / diagonal)[:, None])
    H *= put(np.sqrt(2 * errors / diagonal))
    derivative = H @ H.T
    derivative -= xp.hstack([B, put(A)]) @ xp.hstack([put(A), B]).T
    by_shared, by_scale = gram.gradients(derivative, np.zeros((1, len(data)), np.float32))
    return Evaluation(float(errors.sum()), 2 * by_shared, 2 * by_scale)
