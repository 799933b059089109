"""Working with the weights of rows."""

import numpy as np

from ._typing import Array

_SHARE_ROUNDING = 1e-9  # so that a level that is met exactly does not depend on a sum's last digit
_HEAVIEST_SHARE = 0.05  # of as many rows of median weight


def weighted_quantile(values: Array, weights: Array, levels: Array | float) -> Array:
    """Return the least values that have at least those shares of the weight at or below them."""
    order = np.argsort(values, kind="stable")
    shares = weights[order].cumsum() / weights.sum()
    places = np.searchsorted(shares, np.asarray(levels) - _SHARE_ROUNDING)
    return np.asarray(values[order[np.minimum(places, len(values) - 1)]])


def tempered(weights: Array) -> Array:
    """Cap the weights, so that no single row decides a scale, a kernel or a blend."""
    return weights.clip(max=np.median(weights) * (1 + _HEAVIEST_SHARE * len(weights)))


def evenly_drawn(weights: Array, count: int) -> Array:
    """Return so many positions, each about as often as its weight calls for."""
    return np.searchsorted(weights.cumsum(), (np.arange(count) + 0.5) * weights.sum() / count)
