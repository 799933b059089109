"""What the groups that a user names mean for the table's columns and points."""

import numpy as np

from .._blocks import spaced_rows
from .._digests import find_sorted
from .._holdout import units_of
from .._table import Source, digests_of
from .._typing import Array
from ._reading import MergedTable, block_rows

_MOST_COMPARED = 4096
_LEAST_TREND = 0.5  # correlation of the mean targets of neighbouring labels


def label_columns(source: Source, groups: Array, Y: Array) -> tuple[list[int], list[int]]:
    """Return the columns that hold the groups' labels, and those of them that are mere numbers.

    A whole number only names its group, unless the targets follow it, as they may follow a year.
    """
    rows = spaced_rows(len(groups), _MOST_COMPARED)
    table = source.take(rows)
    _, first, group = np.unique(groups[rows], return_index=True, return_inverse=True)
    labels, codes = [], []
    candidates = np.arange(table.shape[1])
    if table.is_sparse:  # only one group's label can be zero
        filled = (table.as_matrix() != 0).sum(axis=0)
        candidates = np.flatnonzero(filled >= len(rows) - np.bincount(group).max())
    for j in candidates.tolist():
        column = table.column(j)
        texts, text = column.texts
        if len(texts) != len(first) or not np.array_equal(text, text[first][group]):
            continue
        labels.append(j)
        numbers = column.by_row(column.cells)[first] if column.is_numeric else np.full(1, np.nan)
        are_labels = (numbers == numbers.round()).all() and (np.diff(numbers) > 0).all()
        if are_labels and not _follows(Y[rows], group):
            codes.append(j)
    return labels, codes


def _follows(Y: Array, group: Array) -> bool:
    means = np.array([np.bincount(group, y) / np.bincount(group) for y in Y.T])
    means -= means.mean(axis=1, keepdims=True)
    means /= np.abs(means).max(axis=1, keepdims=True).clip(np.finfo(float).tiny)
    return bool((means[:, 1:] * means[:, :-1]).sum() > _LEAST_TREND * (means**2).sum())


def point_groups(table: MergedTable, groups: Array, weights: Array) -> tuple[Array, bool]:
    """Return the unit in which each point is held out, and whether groups share most copies.

    If they do not, a point's copies come from one group, and say little about another.
    """
    kept = np.flatnonzero(weights)
    size = block_rows(table.sizes.columns, table.sizes.backend)
    order = np.argsort(table.digests)
    digests = digests_of(table.encoding, table.source, kept, size)
    point = order[find_sorted(table.digests[order], digests)[1]]
    units = np.empty(len(order), int)
    units[point] = units_of(point, groups[kept])
    repeats = table.rows.totals(table.rows.count) > 1
    is_shared = units > groups[kept].max()
    return units, bool(2 * is_shared.sum() >= repeats.sum())
