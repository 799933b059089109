"""A learned kernel's matrices on a batch of sets of points, and gradients in its parameters."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._typing import Array
from ..backends import Backend, Cholesky, to_host
from ._kernel import LearnedKernel
from ._ridge import JITTER, factorize
from ._term import TunableTerm


class Evaluation(NamedTuple):
    """A criterion's value, and its gradient in the logarithms of the ridge and each term's
    parameters.
    """

    value: float
    gradient: Array


class DifferentiableGram:
    """K + noise, for one kernel after another. It keeps its buffers, as fresh pages are slow."""

    def __init__(self, points: Array, mass: Array, backend: Backend) -> None:
        count, n = mass.shape
        self._points = backend.put(points)
        self._mass = mass
        self._backend = backend
        # Only their lower triangles are used.
        self._values: list[Array] = []
        self._sum = backend.xp.empty((count, n, n), np.float32)

    def factor(self, terms: Sequence[TunableTerm], ridge: float) -> Cholesky:
        """Move to a kernel, and factorise its matrices."""
        backend = self._backend
        self._terms = terms
        self._ridge = ridge
        self._columns = [term.columns(self._points) for term in terms]
        shape = self._sum.shape
        self._values = self._values or [backend.xp.zeros(shape, np.float32) for _ in terms]
        for term, A, K in zip(terms, self._columns, self._values, strict=True):
            term.fill(A, A, K, backend, lower=True)
        return factorize(self._matrices, LearnedKernel(tuple(terms), ridge), self._mass, backend)[0]

    def evaluation(self, value: Array, M: Array, U: Array) -> Evaluation:
        """Return a scalar `value` with the gradient of ½⟨M − UᵀU, K + noise⟩, over the batch.

        The arguments are on the device, and only M's lower triangles are read. Call it once for
        each `factor`.
        """
        backend = self._backend
        on_diagonal = (M.diagonal(axis1=1, axis2=2) - (U * U).sum(axis=1, dtype=float)) / 2
        by_ridge = on_diagonal.ravel() @ backend.put(self._ridge / self._mass.ravel())
        by_jitter = on_diagonal.sum() * JITTER * np.sqrt(self._mass.shape[1])
        parts = [backend.xp.stack([value, by_ridge])]
        for term, A, K in zip(self._terms, self._columns, self._values, strict=True):
            by_diagonal = (on_diagonal * K.diagonal(axis1=1, axis2=2)).sum()
            slopes = term.slopes(A, K, M, U, backend)
            slopes[0] += by_diagonal + term.amplitude * by_jitter
            parts.append(slopes)
        fetched = to_host(backend.xp.concatenate(parts))
        return Evaluation(float(fetched[0]), fetched[1:])

    def _matrices(self) -> Array:
        first, *others = self._values
        self._backend.xp.add(first, np.float32(1), out=self._sum)
        for K in others:
            self._sum += K
        return self._sum
