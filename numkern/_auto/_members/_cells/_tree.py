"""Overlapping cells, whose weights fall continuously to zero.

A binary tree of planes cuts space into cores. A point's distance from a core is the length of the
vector of its overshoots of the planes above that core. A cell holds the points within some reach
of its core, and its weight falls linearly from 1 in the core to 0 at that reach. Only the leaves
overlap, so a point is in a fixed number of cells on average, however deep the tree is.

The node over the leaves ``range(first, end)`` has the plane number ``(first + end) // 2 - 1``.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from typing import NamedTuple, Self

import numpy as np

from ...._blocks import spaced_rows
from ...._state import Record, check_fields, require
from ...._typing import Array

_AXIS_POINTS = 2000  # that tell a node's principal axis,
_AXIS_STEPS = 10  # by this many steps of the power method
_TILT = 1e-3  # of an axis, at random, so that no plane holds many points of a lattice
_CANDIDATES = 3  # times its share of the points, among which a node's cells find their overlap
_LEAST_REACH = 1e-12

#: A symmetric linear map of rows of coordinates, after which neighbours are near.
Stretch = Callable[[Array], Array]


class Visit(NamedTuple):
    """The points that are within a cell's reach, and their distances from its core."""

    cell: int
    points: Array
    distances: Array

    def sorted_by(self, keys: Array) -> Self:
        """Reorder the points, given a key for each of the table's."""
        order = np.argsort(keys[self.points], kind="stable")
        return self._replace(points=self.points[order], distances=self.distances[order])


@dataclass(frozen=True)
class CellTree:
    """A point is on the first side of a plane if normal·point < offset."""

    normals: Array
    offsets: Array
    reaches: Array

    @classmethod
    def grow(
        cls, X: Array, stretch: Stretch, cells: int, share: float, rng: np.random.RandomState
    ) -> Self:
        """Return equal cells that each hold that `share` of the points, judging by a sample X.

        Planes cut across the principal axis of the stretched points.
        """
        tree = cls(np.zeros((cells - 1, X.shape[1])), np.zeros(cells - 1), np.zeros(cells))
        growth = _Growth(tree, X, stretch, share, rng)
        growth.split(0, cells, np.arange(len(X)), np.zeros(len(X)), np.inf)
        return tree

    def __len__(self) -> int:
        return len(self.reaches)

    def visits(self, X: Array) -> Iterator[Visit]:
        """Yield the cells that reach any of the points. Each point is in the core of one."""
        return self._descend(X, 0, len(self), np.arange(len(X)), np.zeros(len(X)))

    def _descend(
        self, X: Array, first: int, end: int, near: Array, squares: Array
    ) -> Iterator[Visit]:
        within = np.sqrt(squares) < self.reaches[first:end].max()
        near = near[within]
        squares = squares[within]
        if not len(near):
            return
        if end - first == 1:
            yield Visit(first, near, np.sqrt(squares))
            return
        middle = (first + end) // 2
        heights = _heights(X[near], self.normals[middle - 1]) - self.offsets[middle - 1]
        yield from self._descend(X, first, middle, near, squares + np.maximum(heights, 0) ** 2)
        yield from self._descend(X, middle, end, near, squares + np.minimum(heights, 0) ** 2)

    def weights(self, visit: Visit) -> Array:
        """Return a cell's weights for its visitors. A point's weights do not sum to 1."""
        return np.asarray(1 - visit.distances / self.reaches[visit.cell])

    def trimmed(self, visits: list[Visit], size: int) -> tuple[Self, list[Visit]]:
        """Shorten the reach of each cell that has over `size` visitors, and drop those beyond."""
        reaches = self.reaches.copy()
        kept = []
        for cell, points, distances in visits:
            order = np.argsort(distances, kind="stable")
            if len(order) > size:
                reaches[cell] = max(distances[order[size]], _LEAST_REACH)
            nearest = np.sort(order[:size])
            nearest = nearest[distances[nearest] < reaches[cell]]
            kept.append(Visit(cell, points[nearest], distances[nearest]))
        return replace(self, reaches=reaches), kept

    def state(self) -> Record:
        """Return the fields to save."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def restore(cls, saved: Record, coordinates: int, cells: int) -> Self:
        """Undo `state`, for that many cells, and points of that many coordinates."""
        declared = {
            "normals": "real planes coordinates",
            "offsets": "real planes",
            "reaches": "real cells",
        }
        sizes = {"cells": cells, "planes": cells - 1, "coordinates": coordinates}
        check_fields(saved, declared, sizes)
        require(saved["reaches"].min() > 0, "reaches")
        return cls(**{name: saved[name] for name in declared})


@dataclass(frozen=True)
class _Growth:
    """Fills in a tree's planes and reaches, from a sample X."""

    tree: CellTree
    X: Array
    stretch: Stretch
    share: float
    rng: np.random.RandomState

    def split(self, first: int, end: int, near: Array, squares: Array, reach: float) -> None:
        """Grow a node, given the points `near` it and their squared distances from its core."""
        X = self.X
        tree = self.tree
        is_leaf = end - first == 1
        wanted = int(len(X) * (self.share if is_leaf else _CANDIDATES * (end - first) / len(tree)))
        count = max(wanted, int(np.count_nonzero(squares == 0)), 1)  # never less than the core
        order = np.argsort(squares, kind="stable")
        if count < len(order):
            reach = min(reach, np.sqrt(squares[order[count]]))
            near = near[order[:count]]
            squares = squares[order[:count]]
        if is_leaf:
            tree.reaches[first] = max(min(reach, 2 * np.sqrt(squares.max())), _LEAST_REACH)
            return
        middle = (first + end) // 2
        is_core = squares == squares.min()
        core = near[is_core]
        spaced = X[core[spaced_rows(len(core), _AXIS_POINTS)]]
        normal = self.stretch(_principal_axis(self.stretch(spaced), self.rng))
        heights = _heights(X[near], normal)
        offset = _cut(heights[is_core], (middle - first) / (end - first))
        tree.normals[middle - 1] = normal
        tree.offsets[middle - 1] = offset
        self.split(first, middle, near, squares + np.maximum(heights - offset, 0) ** 2, reach)
        self.split(middle, end, near, squares + np.minimum(heights - offset, 0) ** 2, reach)


def _heights(X: Array, normal: Array) -> Array:
    """Unlike BLAS, this rounds a row in the same way in any batch, and copies nothing."""
    return np.asarray(np.einsum("ij,j->i", X, normal))


def _principal_axis(X: Array, rng: np.random.RandomState) -> Array:
    X = X - X.mean(axis=0)
    tilt = rng.standard_normal(X.shape[1]) / np.sqrt(X.shape[1])
    axis = tilt
    for _ in range(_AXIS_STEPS):
        axis = X.T @ (X @ axis)
        axis /= np.linalg.norm(axis) or 1
    return np.asarray(axis + _TILT * tilt)


def _cut(heights: Array, share: float) -> float:
    """Return a height halfway between two points, with about that share of them below it."""
    ordered = np.sort(heights)
    above = min(max(round(share * len(ordered)), 1), len(ordered) - 1)
    return float(ordered[above - 1] + ordered[above]) / 2
