"""The losses under which a trend is fitted."""

from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import log_softmax, softmax

from .._typing import Array

_LEAST_VARIANCE = 1e-6  # of the noise, in those of y or of a class's indicator


class Datafit(Protocol):
    """A loss on the trend's values F, which have a row for each point."""

    @property
    def start(self) -> Array:
        """The intercept to begin with."""

    @property
    def free_targets(self) -> int:
        """How many of the columns of F can vary independently."""

    def value(self, F: Array) -> float: ...

    def derivatives(self, F: Array) -> tuple[Array, Array]:
        """Return the gradient in F, and for each point a bound on the curvature."""


class Squares(NamedTuple):
    """Minus the Gaussian log likelihood, at the best variance."""

    Y: Array
    mass: Array

    @property
    def start(self) -> Array:
        return np.zeros(self.Y.shape[1])

    @property
    def free_targets(self) -> int:
        return int(self.Y.shape[1])

    def value(self, F: Array) -> float:
        return float(self.mass.sum() * self.free_targets * np.log(self._variance(F)) / 2)

    def derivatives(self, F: Array) -> tuple[Array, Array]:
        curvatures = self.mass / self._variance(F)
        return curvatures[:, None] * (F - self.Y), curvatures

    def _variance(self, F: Array) -> float:
        errors = ((F - self.Y) ** 2).mean(axis=1)
        return float(np.average(errors, weights=self.mass)) + _LEAST_VARIANCE


class Multinomial(NamedTuple):
    """Minus the log likelihood of classes, given each one's share of each point and of all."""

    shares: Array
    mass: Array
    overall: Array

    @property
    def start(self) -> Array:
        logits = np.log(self.overall)
        return np.asarray(logits - logits.mean())

    @property
    def free_targets(self) -> int:
        return len(self.overall) - 1

    def value(self, F: Array) -> float:
        return -float(self.mass @ (self.shares * log_softmax(F, axis=1)).sum(axis=1))

    def derivatives(self, F: Array) -> tuple[Array, Array]:
        """The bound is Gershgorin's, which is exact for two classes."""
        P = softmax(F, axis=1)
        curvatures = 2 * (P * (1 - P)).max(axis=1) + _LEAST_VARIANCE
        return self.mass[:, None] * (P - self.shares), self.mass * curvatures
