"""Differences of numbers that go together, such as a gross and a net profit.

What one says beyond the other lies in a thin slanted band, which cuts along the axes cannot follow.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...._blocks import spaced_rows
from ...._gp import Layout
from ...._state import Record, check_fields, require
from ...._typing import Array

_FEWEST_VALUES = 9  # of a number; with fewer, a tree can tell all their combinations apart
_MOST_NUMBERS = 256  # among which pairs are sought, in a time that is quadratic in them
_MOST_PAIRS = 128
_DIGITS = 5  # of a correlation, so that rounding does not decide between equal ones


@dataclass(frozen=True)
class Differences:
    """Each is the first of a pair of smooth numbers, less a multiple of the second."""

    pairs: Array
    slopes: Array

    @classmethod
    def find(cls, points: Array, layout: Layout) -> Self:
        """Return those of the most correlated pairs, about one for each number.

        The points come in a random order.
        """
        smooth = points[:, layout.smooth]
        varied = np.flatnonzero([len(np.unique(x)) >= _FEWEST_VALUES for x in smooth.T])
        varied = varied[spaced_rows(len(varied), _MOST_NUMBERS)]
        if len(varied) < 2:
            return cls(np.empty((0, 2), int), np.empty(0, np.float32))
        correlations = np.corrcoef(points[:, layout.ranked][:, varied].T)
        candidates = np.triu_indices(len(varied), 1)
        strengths = np.abs(correlations[candidates]).round(_DIGITS)
        chosen = np.argsort(-strengths, kind="stable")[: min(len(varied), _MOST_PAIRS)]
        pairs = varied[np.column_stack(candidates)[chosen]]
        slopes = [_median_slope(smooth[:, second], smooth[:, first]) for first, second in pairs]
        return cls(pairs, np.array(slopes, np.float32))

    def __len__(self) -> int:
        return len(self.pairs)

    def __call__(self, smooth: Array) -> Array:
        """Return a column for each."""
        first, second = self.pairs.T
        return np.asarray(smooth[:, first] - self.slopes * smooth[:, second])

    def state(self) -> Record:
        """Return the fields to save."""
        return {"pairs": self.pairs, "slopes": self.slopes}

    @classmethod
    def restore(cls, saved: Record, layout: Layout) -> Self:
        """Undo `state`."""
        check_fields(saved, {"pairs": "index pairs* two", "slopes": "real pairs*"}, {"two": 2})
        require((saved["pairs"] < layout.numbers).all(), "pairs")
        return cls(saved["pairs"], saved["slopes"])


def _median_slope(x: Array, y: Array) -> float:
    """Unlike least squares, this follows a line that most points lie on, and ignores the rest."""
    runs = np.diff(x)
    return float(np.median(np.diff(y)[runs != 0] / runs[runs != 0]))
