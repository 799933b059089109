"""Folds that depend on the distinct rows alone, and not on their order or their weights."""

import numpy as np

from .._typing import Array

#: The fold of a row that is never held out.
NO_FOLD = -1

_FEWEST_ROWS = 10  # that can be held out; fewer say nothing about a choice


def assign_folds(ranks: Array, strata: Array, count: int) -> Array:
    """Return each row's fold, given its rank in sorted order. With too few rows, none has one.

    Rows of equal rank stay together: one that stayed behind with the opposite label would make the
    other look unpredictable. Every stratum keeps a row outside each fold.
    """
    _, first, group = np.unique(ranks, return_index=True, return_inverse=True)
    # The legacy generator's stream is the same in every release of NumPy.
    random = np.random.RandomState(0)
    of_group = np.empty(len(first), int)
    for stratum in np.unique(strata[first]):
        members = np.flatnonzero(strata[first] == stratum)
        # Each run of `count` neighbours is dealt in a new order. In a fixed one, the folds of a
        # factorial design would be the levels of its last column.
        runs = random.random_sample((-(-len(members) // count), count)).argsort(axis=1)
        of_group[members] = runs.ravel()[: len(members)]
    folds = of_group[group]
    for stratum in np.unique(strata):
        if np.ptp(folds[strata == stratum]) == 0:
            folds[strata == stratum] = NO_FOLD
    enough = np.count_nonzero(folds != NO_FOLD) >= _FEWEST_ROWS
    return folds if enough else np.full(len(folds), NO_FOLD)
