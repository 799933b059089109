"""The losses under which a trend is fitted."""

from typing import NamedTuple, Protocol, Self

import numpy as np

from ...._typing import Array

_LEAST_FREE_SHARE = 0.02
_LEAST_VARIANCE = 1e-6  # of the noise, in those of y or of a class's indicator


class Datafit(Protocol):
    """A loss on the trend's values F, which have a row for each point."""

    @property
    def start(self) -> Array:
        """The intercept to begin with."""

    @property
    def free_targets(self) -> int:
        """How many of the columns of F can vary independently."""

    def after(self, determined: float) -> Self:
        """Return the loss once the fit has used up that many degrees of freedom."""

    def value(self, F: Array) -> float: ...

    def derivatives(self, F: Array) -> tuple[Array, Array]:
        """Return the gradient in F, and for each point a bound on the curvature."""


class Squares(NamedTuple):
    """Minus the Gaussian log likelihood, at the best variance."""

    Y: Array
    mass: Array
    free_share: float = 1.0  # of the points' degrees of freedom, which are left to the errors

    @property
    def start(self) -> Array:
        return np.zeros(self.Y.shape[1])

    @property
    def free_targets(self) -> int:
        return int(self.Y.shape[1])

    def after(self, determined: float) -> Self:
        return self._replace(free_share=max(1 - determined / len(self.Y), _LEAST_FREE_SHARE))

    def value(self, F: Array) -> float:
        freedom = self.free_share * self.free_targets * self.mass.sum()
        return float(freedom * np.log(self._variance(F)) / 2)

    def derivatives(self, F: Array) -> tuple[Array, Array]:
        curvatures = self.mass / self._variance(F)
        return curvatures[:, None] * (F - self.Y), curvatures

    def _variance(self, F: Array) -> Array:
        errors = ((F - self.Y) ** 2).mean(axis=1)
        mean = (errors * self.mass).sum() / self.mass.sum()
        variance: Array = mean / self.free_share + _LEAST_VARIANCE
        return variance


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

    def after(self, determined: float) -> Self:
        return self

    def value(self, F: Array) -> float:
        return -float(self.mass @ (self.shares * _log_softmax(F)).sum(axis=1))

    def derivatives(self, F: Array) -> tuple[Array, Array]:
        """The bound is Gershgorin's, which is exact for two classes."""
        P = np.exp(_log_softmax(F))
        curvatures = 2 * (P * (1 - P)).max(axis=1) + _LEAST_VARIANCE
        return self.mass[:, None] * (P - self.shares), self.mass * curvatures


class Magnitudes(NamedTuple):
    """Minus the log likelihood of Laplace errors of these sizes, whose mean is exp(F)."""

    sizes: Array
    mass: Array

    @property
    def start(self) -> Array:
        return np.asarray(np.log(np.average(self.sizes, axis=0, weights=self.mass)))

    @property
    def free_targets(self) -> int:
        return int(self.sizes.shape[1])

    def after(self, determined: float) -> Self:
        return self

    def value(self, F: Array) -> float:
        return float(self.mass @ (F + self.sizes * np.exp(-F)).sum(axis=1))

    def derivatives(self, F: Array) -> tuple[Array, Array]:
        """The curvature is the expected one, as in Fisher's scoring."""
        return self.mass[:, None] * (1 - self.sizes * np.exp(-F)), self.mass


def _log_softmax(F: Array) -> Array:
    shifted: Array = F - F.max(axis=1, keepdims=True)
    shifted -= np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    return shifted
