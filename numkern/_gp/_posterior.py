"""What remains unknown of a Gaussian process, once it is conditioned on some points.

It is in float64 and on the host, since a posterior variance is a small difference of large ones.
"""

from dataclasses import replace
from typing import Self

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from .._blocks import blocks, spaced_rows
from .._memory import FLOAT
from .._typing import Array
from ..backends import Backend
from ._kernel import CrossKernel, LearnedKernel
from ._ridge import JITTER
from ._training import TrainingSet

_BLOCK_ROWS = 64
_POINT_COPIES = 8  # as they are, and as the terms map them


class Posterior:
    """Target t has the covariance ``scales[t]² · (k(x, x′) − k(x, X)·(K + noise)⁻¹·k(X, x′))``.

    The scales are those of the greatest likelihood.
    """

    def __init__(self, data: TrainingSet, kernel: LearnedKernel, backend: Backend) -> None:
        self._kernel = kernel
        self._backend = backend.host
        self._points = data.points.astype(float)
        K = self._prior(self._points, self._points)
        jitter = JITTER * np.sqrt(len(data)) * (1 + kernel.variance)  # as in the fit
        self._noise = kernel.ridge / data.mass + jitter
        K[np.diag_indices_from(K)] += self._noise
        self._factor = cholesky(K.T, lower=True, overwrite_a=True, check_finite=False)
        self.scales: Array = np.sqrt((self._whitened(data.Y) ** 2).mean(axis=0))

    @classmethod
    def with_noise(
        cls, data: TrainingSet, kernel: LearnedKernel, least: Array, on: Backend
    ) -> Self:
        """Return the posterior whose `noises` are at least those, which replicates may show."""
        posterior = cls(data, kernel, on)
        if (posterior.noises >= least).all():
            return posterior
        scales = np.maximum(posterior.scales, np.sqrt(least))
        del posterior  # before the next one takes its memory
        ridge = max(kernel.ridge, float((least / scales.clip(JITTER) ** 2).max()))
        posterior = cls(data, replace(kernel, ridge=ridge), on)
        posterior.scales = scales
        return posterior

    @property
    def noises(self) -> Array:
        """The variance of each target's noise, on a point of the usual weight."""
        return np.asarray(self._kernel.ridge * self.scales**2)

    @staticmethod
    def bytes_needed(points: int, joint: int, width: int) -> int:
        """Return the memory for so many training points, and a covariance of `joint` new ones."""
        matrices = points**2 + points * joint + 2 * joint**2
        return FLOAT * (matrices + (points + joint) * (3 * _BLOCK_ROWS + _POINT_COPIES * width))

    def limit(self, deviations: Array) -> None:
        """Lower the scales until a point that is left out typically has at most such deviations."""
        some = spaced_rows(len(self._points), _BLOCK_ROWS)
        units = np.arange(len(self._points))[:, None] == some
        variances = 1 / (self._whitened(units) ** 2).sum(axis=0) - self._noise[some]
        self.scales = np.minimum(self.scales, deviations / np.sqrt(max(variances.mean(), JITTER)))

    def covariance(self, new: Array) -> Array:
        """Return that of new points, for a scale of 1."""
        new = new.astype(float)
        explained = self._whitened(self._prior(new, self._points).T)
        covariance = self._prior(new, new)
        covariance -= explained.T @ explained
        return covariance

    def variances(self, new: Array) -> Array:
        """Return the diagonal of the `covariance`."""
        parts = (self.covariance(new[part]).diagonal() for part in blocks(len(new), _BLOCK_ROWS))
        return np.concatenate([part.clip(0) for part in parts])

    def _prior(self, first: Array, second: Array) -> Array:
        terms = CrossKernel(self._kernel.terms, second[None], self._backend)
        K = np.empty((len(first), len(second)))
        for part in blocks(len(first), _BLOCK_ROWS):
            K[part] = 1 + terms(first[None, part])[0]
        return K

    def _whitened(self, columns: Array) -> Array:
        options = {"lower": True, "overwrite_b": True, "check_finite": False}
        return np.asarray(
            solve_triangular(self._factor, columns.astype(float, copy=False), **options)
        )
