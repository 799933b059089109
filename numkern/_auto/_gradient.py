"""A learned kernel's matrices on a batch of sets of points, and gradients in its parameters."""

from typing import NamedTuple

import numpy as np

from .._typing import Array
from ..backends import Backend, Cholesky, to_host
from ._kernel import LearnedKernel
from ._ridge import JITTER, factorize


class Evaluation(NamedTuple):
    """A criterion's value at a kernel, and its gradients in the logarithms of the parameters."""

    value: float
    by_shared: Array  # the amplitudes and the ridge
    by_scale: Array  # a row for each term


class DifferentiableGram:
    """K + noise, for one kernel after another. It keeps its buffers, as fresh pages are slow."""

    def __init__(self, points: Array, mass: Array, backend: Backend) -> None:
        count, n = mass.shape
        self._points = backend.put(points)
        self._mass = mass
        self._backend = backend
        # Only their lower triangles are used.
        self._terms = [backend.xp.zeros((count, n, n), np.float32) for _ in range(2)]
        self._sum = backend.xp.empty((count, n, n), np.float32)

    def factor(self, kernel: LearnedKernel) -> Cholesky:
        """Move to a kernel, and factorise its matrices."""
        backend = self._backend
        self._kernel = kernel
        self._columns = [term.columns(self._points) for term in kernel.terms]
        for term, Z, K in zip(kernel.terms, self._columns, self._terms, strict=True):
            backend.decay(Z, Z, term.squared, term.amplitude, K, lower=True)
        return factorize(self._matrices, kernel, self._mass, backend)[0]

    def evaluation(self, value: Array, M: Array, U: Array) -> Evaluation:
        """Return a scalar `value` with the gradients of ½⟨M − UᵀU, K + noise⟩, over the batch.

        The arguments are on the device, and only M's lower triangles are read. Call it once for
        each `factor`.
        """
        kernel = self._kernel
        backend = self._backend
        on_diagonal = (M.diagonal(axis1=1, axis2=2) - (U * U).sum(axis=1, dtype=float)) / 2
        noise = backend.put(kernel.ridge / self._mass.ravel())
        parts = [backend.xp.stack([value, on_diagonal.sum(), on_diagonal.ravel() @ noise])]
        for term, Z, K in zip(kernel.terms, self._columns, self._terms, strict=True):
            parts.append(backend.decay_sums(Z, term.squared, K, M, U))
        (fetched, trace, by_ridge), by_term = np.split(to_host(backend.xp.concatenate(parts)), [3])

        by_variance = trace * (1 + JITTER * np.sqrt(self._mass.shape[1]))
        by_amplitude = []
        by_scale = []
        for term, sums in zip(kernel.terms, by_term.reshape(len(kernel.terms), -1), strict=True):
            by_amplitude.append(sums[-1] + term.amplitude * by_variance)
            by_scale.append(-(2 if term.squared else 1) * sums[:-1])
        return Evaluation(float(fetched), np.array([*by_amplitude, by_ridge]), np.array(by_scale))

    def _matrices(self) -> Array:
        self._backend.xp.add(*self._terms, out=self._sum)
        self._sum += 1
        return self._sum
