"""A learned kernel's matrix on some points, and gradients in its parameters."""

from typing import NamedTuple

import numpy as np

from .._typing import Array
from ..backends import Backend, Cholesky, to_host
from ._kernel import LearnedKernel
from ._ridge import JITTER, factorize
from ._training import TrainingSet


class Evaluation(NamedTuple):
    """A criterion's value at a kernel, and its gradients in the logarithms of the parameters."""

    value: float
    by_shared: Array  # the amplitudes and the ridge
    by_scale: Array  # a row for each term


class DifferentiableGram:
    """K + noise, for one kernel after another. It keeps its buffers, as fresh pages are slow."""

    def __init__(self, data: TrainingSet, backend: Backend) -> None:
        self._data = data
        self._backend = backend
        # Only their lower triangles are used.
        self._terms = [backend.xp.zeros((len(data), len(data)), np.float32) for _ in range(2)]
        self._sum = backend.xp.empty((len(data), len(data)), np.float32)

    def factor(self, kernel: LearnedKernel) -> Cholesky:
        """Move to a kernel, and factorise its matrix."""
        backend = self._backend
        self._kernel = kernel
        self._columns = [term.columns(self._data.points, backend) for term in kernel.terms]
        for term, Z, K in zip(kernel.terms, self._columns, self._terms, strict=True):
            backend.decay(Z, Z, term.squared, term.amplitude, K, lower=True)
        noise = kernel.ridge / self._data.mass
        return factorize(self._matrix, 1 + kernel.variance, noise, backend)[0]

    def gradients(self, M: Array, U: Array) -> tuple[Array, Array]:
        """Return those of ½⟨M − UᵀU, K + noise⟩, once for each `factor`.

        M is on the device, and only its lower triangle is read. U is on the host.
        """
        kernel = self._kernel
        backend = self._backend
        on_diagonal = (to_host(M.diagonal()) - (U * U).sum(axis=0, dtype=float)) / 2
        by_variance = on_diagonal.sum() * (1 + JITTER * np.sqrt(len(self._data)))
        by_amplitude = []
        by_scale = []
        for term, Z, K in zip(kernel.terms, self._columns, self._terms, strict=True):
            sums = backend.decay_sums(Z, term.squared, K, M, backend.put(U))
            by_amplitude.append(sums[-1] + term.amplitude * by_variance)
            by_scale.append(-(2 if term.squared else 1) * sums[:-1])
        by_ridge = on_diagonal @ (kernel.ridge / self._data.mass)
        return np.array([*by_amplitude, by_ridge]), np.array(by_scale)

    def _matrix(self) -> Array:
        self._backend.xp.add(*self._terms, out=self._sum)
        self._sum += 1
        return self._sum
