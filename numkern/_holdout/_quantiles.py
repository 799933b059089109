"""Bounds on a new row's value, from the values of held-out rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._state import Record, check_fields
from .._typing import Array
from .._weights import weighted_quantile
from ._groups import independent_count

#: At which held-out quantiles are judged.
LEVELS = np.arange(1, 20) / 20
_FEWEST_SKEWED = 60  # observations; fewer cannot show each tail, and so both are pooled
_KNOTS = np.linspace(0, 1, 11)  # the ranks of the predictions at which the shape is measured
# About a knot, rows have Gaussian weights in their rank, with a deviation of this share of them,
_LEAST_WIDTH = 0.1
_FEWEST_NEAR = 80  # and of this many.


def new_value_quantile(values: Array, weights: Array, share: float) -> float:
    """Return the value below which a new one falls with probability `share`.

    That is k / (n + 1) for the k-th of n values of equal weight.
    """
    order = np.argsort(values)
    shares = weights[order] / (weights.sum() + weights.mean())
    middles = np.cumsum(shares) + (shares.mean() - shares) / 2
    return float(np.interp(share, middles, values[order]))


def pinball_losses(Y: Array, quantiles: Array, levels: Array) -> Array:
    """Return each value's loss, given its quantiles on a last axis. True ones minimise the mean."""
    excess = Y[..., None] - quantiles
    return np.asarray(np.maximum(levels * excess, (levels - 1) * excess).mean(axis=-1))


@dataclass(frozen=True)
class Residuals:
    """Held-out errors, whose quantiles bound a new one.

    Their shape may change with the prediction, as that of counts does. If they are too few to show
    that, there are no `predictions`, and only their sizes count.
    """

    errors: Array
    weights: Array
    observations: float  # how many independent ones they are worth
    predictions: Array | None

    @classmethod
    def of(
        cls, errors: Array, predictions: Array, weights: Array, units: Array, most: float = np.inf
    ) -> Self:
        """Keep the weighted errors of rows that were held out in `units`, as at `most` so many."""
        observations = min(independent_count(units, errors[:, None], weights), most)
        if observations < _FEWEST_SKEWED:
            return cls(errors, weights, observations, None)
        order = np.argsort(predictions, kind="stable")
        return cls(errors[order], weights[order], observations, predictions[order])

    def can_promise(self, levels: Array) -> bool:
        """Return whether they are enough for quantiles at those levels."""
        return bool(self._coverages(levels).max() <= 1 or not self.errors.any())

    def needed(self, levels: Array) -> float:
        """Return how many observations would be enough."""
        coverage = np.abs(2 * levels - 1).max()
        return float(self._tails * coverage / (1 - coverage))

    def quantiles(self, predictions: Array, levels: Array) -> Array:
        """Return a row of quantiles of the error of each new prediction."""
        coverages = self._coverages(levels)
        sides = np.sign(levels - 0.5)
        if self.predictions is None:
            sizes = weighted_quantile(np.abs(self.errors), self.weights, coverages)
            return np.tile(sides * sizes, (len(predictions), 1))
        ranks = np.linspace(0, 1, len(self.errors))
        order = np.argsort(self.errors, kind="stable")
        width = max(_LEAST_WIDTH, _FEWEST_NEAR / self.observations)
        at_knots = []
        for knot in _KNOTS:
            weights = self.weights * np.exp(-(((ranks - knot) / width) ** 2) / 2)
            own_levels = (1 + sides * coverages) / 2
            at_knots.append(weighted_quantile(self.errors[order], weights[order], own_levels))
        new_ranks = np.interp(predictions, self.predictions, ranks)
        return np.column_stack([np.interp(new_ranks, _KNOTS, own) for own in np.array(at_knots).T])

    @property
    def _tails(self) -> int:
        return 1 if self.predictions is None else 2

    def _coverages(self, levels: Array) -> Array:
        """Return the share of the errors that must lie between each level and its mirror image.

        As in conformal prediction, the new error is one more, and may be the largest in a tail.
        """
        return np.asarray(np.abs(2 * levels - 1) * (1 + self._tails / self.observations))

    def state(self) -> Record:
        """Return the fields to save."""
        return {name: getattr(self, name) for name in _FIELDS}

    @classmethod
    def restore(cls, saved: Record) -> Self:
        """Undo `state`."""
        check_fields(saved, _FIELDS, {})
        return cls(**{name: saved[name] for name in _FIELDS})


_FIELDS = {
    "errors": "real rows",
    "weights": "real rows",
    "observations": "real",
    "predictions": "real? rows",
}
