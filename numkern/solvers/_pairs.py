"""Choosing pairs of rows from class labels."""

import numpy as np

from .._blocks import blocks
from .._typing import Array
from ..backends import Backend

# Neighbours are sought within groups of this many rows, which keeps the search linear.
_GROUP = 8192


def random_pairs(labels: Array, each: int, random: np.random.RandomState) -> Array:
    """Pair every row with `each` rows of its own class, and as many of other classes."""
    n, counts = len(labels), np.bincount(labels)
    order, starts = np.argsort(labels, kind="stable"), np.cumsum(counts) - counts
    place = np.repeat(np.arange(n), each)
    start, count = starts[labels[order[place]]], counts[labels[order[place]]]
    same = start + (place - start + random.randint(1, np.maximum(count, 2))) % count
    other = (start + random.randint(count, n)) % n
    pairs = np.column_stack([np.tile(place, 2), np.concatenate([same, other])])
    return order[pairs[pairs[:, 0] != pairs[:, 1]]]


def neighbour_pairs(embedding: Array, labels: Array, each: int, backend: Backend) -> Array:
    """Pair every row with its `each` nearest rows of its own class, and of other classes.

    The rows must be in random order, as they are searched in groups.
    """
    pairs = []
    for group in blocks(len(labels), _GROUP):
        found = _nearest(embedding[group], labels[group], each, backend).reshape(-1, 2 * each)
        rows, places = np.nonzero(found >= 0)
        pairs.append(group.start + np.column_stack([rows, found[rows, places]]))
    return np.concatenate(pairs)


def _nearest(E: Array, labels: Array, k: int, backend: Backend) -> Array:
    E = E - E.mean(axis=0)
    norms, columns = np.einsum("ij,ij->i", E, E), np.ascontiguousarray(E.T)
    found = backend.map(
        lambda part: backend.nearest(E[part] @ columns, norms, part.start, labels, k),
        blocks(len(E), 128),
    )
    return np.concatenate(list(found))
