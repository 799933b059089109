"""Weighted quantiles."""

import numpy as np

from .._typing import Array

_SHARE_ROUNDING = 1e-9  # so that a level that is met exactly does not depend on a sum's last digit


def weighted_quantile(values: Array, weights: Array, levels: Array | float) -> Array:
    """Return the least values that have at least those shares of the weight at or below them."""
    order = np.argsort(values, kind="stable")
    shares = weights[order].cumsum() / weights.sum()
    places = np.searchsorted(shares, np.asarray(levels) - _SHARE_ROUNDING)
    return np.asarray(values[order[np.minimum(places, len(values) - 1)]])
