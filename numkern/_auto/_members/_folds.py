"""The folds of a member that has no formula for holding points out."""

import numpy as np

from ..._gp import TrainingSet
from ..._holdout import split_units
from ..._typing import Array


def fold_numbers(data: TrainingSet, count: int) -> Array:
    """Return each point's fold, of 2 to `count`. Groups stay whole, unless there is only one."""
    folds = np.arange(len(data)) % count  # for a part of a table that is too small to be split
    for fold, split in enumerate(split_units(splitting_units(data), count)):
        folds[split.held] = fold
    return folds


def splitting_units(data: TrainingSet) -> Array:
    """Return a number for each point. Equal ones are in one fold."""
    return data.units[0 if np.ptp(data.units[0]) else -1]
