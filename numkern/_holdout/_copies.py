"""Predicting a new row that repeats a training point.

A point has a mean of its own. That lies about the prediction q which the model makes without the
point, with a variance τ², and the point's m observations lie about it with a variance σ². The best
linear estimate is then q + w·(ȳ − q), for w = mτ² / (mτ² + σ²) (Bühlmann's credibility).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._digests import find_sorted
from .._state import Record, check_fields, require
from .._typing import Array
from ._observations import Observations

_MOST_EVIDENCE = 10  # observations of one point, so that a few heavy points do not speak for all
_NO_VARIANCE = 1e-24


@dataclass(frozen=True)
class Shrinkage:
    """σ² and τ², for each target."""

    within: Array
    between: Array

    @classmethod
    def estimate(cls, rows: Observations, Y: Array, priors: Array, pooled: bool) -> Self:
        """Match moments, given the rows' targets and each point's q.

        Targets that must keep their sum, as probabilities do, are `pooled`.
        """
        counts = rows.totals(rows.count)
        means = rows.means(Y)
        scatter = rows.means((Y - means[rows.point]) ** 2)
        errors = (means - priors) ** 2
        if pooled:
            scatter, errors = (part.mean(axis=1, keepdims=True) for part in (scatter, errors))
        evidence = np.minimum(counts, _MOST_EVIDENCE)
        overall = evidence @ (scatter + errors) / evidence.sum()
        unbiased = scatter * (counts / np.maximum(counts - 1, 1))[:, None]
        # As if one more copy had varied as much as a new row does, so that σ² is never zero.
        within = ((evidence - 1) @ unbiased + overall) / ((evidence - 1).sum() + 1) + _NO_VARIANCE
        between = evidence @ (errors - within / counts[:, None]) / evidence.sum()
        # A smaller τ² could not be told from zero.
        return cls(within, np.maximum(between, within / np.sqrt(counts.sum())))

    def weights(self, counts: Array) -> Array:
        """Return w, for points of so many observations."""
        signal = counts[:, None] * self.between
        return np.asarray(signal / (signal + self.within))

    def deviations(self, counts: Array) -> Array:
        """Return those of one more observation about the estimate."""
        return np.sqrt(self.within + (1 - self.weights(counts)) * self.between)

    def estimates(self, rows: Observations, Y: Array, priors: Array) -> Array:
        """Return the estimate for each point."""
        weights = self.weights(rows.totals(rows.count))
        return np.asarray(priors + weights * (rows.means(Y) - priors))

    def held_out(self, rows: Observations, Y: Array, priors: Array) -> tuple[Array, Array, Array]:
        """Return the rows that have copies, and their estimates and deviations when those stay."""
        others = rows.totals(rows.count)[rows.point] - 1
        leaving = rows.shares() / rows.count
        index = np.flatnonzero((others > 0) & (leaving < 1))
        point = rows.point[index]
        others = others[index]
        leaving = leaving[index, None]
        rest = (rows.means(Y)[point] - leaving * Y[index]) / (1 - leaving)
        estimates = priors[point] + self.weights(others) * (rest - priors[point])
        return index, estimates, self.deviations(others)


@dataclass(frozen=True)
class Copies:
    """A row of answers for each of some training points, in the order of their digests."""

    digests: Array
    answers: Array

    @classmethod
    def of(cls, digests: Array, answers: Array, kept: Array | None = None) -> Self:
        """Sort the answers, or those that are flagged as `kept`."""
        order = np.argsort(digests)
        order = order if kept is None else order[kept[order]]
        return cls(digests[order], answers[order])

    def look_up(self, digests: Array) -> tuple[Array, Array]:
        """Return which rows are copies, and the answers for those."""
        is_copy, places = find_sorted(self.digests, digests)
        return is_copy, self.answers[places[is_copy]]

    def state(self) -> Record:
        """Return the fields to save."""
        return {"digests": self.digests, "answers": self.answers}

    @classmethod
    def restore(cls, saved: Record, width: int) -> Self:
        """Undo `state`, for that many answers a point."""
        declared = {"digests": "digest points", "answers": "real points width"}
        check_fields(saved, declared, {"width": width})
        require((saved["digests"][:-1] < saved["digests"][1:]).all(), "digests")
        return cls(saved["digests"], saved["answers"])
