"""Holding rows out, and calibrating on them: for AutoKernel, ``C="auto"`` and the ball alike.

A held-out row must be as new to the model as a future row will be. So rows are held out in units:
equal rows together, and larger groups where there are any.

- `Observations` merges equal rows, and says what their weights mean.
- `check_groups` takes the groups that a user names. `find_twins` and `find_subjects` find some that
  nobody did, and a `GroupKey` tells whether a new row belongs to a known one.
- `split_units` and `split_later` give the rows that train and the rows that are held out.
- `HeldOutClasses` and `fit_temperature` turn held-out scores into probabilities, and `Residuals`
  and `new_value_quantile` turn held-out errors into bounds.
- `Copies` predicts a new row that repeats a training row.
"""

from ._copies import Copies, Shrinkage
from ._groups import check_groups, independent_count, units_of
from ._key import GroupKey
from ._observations import Observations, observation_counts
from ._quantiles import LEVELS, Residuals, new_value_quantile, pinball_losses
from ._recurring import split_recurring, will_recur
from ._slopes import HeldOutClasses
from ._splits import Split, split_later, split_units
from ._subjects import find_subjects, possible_traits
from ._temperature import fit_temperature
from ._twins import find_twins

__all__ = [
    "LEVELS",
    "Copies",
    "GroupKey",
    "HeldOutClasses",
    "Observations",
    "Residuals",
    "Shrinkage",
    "Split",
    "check_groups",
    "find_subjects",
    "find_twins",
    "fit_temperature",
    "independent_count",
    "new_value_quantile",
    "observation_counts",
    "pinball_losses",
    "possible_traits",
    "split_later",
    "split_recurring",
    "split_units",
    "units_of",
    "will_recur",
]
