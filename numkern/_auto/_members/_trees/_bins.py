"""The training points' features as bytes, each of which counts the thresholds below a value."""

from collections.abc import Iterator

import numpy as np

from ...._gp import Layout
from ...._table import UNSEEN
from ...._typing import Array
from ....backends import SymmetricTrees
from ._differences import Differences
from ._features import own_columns, short_codes
from ._levels import LevelTally

_MOST_BINS = 256
_MEAN_BINS = 64
# Of the way from one value to the next. A new value that is halfway would take a side by rounding.
_BETWEEN = 0.49


class Bins:
    """Features come in the order of `Features`. A short code has a bin for each of its levels."""

    def __init__(
        self, points: Array, layout: Layout, differences: Differences, tally: LevelTally
    ) -> None:
        self._tally = tally
        self._edges: list[Array] = []
        levels = [layout.levels[code] for code in short_codes(layout)]
        self.codes = len(levels)
        self._plain = np.empty((len(own_columns(layout)) + len(differences), len(points)), np.uint8)
        for k, values in enumerate(_plain_features(points, layout, differences)):
            edges = np.arange(UNSEEN, levels[k]) if k < self.codes else _quantile_edges(values)
            self._plain[k] = np.searchsorted(edges, values)
            self._edges.append(edges)

        everyone = np.ones(len(points), bool)
        for k, values in enumerate(tally.figures(everyone, everyone)):
            is_count = k % tally.per_cross == 0
            self._edges.append(_quantile_edges(values) if is_count else _even_edges(values))

    @property
    def counts(self) -> Array:
        """How many each feature has."""
        return np.array([len(edges) + (k >= self.codes) for k, edges in enumerate(self._edges)])

    def without(self, fold: int, fold_of: Array) -> Array:
        """Return a row for each feature, to which the targets of that fold add nothing.

        Nor does a point's own fold count in its means, or the trees would read its target there.
        """
        plain = len(self._plain)
        bins = np.empty((len(self._edges), len(fold_of)), np.uint8)
        bins[:plain] = self._plain
        for own_fold in np.unique(fold_of):
            is_own = fold_of == own_fold
            figures = self._tally.figures(is_own, ~is_own & (fold_of != fold))
            for k, values in enumerate(figures, plain):
                bins[k, is_own] = np.searchsorted(self._edges[k], values)
        return bins

    def undo(self, trees: SymmetricTrees) -> None:
        """Replace the bins that some trees compare with by their thresholds."""
        firsts = np.cumsum([0, *map(len, self._edges)])
        places = firsts[trees.features] + trees.thresholds.astype(int)
        trees.thresholds[:] = np.concatenate(self._edges)[places]


def _plain_features(points: Array, layout: Layout, differences: Differences) -> Iterator[Array]:
    """Yield, one at a time, the features that do not depend on the targets."""
    for column in own_columns(layout):
        yield points[:, column]
    yield from differences(points[:, layout.smooth]).T


def _quantile_edges(values: Array) -> Array:
    """Return at least one threshold. They part all values, or else make bins of like counts."""
    distinct, counts = np.unique(values, return_counts=True)
    below = np.arange(len(distinct) - 1)
    if len(distinct) > _MOST_BINS:
        ranks = np.arange(1, _MOST_BINS) * len(values) / _MOST_BINS
        below = np.unique(np.searchsorted(counts.cumsum(), ranks).clip(max=below[-1]))
    edges = distinct[below] + _BETWEEN * np.diff(distinct)[below]
    return np.asarray(edges if len(edges) else distinct, np.float32)


def _even_edges(values: Array) -> Array:
    """Return thresholds for means. Quantiles would tell apart those that differ only by chance."""
    shares = (np.arange(_MEAN_BINS - 1) + _BETWEEN) / (_MEAN_BINS - 1)
    return np.asarray(values.min() + shares * np.ptp(values), np.float32)
