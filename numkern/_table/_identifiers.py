"""Whole numbers that may name things, such as shops or postcodes, and may as well measure them."""

import numpy as np

from .._typing import Array

# Such numbers are long, there are many, they are scattered over their range, and yet they repeat.
_LEAST_TYPICAL = 1000
_FEWEST_DISTINCT = 20
_LEAST_GAP = 5
_REPEATING_SHARE = 0.5


def may_be_codes(values: Array) -> bool:
    """Return whether the parsed numbers of some distinct rows look like codes."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) < _FEWEST_DISTINCT or (distinct != distinct.round()).any():
        return False
    # Prices in steps of 500 are neither long nor scattered.
    step = np.gcd.reduce(np.diff(distinct).clip(max=2.0**62).astype(np.int64))
    low, typical, high = np.quantile(distinct, [0.05, 0.5, 0.95]) / step
    others = np.delete(counts, counts.argmax())  # the commonest may be a zero or a cap
    repeat = others[others > 1].sum() >= _REPEATING_SHARE * others.sum()
    return bool(repeat and typical >= _LEAST_TYPICAL and high - low >= _LEAST_GAP * len(distinct))
