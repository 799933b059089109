"""Judging a kernel by its marginal likelihood, as that of a Gaussian process."""

from collections.abc import Sequence

import numpy as np

from ..backends import Backend
from ._gradient import DifferentiableGram, Evaluation
from ._term import TunableTerm
from ._training import TrainingSet

_LEAST_VARIANCE = 1e-12  # keeps a fold with a constant target finite


class Likelihood:
    """Minus the log marginal likelihood of some points, at the best overall variance s².

    With H = (K + noise)⁻¹, A = HY and c targets, it is (c/2)·(n·log s² − log det H) up to a
    constant, for s² = ⟨A, Y⟩ / (nc). Its derivative in K is (c/2)·(H − AAᵀ / (c·s²)). Several
    targets are not independent evidence, so it is divided by √c.
    """

    def __init__(self, data: TrainingSet, backend: Backend) -> None:
        self._Y = backend.put(data.Y[None])
        self._targets = data.free_targets
        self._backend = backend
        self._gram = DifferentiableGram(data.points[None], data.mass[None], backend)

    def __call__(self, terms: Sequence[TunableTerm], ridge: float) -> Evaluation:
        xp = self._backend.xp
        n = self._Y.shape[1]
        targets = self._targets
        factor = self._gram.factor(terms, ridge)
        A = factor.solve(self._Y)
        variance = (A * self._Y).sum(dtype=float) / (n * targets) + _LEAST_VARIANCE
        value = (n * xp.log(variance) + factor.log_determinant()[0]) / 2
        U = xp.ascontiguousarray(A.mT / xp.sqrt(targets * variance), A.dtype)
        evaluation = self._gram.evaluation(value, factor.inverse(), U)
        return Evaluation(*(np.sqrt(targets) * part for part in evaluation))
