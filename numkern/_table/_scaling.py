"""Two scalings of the encoded columns, neither of which depends on their units.

The smooth one is a robust z-score, clipped softly, which keeps a low polynomial one. The ranked
one is half that and half a rank, so that skew and outliers do little harm.
"""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np

from .._state import Record, check_fields, require
from .._typing import Array
from .._weights import tempered, weighted_quantile

_CLIP = 10.0  # robust deviations: outliers are bounded, and the bulk stays linear
_SATURATED = 1e12  # robust deviations, by which the soft clip is flat to the last digit
_QUARTILES = np.array([0.25, 0.5, 0.75])
_NORMAL_IQR = 1.35
_BINARY_STEP = 1.5  # between a column's two values; standardising would make rare categories huge
_MOST_BEND = 1 - 1e-6
MOST_KNOTS = 256  # of a column's rank function, which bounds the saved model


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
    def learn(cls, columns: Iterable[Array], weights: Array) -> Self:
        """Return the scalings of weighted rows, which are read a column at a time."""
        weights = tempered(weights)
        shares = weights / weights.sum()
        found = {j: _summary(x, shares) for j, x in enumerate(columns) if x.max() > x.min()}
        summaries = list(found.values())
        most = max((len(each.knots) for each in summaries), default=1)

        def padded(rows: Iterable[Array]) -> Array:
            places = np.arange(most)
            return np.reshape([row.take(places, mode="clip") for row in rows], (-1, most))

        return cls(
            kept=np.array(list(found), int),
            center=np.array([each.center for each in summaries]),
            scale=np.array([each.scale for each in summaries]),
            knots=padded(each.knots for each in summaries),
            ranks=padded(each.ranks for each in summaries),
            units=np.reshape([each.units for each in summaries], (-1, 3)).T.copy(),
        )

    def __call__(self, X: Array) -> tuple[Array, Array]:
        """Return the smooth columns and the ranked ones."""
        return self._scaled(_z_scores(X[:, self.kept], self.center, self.scale))

    def from_unclipped(self, X: Array) -> tuple[Array, Array]:
        """Return the smooth columns and the ranked ones, given the `unclipped` ones."""
        return self._scaled(X * self.units[0])

    def _scaled(self, z: Array) -> tuple[Array, Array]:
        rank = np.empty_like(z)
        for j in range(len(self.kept)):
            rank[:, j] = np.interp(z[:, j], self.knots[j], self.ranks[j])
        smooth = _clipped(z) / self.units[0]
        ranked = (smooth + rank / self.units[1]) / self.units[2]
        return smooth, ranked

    @property
    def ceilings(self) -> Array:
        """The size c at which each smooth column is clipped: x has become x / √(1 + x² / c²)."""
        return np.asarray(_CLIP / self.units[0])

    def unclipped(self, X: Array) -> Array:
        """Return the smooth columns without their clip, under which far rows would seem alike."""
        return np.asarray(_z_scores(X[:, self.kept], self.center, self.scale) / self.units[0])

    def without_clip(self, smooth: Array) -> Array:
        """Return the `unclipped` columns, as far as the smooth ones in float32 still tell them."""
        bends = np.minimum((smooth / self.ceilings) ** 2, _MOST_BEND)
        return np.asarray(smooth / np.sqrt(1 - bends))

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


class _Summary(NamedTuple):
    center: float
    scale: float
    knots: Array
    ranks: Array
    units: tuple[float, float, float]


def _summary(column: Array, row_shares: Array) -> _Summary:
    values, rows = np.unique(column, return_inverse=True)
    shares = np.bincount(rows, row_shares)
    low, center, high = weighted_quantile(values, shares, _QUARTILES)
    span = values[-1] - values[0]
    if len(values) == 2:
        scale = span
    elif high > low:
        scale = (high - low) / _NORMAL_IQR
    else:
        scale = span * np.sqrt(shares @ ((values - shares @ values) / span) ** 2) or span
    z = _z_scores(values, center, scale)
    chosen = np.linspace(0, len(values) - 1, min(len(values), MOST_KNOTS)).round().astype(int)
    ranks = (shares.cumsum() - shares / 2 - 0.5)[chosen]

    def unit(x: Array) -> float:
        if len(values) == 2:
            return float(np.ptp(x) / _BINARY_STEP)
        return float(np.sqrt(shares @ (x - shares @ x) ** 2))

    smooth, rank = _clipped(z), np.interp(z, z[chosen], ranks)
    both = smooth / unit(smooth) + rank / unit(rank)
    return _Summary(center, scale, z[chosen], ranks, (unit(smooth), unit(rank), unit(both)))


def _clipped(z: Array) -> Array:
    return np.asarray(z / np.hypot(1, z / _CLIP))


def _z_scores(X: Array, center: Array, scale: Array) -> Array:
    with np.errstate(over="ignore"):
        return np.asarray(np.clip((X - center) / scale, -_SATURATED, _SATURATED))
