"""Probabilities from held-out class scores: a softmax with a slope for each member.

The logits are Σ slope_k·scores_k + power·log(class shares). Slopes are positive, so probabilities
are never ordered against the scores. On random labels they stay small, and the shares remain.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

from .._minimize import lbfgs
from .._typing import Array

# The members' slopes together: their least value, and their prior, which matters on tiny tables.
_LEAST_SLOPE = 0.3
_PRIOR_SLOPE = 4.0
_PRIOR_DEVIATION = 10.0
_EVENNESS = 30.0  # the prior precision of the members' shares, of which labels say little


class Slopes(NamedTuple):
    """The most probable parameters, and minus their log posterior."""

    slopes: Array
    power: float
    loss: float


@dataclass(frozen=True)
class HeldOutClasses:
    """Weighted points with each class's share of them, and the classes' shares of the table."""

    indicators: Array
    weights: Array
    log_shares: Array

    def calibrate_one(self, scores: Array) -> Slopes:
        """Fit a single slope."""
        precision = np.eye(2) / _PRIOR_DEVIATION**2
        return self._fit(scores[None], np.array([_PRIOR_SLOPE, 1.0]), precision)

    def calibrate(self, scores: Array) -> Slopes:
        """Fit a slope for each member's scores, pulled toward the best equal ones."""
        count = len(scores)
        slope = self.calibrate_one(scores.mean(axis=0)).slopes[0]
        precision = np.eye(count + 1) / _PRIOR_DEVIATION**2
        precision[:count, :count] += (np.eye(count) - 1 / count) * _EVENNESS / slope**2
        return self._fit(scores, np.append(np.full(count, slope / count), 1.0), precision)

    def _fit(self, scores: Array, mean: Array, precision: Array) -> Slopes:
        shape = self.indicators.shape
        features = np.array([*scores, np.broadcast_to(self.log_shares, shape)], float)
        features = features.reshape(len(features), -1)

        def objective(parameters: Array) -> tuple[float, Array]:
            logs = log_softmax((parameters @ features).reshape(shape), axis=1)
            pull = precision @ (parameters - mean)
            likelihood = self.weights @ (self.indicators * logs).sum(axis=1)
            value = (parameters - mean) @ pull / 2 - likelihood
            errors = self.weights[:, None] * (np.exp(logs) - self.indicators)
            return value, pull + features @ errors.ravel()

        bounds = [(_LEAST_SLOPE / len(scores), None)] * len(scores) + [(None, None)]
        result = lbfgs(objective, mean, bounds=bounds)
        return Slopes(result.x[:-1], float(result.x[-1]), float(result.fun))
