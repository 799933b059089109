"""What is known of a level: how common it is, and its mean targets.

Those turn a code of any number of levels into a few numbers. A *cross* is a pair of codes, whose
levels are their combinations. A single code is crossed with itself.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...._digests import find_sorted
from ...._gp import Layout
from ...._state import Record, check_fields, require
from ...._typing import Array

#: A tree asks for the levels of a code one by one, if it has at most so many.
FEW_LEVELS = 8

_MOST_PAIRED = 9  # codes, which give 36 pairs
_MOST_PAIRED_MEANS = 72  # features, so that many targets get fewer pairs
_MOST_TARGETS = 8  # of which means are kept
_FEWEST_SHARING = 0.1  # of the points, that share a pair's level with another; or it is no use
_PRIOR_WEIGHT = 2.0  # of the overall mean in a level's, in typical points


@dataclass(frozen=True)
class Levels:
    """A row of `figures` for each level of each cross: a count, and some targets' means.

    The count is of the units that have the level, and the means are less the overall ones. So a new
    level has zeros.
    """

    layout: Layout
    crosses: Array  # (crosses, 2)
    keys: Array  # sorted
    figures: Array

    @property
    def width(self) -> int:
        return len(self.crosses) * int(self.figures.shape[1])

    def __call__(self, points: Array) -> Array:
        """Return the figures of the points' levels, cross after cross."""
        if not len(self.keys):
            return np.zeros((len(points), self.width), np.float32)
        is_known, places = find_sorted(self.keys, _keys(points, self.layout, self.crosses))
        return np.asarray(self.figures[places] * is_known[..., None]).reshape(len(points), -1)

    def state(self) -> Record:
        """Return the fields to save."""
        return {name: getattr(self, name) for name in _FIELDS}

    @classmethod
    def restore(cls, saved: Record, layout: Layout, targets: int) -> Self:
        """Undo `state`."""
        check_fields(saved, _FIELDS, {"two": 2, "figures": figure_count(targets)})
        require((saved["crosses"] < len(layout.levels)).all(), "crosses")
        require(len(saved["crosses"]) or not len(saved["keys"]), "keys")
        require((np.diff(saved["keys"]) > 0).all(), "keys")
        return cls(layout, **{name: saved[name] for name in _FIELDS})


_FIELDS = {"crosses": "index crosses* two", "keys": "index keys*", "figures": "real keys* figures"}


def figure_count(targets: int) -> int:
    """Return how many figures a level has."""
    return 1 + min(targets, _MOST_TARGETS)


def choose_crosses(points: Array, layout: Layout, targets: int) -> Array:
    """Return each code of many levels, and the pairs of those that have the most."""
    levels = np.array(layout.levels, int)
    codes = np.argsort(-levels, kind="stable")[: np.count_nonzero(levels > FEW_LEVELS)]
    pairs = codes[np.column_stack(np.tril_indices(min(len(codes), _MOST_PAIRED), -1))]
    is_shared = np.array([_sharing(_keys(points, layout, pair[None])) for pair in pairs], bool)
    pairs = pairs[is_shared][: _MOST_PAIRED_MEANS // min(targets, _MOST_TARGETS)]
    return np.vstack([np.column_stack([codes, codes]), pairs])


class LevelTally:
    """The levels of the training points, whose means can be taken without some folds."""

    def __init__(
        self, points: Array, layout: Layout, crosses: Array, Y: Array, weights: Array, units: Array
    ) -> None:
        self._weights = weights
        variances = weights @ (Y - np.average(Y, axis=0, weights=weights)) ** 2
        self._Y = Y[:, np.argsort(-variances, kind="stable")[:_MOST_TARGETS]]
        self.per_cross = figure_count(Y.shape[1])
        self._places = []  # for each cross, of the points among its levels
        self._counts = []
        keys = [np.empty(0, np.int64)]
        for number, cross in enumerate(crosses):
            own = _keys(points, layout, cross[None], number)[:, 0]
            distinct, places = np.unique(own, return_inverse=True)
            meetings = np.unique(units * len(distinct) + places)
            keys.append(distinct)
            self._places.append(places.astype(np.int32))
            self._counts.append(np.bincount(meetings % len(distinct)).astype(np.float32))
        no_figures = np.empty((0, self.per_cross), np.float32)
        self._blank = Levels(layout, crosses, np.concatenate(keys), no_figures)

    def levels(self, held: Array | None = None) -> Levels:
        """Return the levels for new points, or for the `held` ones as if they were new."""
        counted = np.ones(len(self._Y), bool) if held is None else ~held
        tables = self._tables(counted, own_units=int(held is not None))
        return replace(self._blank, figures=np.vstack([self._blank.figures, *tables]))

    def figures(self, wanted: Array, counted: Array) -> Iterator[Array]:
        """Yield each feature of the `wanted` points, from the targets of the `counted` ones."""
        for places, table in zip(self._places, self._tables(counted, own_units=1), strict=True):
            yield from table[places[wanted]].T

    def _tables(self, counted: Array, own_units: int) -> Iterator[Array]:
        weights = self._weights * counted
        mean = weights @ self._Y / (weights.sum() or 1)
        excesses = weights * (self._Y - mean).T
        for places, counts in zip(self._places, self._counts, strict=True):
            totals = np.bincount(places, weights) + _PRIOR_WEIGHT
            means = [np.bincount(places, excess) / totals for excess in excesses]
            yield np.column_stack([counts - own_units, *means]).astype(np.float32)


def _keys(points: Array, layout: Layout, crosses: Array, start: int = 0) -> Array:
    """Return a column of keys for each cross, numbered from `start`. No two crosses share a key."""
    base = max(layout.levels) + 1
    digits = points[:, layout.codes.start + crosses].astype(np.int64) + 1
    numbers = start + np.arange(len(crosses))
    return np.asarray((numbers * base + digits[..., 0]) * base + digits[..., 1])


def _sharing(keys: Array) -> bool:
    counts = np.unique(keys, return_counts=True)[1]
    return bool(counts[counts > 1].sum() >= _FEWEST_SHARING * len(keys))
