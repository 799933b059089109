"""The one factor that turns held-out scores into probabilities, by a softmax."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from .._typing import Array

# The factor times the typical score. At the low end probabilities are uniform to four digits, yet
# still ordered like the scores.
_LOG_RANGE = (np.log(1e-4), np.log(1e4))
_LOG_ACCURACY = 1e-6


class Temperature(NamedTuple):
    """The t under which softmax(t·scores) has the least log loss, and its Brier score there."""

    factor: float
    brier_score: float


def fit_temperature(leads: Array, weights: Array) -> Temperature:
    """Fit the factor, given by how much each class's score leads that of the row's own class.

    As in Platt's method, the labels are doubted as by one more row. That keeps the factor finite
    where no row is misjudged.
    """
    n, count = leads.shape
    shares = weights / weights.sum()
    size = float(shares @ np.abs(leads).max(axis=1)) or 1.0
    top = leads.max(axis=1)
    below_top = (leads - top[:, None]) / size
    doubted = leads.sum(axis=1) / ((count - 1) * (n + 2))
    linear = float(shares @ (top - doubted)) / size

    def slope(log_factor: float) -> float:
        odds = np.exp(np.exp(log_factor) * below_top)
        return linear + float(shares @ (np.einsum("ij,ij->i", odds, below_top) / odds.sum(axis=1)))

    low, high = _LOG_RANGE
    if slope(low) >= 0:
        factor = np.exp(low)
    elif slope(high) <= 0:
        factor = np.exp(high)
    else:
        factor = np.exp(brentq(slope, low, high, xtol=_LOG_ACCURACY))
    odds = np.exp(factor * below_top)
    totals = odds.sum(axis=1)
    own = np.exp(-factor * top / size) / totals
    squared_errors = np.einsum("ij,ij->i", odds, odds) / totals**2 - 2 * own + 1
    return Temperature(float(factor / size), float(shares @ squared_errors))
