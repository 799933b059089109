"""Judging a kernel by its leave-one-out error on some patches of the data.

The marginal likelihood suits dense patches badly. It is won where the target is easiest to predict,
as among near repeats or inside one class, while the errors are made elsewhere.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from .._parallel import add_tuples, map_in_batches
from .._typing import Array
from .._weights import tempered
from ..backends import Backend, cut_batches, padded
from ._gradient import DifferentiableGram, Evaluation
from ._term import TunableTerm
from ._training import TrainingSet

_LEAST_ERROR = 1e-12  # keeps patches with constant targets finite


class _Patches(NamedTuple):
    """A batch of patches of one size."""

    points: Array
    Y: Array
    mass: Array
    weights: Array  # of their errors

    @classmethod
    def of(cls, patches: Sequence[TrainingSet]) -> Self:
        fields = [(patch.points, patch.Y, patch.mass, tempered(patch.mass)) for patch in patches]
        return cls(*(padded(arrays) for arrays in zip(*fields, strict=True)))


class LeaveOneOut:
    """(n/2)·log of the summed squared error, which has the scale of a log likelihood."""

    def __init__(self, patches: Sequence[TrainingSet], at_once: int, backend: Backend) -> None:
        parts = cut_batches(len(patches), len(patches[0]), at_once, backend)
        self._batches = [_Patches.of(patches[part]) for part in parts]
        self._at_once = at_once
        self._backend = backend
        targets = max(patch.free_targets for patch in patches)
        self._weight = np.sqrt(targets) * sum(map(len, patches)) / 2

    def __call__(self, terms: Sequence[TunableTerm], ridge: float) -> Evaluation:
        def task(batch: _Patches) -> Evaluation:
            return _squared_error(batch, terms, ridge, self._backend)

        parts = map_in_batches(self._backend, task, self._batches, self._at_once)
        error, gradient = add_tuples(parts)
        error += _LEAST_ERROR
        return Evaluation(self._weight * np.log(error), self._weight / error * gradient)


def _squared_error(
    batch: _Patches, terms: Sequence[TunableTerm], ridge: float, backend: Backend
) -> Evaluation:
    """Return Σ w_i·‖r_i‖², for the residuals r_i = A_i / H_ii, with H = (K + noise)⁻¹ and A = HY.

    Its derivative in K is H·diag(2·w_i·‖r_i‖² / H_ii)·H − BAᵀ − ABᵀ, where B = H·(w_i·r_i / H_ii).
    """
    xp = backend.xp
    gram = DifferentiableGram(batch.points, batch.mass, backend)
    factor = gram.factor(terms, ridge)
    A = factor.solve(backend.put(batch.Y))
    H = xp.tril(factor.inverse())
    H += xp.tril(H, -1).mT
    diagonal = H.diagonal(axis1=1, axis2=2)
    residuals = A / diagonal[..., None]
    weights = backend.put(batch.weights)
    errors = weights * (residuals**2).sum(axis=2)

    B = H @ (residuals * (weights / diagonal)[..., None]).astype(H.dtype)
    H *= xp.sqrt(2 * errors / diagonal).astype(H.dtype)[:, None]
    derivative = H @ H.mT
    derivative -= xp.concatenate([B, A], axis=2) @ xp.concatenate([A, B], axis=2).mT
    no_rank = xp.zeros((len(H), 1, H.shape[1]), H.dtype)
    error, gradient = gram.evaluation(errors.sum(), derivative, no_rank)
    return Evaluation(error, 2 * gradient)
