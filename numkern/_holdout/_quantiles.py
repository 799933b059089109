"""Bounds on a new row's value, from the values of held-out rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._state import Record, check_fields
from .._typing import Array
from .._weights import weighted_quantile


def new_value_quantile(values: Array, weights: Array, share: float) -> float:
    """Return the value below which a new one falls with probability `share`.

    That is k / (n + 1) for the k-th of n values of equal weight.
    """
    order = np.argsort(values)
    shares = weights[order] / (weights.sum() + weights.mean())
    middles = np.cumsum(shares) + (shares.mean() - shares) / 2
    return float(np.interp(share, middles, values[order]))


@dataclass(frozen=True)
class Residuals:
    """The sizes of held-out errors, with a column for each target."""

    sizes: Array
    weights: Array
    observations: float  # how many independent ones they are worth

    @classmethod
    def of(cls, errors: Array, weights: Array, units: Array) -> Self:
        """Keep the weighted errors of rows that were held out in those `units`."""
        by_unit = np.bincount(units, weights)
        return cls(np.abs(errors), weights, float(by_unit.sum() ** 2 / (by_unit @ by_unit)))

    def can_promise(self, coverage: float) -> bool:
        """Return whether they are enough for that coverage."""
        return self._level(coverage) <= 1

    def bounds(self, coverage: float) -> Array:
        """Return for each target a size that a new error stays within, at least that often."""
        level = self._level(coverage)
        return np.array([weighted_quantile(sizes, self.weights, level) for sizes in self.sizes.T])

    def _level(self, coverage: float) -> float:
        """As in conformal prediction, the new error is one more, and may be the largest."""
        return coverage * (1 + 1 / self.observations)

    def state(self) -> Record:
        """Return the fields to save."""
        return {"sizes": self.sizes, "weights": self.weights, "observations": self.observations}

    @classmethod
    def restore(cls, saved: Record, targets: int) -> Self:
        """Undo `state`, for that many targets."""
        declared = {"sizes": "real rows targets", "weights": "real rows", "observations": "real"}
        check_fields(saved, declared, {"targets": targets})
        return cls(**{name: saved[name] for name in declared})
