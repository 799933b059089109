"""The values that a target evidently takes."""

from dataclasses import asdict, dataclass, fields
from typing import Self

import numpy as np

from .._state import Record, check_fields, require
from .._typing import Array

# An extreme is a limit, such as a cap or the end of a rating, if this share of the weight, in at
# least so many rows, piles up on it.
_PILE_SHARE = 0.02
_FEWEST_PILED = 5
_ROWS_PER_VALUE = 5  # of a discrete target
_FEWEST_FILLED = 0.1  # of the places of its lattice
_OFF_LATTICE = 1e-6  # of a step


@dataclass(frozen=True)
class Support:
    """For each target its limits, and for a discrete one the lattice origins + k·steps."""

    floors: Array  # 0 if it is never negative, and otherwise −∞
    lows: Array
    highs: Array
    origins: Array
    steps: Array  # 0 if it is not discrete

    @classmethod
    def of(cls, Y: Array, weights: Array, is_latest: Array) -> Self:
        """Look at the targets of distinct rows. A pile among the latest may be a passing level."""
        least, most = Y.min(axis=0), Y.max(axis=0)
        return cls(
            floors=np.where(least >= 0, 0, -np.inf),
            lows=np.where(_is_piled((least == Y) & ~is_latest[:, None], weights), least, -np.inf),
            highs=np.where(_is_piled((most == Y) & ~is_latest[:, None], weights), most, np.inf),
            origins=least,
            steps=np.array([_step(y) for y in Y.T]),
        )

    def clip(self, values: Array, is_beyond: Array) -> Array:
        """Keep values, whose last axis is the targets', within the limits.

        A row that `is_beyond` the range of a column may pass a pile, which its edge may have made.
        """
        is_beyond = is_beyond.reshape(-1, *[1] * (values.ndim - 1))
        return np.maximum(
            np.where(is_beyond, values, values.clip(self.lows, self.highs)), self.floors
        )

    def snap(self, values: Array) -> Array:
        """Move the values of discrete targets to the nearest that they can take."""
        places = np.round((values - self.origins) / np.where(self.steps > 0, self.steps, 1))
        return np.where(self.steps > 0, self.origins + places * self.steps, values)

    def state(self) -> Record:
        """Return the fields to save."""
        return asdict(self)

    @classmethod
    def restore(cls, saved: Record, targets: int) -> Self:
        """Undo `state`, for that many targets."""
        declared = {field.name: "figure targets" for field in fields(cls)}
        check_fields(
            saved,
            declared | {"origins": "real targets", "steps": "real targets"},
            {"targets": targets},
        )
        require((np.maximum(saved["floors"], saved["lows"]) <= saved["highs"]).all(), "highs")
        return cls(**{name: saved[name] for name in declared})


def _is_piled(flags: Array, weights: Array) -> Array:
    is_heavy = weights @ flags >= _PILE_SHARE * weights.sum()
    return np.asarray(is_heavy & (flags.sum(axis=0) >= _FEWEST_PILED))


def _step(y: Array) -> float:
    """Return the step of the lattice on which the values lie, if they are few, or else 0."""
    values = np.unique(y)
    if not 1 < len(values) <= len(y) / _ROWS_PER_VALUE:
        return 0.0
    step = float(np.diff(values).min())
    if _FEWEST_FILLED * np.ptp(values) > step * len(values):
        return 0.0
    places = (values - values[0]) / step
    return step if np.abs(places - places.round()).max() < _OFF_LATTICE else 0.0
