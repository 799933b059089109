"""What the default ball takes from the rows: its width, and scores of held-out rows."""

from collections.abc import Callable

import numpy as np

from .._holdout import Split, new_value_quantile, split_units
from .._operators import Exponential, FixedKernel, GramOperator, InnerProduct, Sample
from .._optim import Ball, ball_caps
from .._typing import Array
from .._warnings import warn
from ..kernels import RBF

# The width is a share of the distance within which most rows have a few neighbours. So the ball
# follows the shape of the data, yet reaches across its gaps. One neighbour could be a near copy.
_NEIGHBOURS = 5
_MOST_ROWS = 0.9
_WIDTH_SHARE = 0.5
# Beyond this many widths from all others a row's score is lost in rounding, which must not happen
# to the rows at the threshold.
_REACH = 4
_BLINDING = 10  # times the usual width, at which the ball passes all but the farthest rows
_NO_VARIATION = 1e-300  # the inverse of a smaller squared width may overflow

_FOLDS = 5  # ten take twice as long, and flag new rows no more accurately


class NeighbourhoodRBF(RBF):
    """A Gaussian kernel as wide as a row's neighbourhood, for a ball that leaves out `nu`."""

    def __init__(self, nu: float, units: Array | None = None) -> None:
        super().__init__()
        self.nu = nu
        self.units = units  # a row of a new group has no neighbours from its own

    def _compile(self, sample: Sample) -> FixedKernel:
        inner = InnerProduct()
        squared_distances, weights = sample.neighbour_distances(inner, _NEIGHBOURS, self.units)
        usual = _WIDTH_SHARE**2 * new_value_quantile(squared_distances, weights, _MOST_ROWS)
        least = new_value_quantile(squared_distances, weights, 1 - self.nu) / _REACH**2
        if 0 < _BLINDING**2 * usual < least:
            warn(
                "Some training rows lie so far from the others that the ball, which may leave out "
                f"only a share nu={self.nu:g}, will miss lesser outliers. Correct or drop those "
                "rows, or raise nu."
            )
        squared_width = max(usual, least) or sample.median_distance(inner)
        gamma = 1 / squared_width if squared_width > _NO_VARIATION else 1.0
        return FixedKernel(inner, Exponential(gamma))


def held_out_affinities(
    ball: Ball,
    solve: Callable[[Array], Ball],
    gram: GramOperator,
    weights: Array,
    units: Array,
    nu: float,
) -> Array:
    """Return each row's inner product with the centre of a ball that was fitted without it.

    The rows are distinct and sorted, and are held out in their `units`. `ball` is that of all, and
    `solve` takes the caps on β.
    """
    n = len(weights)
    rows = np.arange(n)
    splits = split_units(units, _FOLDS) or [Split(np.delete(rows, k), rows[[k]]) for k in rows]
    affinities = np.empty(n)
    for train, held in splits:
        # A cap of zero holds a row out, and lets all folds share the cached kernel.
        caps = np.zeros(n)
        caps[train] = ball_caps(weights[train], nu)
        rest = solve(caps)
        support = np.flatnonzero(rest.beta)
        own = gram.product(support, rest.beta[support])[held]
        # In few dimensions most rows lie very near the boundary, whose level falls with every row
        # that is added. So move those with it, and leave the rows that are far outside.
        nearness = np.minimum(own / _boundary(rest), 1)
        affinities[held] = own * (_boundary(ball) / _boundary(rest)) ** nearness
    # A common row has its own copies for neighbours, and they do not all leave with one of them.
    is_common = weights > _NEIGHBOURS * np.median(weights)
    in_sample = 1 - (ball.dual + ball.squared_distances) / 2
    return np.where(is_common, in_sample, affinities)


def _boundary(ball: Ball) -> float:
    """Return the inner product of the centre with a row on the boundary, for k(x, x) = 1."""
    return 1 - (ball.dual + ball.squared_radius) / 2
