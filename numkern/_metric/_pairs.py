"""Pairs of rows that are chosen from class labels within groups of bounded size."""

from collections.abc import Sequence

import numpy as np

from .._blocks import blocks
from .._inputs import squared_lengths
from .._parallel import cut_groups, largest_group
from .._typing import Array
from ..backends import Backend

_BUNDLE = 32  # rows of one label that stay together
_QUERIES = 64  # rows whose neighbours one task finds


def group_rows(order: Array, labels: Array, random: np.random.RandomState) -> list[Array]:
    """Cut shuffled rows into groups. Rows of one label go in bundles, so that rare ones meet."""
    if largest_group(len(order)) == len(order):
        return [order]
    order = order[np.argsort(labels[order], kind="stable")]
    own = labels[order]
    counts = np.bincount(own)
    place_in_class = np.arange(len(order)) - (np.cumsum(counts) - counts)[own]
    bundles = -(-counts // _BUNDLE)
    bundle = (np.cumsum(bundles) - bundles)[own] + place_in_class % bundles[own]
    turn = random.permutation(bundles.sum())[bundle]
    return cut_groups(order[np.argsort(turn, kind="stable")])


def random_pairs(labels: Array, each: int, random: np.random.RandomState) -> Array:
    """Pair every row with `each` rows of its own class, and as many of other classes."""
    n = len(labels)
    counts = np.bincount(labels)
    order = np.argsort(labels, kind="stable")
    starts = np.cumsum(counts) - counts
    place = np.repeat(np.arange(n), each)
    start = starts[labels[order[place]]]
    count = counts[labels[order[place]]]
    same = start + (place - start + random.randint(1, np.maximum(count, 2))) % count
    other = (start + random.randint(np.minimum(count, n - 1), n)) % n
    pairs = np.column_stack([np.tile(place, 2), np.concatenate([same, other])])
    return order[pairs[pairs[:, 0] != pairs[:, 1]]]


def neighbour_pairs(
    embedding: Array, labels: Array, groups: Sequence[slice], each: int, backend: Backend
) -> Array:
    """Pair every row with the `each` nearest of its own class, and of others, in its group."""
    xp = backend.xp

    def search(group: slice) -> Array:
        E = embedding[group] - embedding[group].mean(axis=0)
        own = labels[group]
        norms = squared_lengths(E)
        columns = xp.ascontiguousarray(E.T)
        nearest = backend.map(
            lambda part: backend.nearest(E[part] @ columns, norms, part.start, own, each),
            blocks(len(E), backend.tile_rows(len(E), _QUERIES)),
        )
        found = xp.concatenate(list(nearest))
        return xp.where(found >= 0, found + group.start, -1)

    found = xp.concatenate([search(group) for group in groups]).reshape(-1, 2 * each)
    rows, places = xp.nonzero(found >= 0)
    return xp.column_stack([rows.astype(found.dtype), found[rows, places]])
