"""Finding points that are copies but for a few columns, or for the digits that a file kept.

One record that three sources list is an example. Held out alone, such a point would be predicted
by its twins, and the model would seem perfect. Twins are next to each other when the points are
sorted by the columns in which they agree, and they agree in more than chance can explain.
"""

from collections.abc import Iterator

import numpy as np

from .._blocks import spaced_rows
from .._digests import row_digests
from .._typing import Array
from ._key import FINEST_STEP, GroupKey, on_grid

_STEPS = (FINEST_STEP, 2.0**-8, 2.0**-5)
_MOST_POINTS = 4096  # in which twins are sought,
_MOST_COLUMNS = 64  # by this many columns
# The columns are sorted from the most varied on, which may be a row number, or that and the four of
# a time. So the order is also turned past those, and past half of all.
_TURNS = (0, 1, 5)
_PATTERNS = 3  # of agreement, the commonest, that are tried

# Twins agree in this share of the columns,
_FEWEST_COLUMNS = 1 / 3
# and this many times as often as independent columns would.
_SURPRISE = 50
# Unlike mere neighbours, they stand apart: a grid this much coarser finds at most twice the pairs.
_COARSER = 8
# They are at least this many, and this share of the points,
_FEWEST_TWINS = 16
_FEWEST_TWINS_SHARE = 0.2
# in groups of about this size at most,
_LARGEST_GROUP = 50
# within which lies at most this share of the targets' variance.
_MOST_VARIANCE = 0.35
_CLEARLY_MORE = 1.1  # twins that a looser key must find, to be worth its accidents


def find_twins(points: Array, columns: Array, Y: Array) -> GroupKey | None:
    """Return what makes twins of points with targets Y, if any are; only `columns` are read."""
    spaced = points[spaced_rows(len(points), _MOST_POINTS)]
    distinct = np.array([len(np.unique(spaced[:, j])) for j in columns])
    columns = columns[np.argsort(-distinct, kind="stable")[:_MOST_COLUMNS]]
    best = None
    most = _FEWEST_TWINS_SHARE / _CLEARLY_MORE
    for turn in sorted({turn % len(columns) for turn in (*_TURNS, len(columns) // 2)}):
        order = np.roll(columns, -turn)
        slab = _slab(points, order)
        for step in _STEPS:
            grid = on_grid(points[np.ix_(slab, order)], step)
            for agrees in _patterns(grid):
                share = _share_of_twins(grid[:, agrees], Y[slab])
                if share > _CLEARLY_MORE * most:
                    best = np.sort(order[agrees]), step
                    most = share
    return None if best is None else GroupKey.of(points, *best)


def _slab(points: Array, order: Array) -> Array:
    """Return points that are near in the leading columns. A random sample would part twins."""
    chosen = np.arange(len(points))
    for j in order:
        if len(chosen) <= 2 * _MOST_POINTS:
            break
        values = points[chosen, j]
        margin = _MOST_POINTS / len(chosen) / 2
        low, high = np.quantile(values, [0.5 - margin, 0.5 + margin])
        chosen = chosen[(low <= values) & (values <= high)]
    return chosen[: 2 * _MOST_POINTS]


def _patterns(grid: Array) -> Iterator[Array]:
    """Yield the sets of columns in which neighbours in sorted order agree most often."""
    ordered = grid[np.lexsort(grid.T[::-1])]
    agrees = ordered[1:] == ordered[:-1]
    agrees = agrees[agrees.mean(axis=1) >= _FEWEST_COLUMNS]
    _, first, counts = np.unique(row_digests(agrees * 1.0), return_index=True, return_counts=True)
    for k in np.argsort(-counts, kind="stable")[:_PATTERNS]:
        if 2 * counts[k] >= _FEWEST_TWINS:
            yield agrees[first[k]]


def _share_of_twins(key: Array, Y: Array) -> float:
    """Return the share of the points that have a twin by this key, or 0 if those are no twins."""
    _, group, sizes = np.unique(row_digests(key), return_inverse=True, return_counts=True)
    size = sizes[group]
    has_twin = size > 1
    if np.count_nonzero(has_twin) < _FEWEST_TWINS or np.median(size[has_twin]) > _LARGEST_GROUP:
        return 0.0
    if _collisions(row_digests(np.round(key / _COARSER))) > 2 * _collisions(group):
        return 0.0
    sums = np.column_stack([np.bincount(group, y) for y in Y.T])
    within = ((Y - sums[group] / size[:, None]) ** 2).sum() / (len(Y) - len(sizes))
    if within >= _MOST_VARIANCE * Y[has_twin].var(axis=0).sum():
        return 0.0
    # Equal numbers as targets are evidence too, and the only one if the key is a single column.
    evidence = [*key.T, row_digests(Y.astype(float))]
    by_chance = np.cumprod([_collisions(values) for values in evidence])[-2:]
    observed = _collisions(group), _collisions(row_digests(np.column_stack([key, Y])))
    return float(has_twin.mean()) if (observed > _SURPRISE * by_chance).any() else 0.0


def _collisions(values: Array) -> float:
    """Return the share of the pairs of values that are equal."""
    counts = np.unique(values, return_counts=True)[1]
    return float(counts @ (counts - 1) / (len(values) * (len(values) - 1)))
