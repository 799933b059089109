"""Splits that depend on the distinct rows alone, and not on their order or their weights."""

from typing import NamedTuple

import numpy as np

from .._typing import Array

_FEWEST_ROWS = 10  # that can be held out; fewer say nothing about a choice
_LATER_SHARE = 0.2
_FEWEST_TIMES = 8  # fewer are no series


class Split(NamedTuple):
    """The positions of the rows that train, and of those that are held out. Some may be neither."""

    train: Array
    held: Array


def split_units(units: Array, count: int, strata: Array | None = None) -> list[Split]:
    """Return up to `count` folds, or none if the rows are too few.

    Rows of one unit stay together, and `units` numbers those in an order of their own, such as that
    of their values. Every stratum keeps a row in each training part.
    """
    strata = np.zeros(len(units), int) if strata is None else strata
    _, first, unit = np.unique(units, return_index=True, return_inverse=True)
    # The legacy generator's stream is the same in every release of NumPy.
    random = np.random.RandomState(0)
    of_unit = np.empty(len(first), int)
    for stratum in np.unique(strata[first]):
        members = np.flatnonzero(strata[first] == stratum)
        # Each run of `count` neighbours is dealt in a new order. In a fixed one, the folds of a
        # factorial design would be the levels of its last column.
        runs = random.random_sample((-(-len(members) // count), count)).argsort(axis=1)
        of_unit[members] = runs.ravel()[: len(members)]
    folds = of_unit[unit]
    may_leave = np.ones(len(units), bool)
    for stratum in np.unique(strata):
        may_leave[strata == stratum] = np.ptp(folds[strata == stratum]) > 0
    if np.count_nonzero(may_leave) < _FEWEST_ROWS:
        return []
    held = (may_leave & (folds == fold) for fold in np.unique(folds[may_leave]))
    return [Split(np.flatnonzero(~flags), np.flatnonzero(flags)) for flags in held]


def split_later(times: Array) -> Split | None:
    """Hold out the latest rows, or return None if they or the times are too few."""
    is_later = times > np.quantile(times, 1 - _LATER_SHARE, method="lower")
    if np.count_nonzero(is_later) < _FEWEST_ROWS or len(np.unique(times)) < _FEWEST_TIMES:
        return None
    return Split(np.flatnonzero(~is_later), np.flatnonzero(is_later))
