"""Finding rows that are copies but for their row numbers, or for the digits that a file kept.

Held out alone, such a row would be predicted by its twin, and the model would seem perfect.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._inputs import distinct_rows, row_ranks
from .._typing import Array

_RESOLUTION = 2.0**-12  # of a column's median deviation
# Near copies count as twins if chance would give this many of them different targets,
_ENOUGH_EVIDENCE = 10
# and at most this share of that number have them.
_TOLERATED = 0.05


@dataclass(frozen=True)
class TwinKey:
    """Maps encoded rows to keys, which are equal for twins. An infinite step ignores a column."""

    center: Array
    steps: Array

    @classmethod
    def find(cls, X: Array, Y: Array) -> Self | None:
        """Return the key for a table of which these are some rows, or None if it has no twins."""
        if not X.shape[1]:
            return None
        target = row_ranks(Y)
        distinct = distinct_rows(X, target, np.ones(len(X)))[0]
        X = X[distinct]
        target = target[distinct]
        center = np.median(X, axis=0)
        deviations = np.abs(X - center)
        steps = np.median(deviations, axis=0)
        steps = _RESOLUTION * np.where(steps > 0, steps, deviations.max(axis=0))
        is_identifier = [len(np.unique(x)) == len(x) and (x == x.round()).all() for x in X.T]
        key = cls(center, np.where(np.logical_or(is_identifier, steps == 0), np.inf, steps))

        group = row_ranks(key(X))
        sizes = np.bincount(group)
        conflicts = len(np.unique(group * len(X) + target)) - len(sizes)
        chance_of_conflict = 1 - ((np.bincount(target) / len(X)) ** 2).sum()
        expected = chance_of_conflict * np.count_nonzero(sizes > 1)
        return key if expected >= _ENOUGH_EVIDENCE and conflicts <= _TOLERATED * expected else None

    def __call__(self, X: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.asarray(np.round((X - self.center) / self.steps))
