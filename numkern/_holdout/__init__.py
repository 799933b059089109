"""Holding rows out, and calibrating on them: for AutoKernel, ``C="auto"`` and the ball alike.

A held-out row must be as new to the model as a future row will be. So rows are held out in units:
equal rows together, and larger groups where there are any.

- `Observations` merges equal rows, and says what their weights mean.
- `check_groups` takes the groups that a user names, and `Twins` finds some that nobody did.
- `split_units` gives the rows that train and the rows that are held out.
- `HeldOutClasses` and `fit_temperature` turn held-out scores into probabilities, and `Residuals`
  and `new_value_quantile` turn held-out errors into bounds.
- `Copies` predicts a new row that repeats a training row.
"""

from ._copies import Copies, Shrinkage
from ._groups import check_groups, units_of
from ._observations import Observations, observation_counts
from ._quantiles import Residuals, new_value_quantile
from ._slopes import HeldOutClasses
from ._splits import Split, split_units
from ._temperature import fit_temperature
from ._twins import Twins

__all__ = [
    "Copies",
    "HeldOutClasses",
    "Observations",
    "Residuals",
    "Shrinkage",
    "Split",
    "Twins",
    "check_groups",
    "fit_temperature",
    "new_value_quantile",
    "observation_counts",
    "split_units",
    "units_of",
]
