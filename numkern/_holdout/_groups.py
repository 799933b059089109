"""The groups that a user names, whose rows are held out together."""

from typing import Any

import numpy as np

from .._checks import check_axes
from .._inputs import is_missing
from .._typing import Array
from ..backends import to_host


def check_groups(groups: Any, n: int) -> Array | None:
    """Return a number for the group of each of n rows, in the order of the groups' labels."""
    if groups is None:
        return None
    groups = to_host(groups)
    check_axes("groups", groups, [1], f"one label a row, of shape ({n},)")
    labels = np.asarray(groups, dtype=object if isinstance(groups, list | tuple) else None)
    if len(labels) != n:
        raise ValueError(f"X has {n} rows, but groups has {len(labels)}; give one label a row.")
    missing = (
        np.vectorize(is_missing, [bool])(labels) if labels.dtype == object else labels != labels
    )
    if missing.any():
        raise ValueError(f"groups has a gap at row {missing.argmax()}; give that row a group.")
    distinct, numbers = np.unique(
        labels.astype(str) if labels.dtype == object else labels, return_inverse=True
    )
    if len(distinct) < 2:
        raise ValueError("groups has only one label, so no group can be held out; leave it out.")
    return numbers


def units_of(ranks: Array, groups: Array) -> Array:
    """Return the units in which rows are held out, given ranks that are equal for equal rows.

    Equal rows stay together, as one that stayed behind would give the other away. If several
    groups have such a row, it identifies none of them, and is a unit of its own.
    """
    some_group = np.empty(ranks.max() + 1, int)
    some_group[ranks] = groups
    is_shared = np.bincount(ranks, some_group[ranks] != groups) > 0
    return np.where(is_shared[ranks], groups.max() + 1 + ranks, groups)


def correlation_within(groups: Array, errors: Array) -> float:
    """Return the mean product of two rows' errors in one group, over the mean squared error."""
    sizes = np.bincount(groups)
    squares = float((errors**2).sum())
    if not squares or sizes.max() < 2:
        return 0.0
    products = sum((np.bincount(groups, own) ** 2).sum() for own in errors.T) - squares
    return float(products / (sizes @ (sizes - 1)) / (squares / len(groups)))


def independent_count(groups: Array, errors: Array, weights: Array) -> float:
    """Count a group's rows as one, to the extent that their errors agree (Kish's design effect)."""
    agreement = np.clip(correlation_within(groups, errors), 0, 1)
    by_group = np.bincount(groups, weights)
    squares = agreement * (by_group @ by_group) + (1 - agreement) * (weights @ weights)
    return float(weights.sum() ** 2 / squares)
