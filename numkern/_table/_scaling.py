"""Two scalings of the encoded columns, neither of which depends on their units.

The smooth one is a robust z-score, clipped softly, which keeps a low polynomial one. The ranked
one is half that and half a rank, so that skew and outliers do little harm.
"""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from .._state import Record, check_fields, require
from .._typing import Array
from .._weights import tempered, weighted_quantile

_CLIP = 10.0  # robust deviations: outliers are bounded, and the bulk stays linear
_SATURATED = 1e12  # robust deviations, by which the soft clip is flat to the last digit
_QUARTILES = np.array([0.25, 0.5, 0.75])
_NORMAL_IQR = 1.35
_BINARY_STEP = 1.5  # between a column's two values; standardising would make rare categories huge
_MOST_KNOTS = 256  # of a column's rank function, which bounds the saved model


@dataclass(frozen=True)
class Scalings:
    """The map from encoded rows to both. The arrays have an entry for each `kept` column."""

    kept: Array  # the columns that vary
    center: Array
    scale: Array
    knots: Array  # z-scores, and their ranks from −½ to ½
    ranks: Array
    units: Array  # of the clipped z-score, of the rank, and of their sum

    @classmethod
    def learn(cls, X: Array, weights: Array) -> Self:
        """Return the scalings of weighted rows."""
        kept = np.flatnonzero(X.max(axis=0) > X.min(axis=0))
        if not len(kept):
            no_knots = np.empty((0, 1))
            return cls(kept, np.empty(0), np.empty(0), no_knots, no_knots, np.empty((3, 0)))
        weights = tempered(weights)
        shares = weights / weights.sum()
        columns = [np.unique(X[:, j], return_inverse=True) for j in kept]
        knots = min(_MOST_KNOTS, max(len(values) for values, _ in columns))
        summaries = [_summary(values, np.bincount(rows, shares), knots) for values, rows in columns]
        center, scale, z_knots, ranks = map(np.array, zip(*summaries, strict=True))
        unscaled = cls(kept, center, scale, z_knots, ranks, np.ones((3, len(kept))))
        binary = np.array([len(values) == 2 for values, _ in columns])

        def unit(A: Array) -> Array:
            deviation = np.sqrt(shares @ (A - shares @ A) ** 2)
            return np.where(binary, np.ptp(A, axis=0) / _BINARY_STEP, deviation)

        z, rank = unscaled._scores(X)
        both = z / unit(z) + rank / unit(rank)
        return replace(unscaled, units=np.array([unit(z), unit(rank), unit(both)]))

    def __call__(self, X: Array) -> tuple[Array, Array]:
        """Return the smooth columns and the ranked ones."""
        z, rank = self._scores(X)
        smooth = z / self.units[0]
        ranked = (smooth + rank / self.units[1]) / self.units[2]
        return smooth, ranked

    def unclipped(self, X: Array) -> Array:
        """Return the smooth columns without their clip, under which far rows would seem alike."""
        return np.asarray(_z_scores(X[:, self.kept], self.center, self.scale) / self.units[0])

    def _scores(self, X: Array) -> tuple[Array, Array]:
        z = _z_scores(X[:, self.kept], self.center, self.scale)
        rank = np.empty_like(z)
        for j in range(len(self.kept)):
            rank[:, j] = np.interp(z[:, j], self.knots[j], self.ranks[j])
        return z / np.hypot(1, z / _CLIP), rank

    def state(self) -> Record:
        """Return the fields to save."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def restore(cls, saved: Record, encoded: int) -> Self:
        """Undo `state`, for that many `encoded` columns."""
        declared = {
            "kept": "index columns*",
            "center": "real columns*",
            "scale": "real columns*",
            "knots": "real columns* knots",
            "ranks": "real columns* knots",
            "units": "real three columns*",
        }
        check_fields(saved, declared, {"three": 3})
        require((saved["kept"] < encoded).all(), "kept")
        return cls(**{name: saved[name] for name in declared})


def _summary(values: Array, shares: Array, knots: int) -> tuple[float, float, Array, Array]:
    """Return a column's centre, scale, knots and ranks, from its sorted distinct values."""
    low, center, high = weighted_quantile(values, shares, _QUARTILES)
    span = values[-1] - values[0]
    if len(values) == 2:
        scale = span
    elif high > low:
        scale = (high - low) / _NORMAL_IQR
    else:
        scale = span * np.sqrt(shares @ ((values - shares @ values) / span) ** 2) or span
    chosen = np.linspace(0, len(values) - 1, knots).round().astype(int)
    ranks = shares.cumsum() - shares / 2 - 0.5
    return center, scale, _z_scores(values[chosen], center, scale), ranks[chosen]


def _z_scores(X: Array, center: Array, scale: Array) -> Array:
    with np.errstate(over="ignore"):
        return np.asarray(np.clip((X - center) / scale, -_SATURATED, _SATURATED))
