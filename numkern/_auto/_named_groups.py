"""What the groups that a user names mean for the table's columns and points."""

from typing import Any, NamedTuple, Self

import numpy as np

from .._blocks import spaced_rows
from .._digests import find_sorted
from .._holdout import check_groups, independent_count, units_of
from .._table import RawColumn, RawTable, Source, digests_of
from .._typing import Array
from ..backends import to_host
from ._reading import MergedTable, block_rows

_MOST_COMPARED = 4096
_LEAST_TREND = 0.5  # correlation of the mean targets of neighbouring labels
# With fewer groups, a column may tell them apart by chance, and a trend over them may not show.
_FEWEST_TELLING = 10


class NamedGroups(NamedTuple):
    """A number for each row's group, the columns that hold the labels, and the `codes` of those.

    A whole number is only a code of its group, unless the targets follow it, as they may a year.
    """

    numbers: Array
    labels: list[int]
    codes: list[int]

    @classmethod
    def read(cls, groups: Any, source: Source, Y: Array, weights: Array) -> Self | None:
        """Check the user's argument, and look for it in the table."""
        groups = None if groups is None else to_host(groups)
        numbers = check_groups(groups, len(Y))
        if numbers is None:
            return None
        if not np.ptp(numbers[weights > 0]):
            raise ValueError("groups has only one label of positive weight; leave it out.")
        rows = spaced_rows(len(Y), _MOST_COMPARED)
        table = source.take(rows)
        given = RawColumn.of("groups", np.asarray(groups)[rows])
        _, first, group = np.unique(numbers[rows], return_index=True, return_inverse=True)
        labels, codes = [], []
        for j in _full_columns(table, group):
            column = table.column(j)
            texts, text = column.texts
            if len(texts) != len(first) or not np.array_equal(text, text[first][group]):
                continue
            are_many = len(first) >= _FEWEST_TELLING
            are_serial = column.is_numeric and _are_serial(column.by_row(column.cells)[first])
            is_same = set(texts) == set(given.texts.distinct)
            if is_same or (are_many and (are_serial or not column.is_numeric)):
                labels.append(j)
            if are_many and are_serial and not _follows(Y[rows], group):
                codes.append(j)
        return cls(numbers, labels, codes)


class GroupedRows(NamedTuple):
    """The table's rows of positive weight, with their points and their named groups."""

    kept: Array
    point: Array
    group: Array

    @classmethod
    def of(cls, table: MergedTable, groups: Array, weights: Array) -> Self:
        """Find each row's point."""
        kept = np.flatnonzero(weights)
        size = block_rows(table.sizes.columns, table.sizes.backend)
        order = np.argsort(table.digests)
        digests = digests_of(table.encoding, table.source, kept, size)
        return cls(kept, order[find_sorted(table.digests[order], digests)[1]], groups[kept])

    def units(self) -> Array:
        """Return the unit in which each point is held out. One that groups share is its own."""
        units = np.empty(self.point.max() + 1, int)
        units[self.point] = units_of(self.point, self.group)
        return units

    def share_copies(self, repeats: Array) -> bool:
        """Return whether groups share most of the points that repeat.

        If they do not, a point's copies come from one group, and say little about another.
        """
        return bool(2 * np.sum(self.units() > self.group.max()) >= repeats.sum())

    def worth(self, Y: Array, predictions: Array) -> float:
        """Return how many independent errors the rows are worth, given the points' predictions.

        Where groups share their points, the points' own errors do not show how few they are.
        """
        errors = Y[self.kept] - predictions[self.point, : Y.shape[1]]
        return independent_count(self.group, errors, np.ones(len(errors)))


def _full_columns(table: RawTable, group: Array) -> list[int]:
    """Return the columns that may hold labels, of which only one can be zero."""
    if not table.is_sparse:
        return list(range(table.shape[1]))
    filled = (table.as_matrix() != 0).sum(axis=0)
    return list(map(int, np.flatnonzero(filled >= len(group) - np.bincount(group).max())))


def _are_serial(numbers: Array) -> bool:
    return bool((numbers == numbers.round()).all() and (np.diff(numbers) > 0).all())


def _follows(Y: Array, group: Array) -> bool:
    means = np.array([np.bincount(group, y) / np.bincount(group) for y in Y.T])
    means -= means.mean(axis=1, keepdims=True)
    means /= np.abs(means).max(axis=1, keepdims=True).clip(np.finfo(float).tiny)
    return bool((means[:, 1:] * means[:, :-1]).sum() > _LEAST_TREND * (means**2).sum())
