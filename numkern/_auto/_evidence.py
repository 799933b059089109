"""Judging a kernel by its marginal likelihood, as that of a Gaussian process."""

import numpy as np

from .._typing import Array
from ..backends import Backend
from ._gradient import DifferentiableGram, Evaluation
from ._kernel import LearnedKernel
from ._training import TrainingSet

_LEAST_VARIANCE = 1e-12  # keeps a fold with a constant target finite


class Likelihood:
    """Minus the log marginal likelihood of some points, at the best overall variance s².

    With H = (K + noise)⁻¹, A = HY and c targets, it is (c/2)·(n·log s² − log det H) up to a
    constant, for s² = ⟨A, Y⟩ / (nc). Its derivative in K is (c/2)·(H − AAᵀ / (c·s²)). Several
    targets are not independent evidence, so it is divided by √c.
    """

    def __init__(self, data: TrainingSet, backend: Backend) -> None:
        self._data = data
        self._gram = DifferentiableGram(data, backend)

    def __call__(self, kernel: LearnedKernel) -> Evaluation:
        data = self._data
        n = len(data)
        targets = data.free_targets
        factor = self._gram.factor(kernel)
        A = factor.solve(data.Y)
        variance = (A * data.Y).sum(dtype=float) / (n * targets) + _LEAST_VARIANCE
        value = (n * np.log(variance) + factor.log_determinant()) / 2
        U: Array = np.ascontiguousarray(A.T / np.sqrt(targets * variance), np.float32)
        by_shared, by_scale = self._gram.gradients(factor.inverse(), U)
        weight = np.sqrt(targets)
        return Evaluation(weight * value, weight * by_shared, weight * by_scale)
