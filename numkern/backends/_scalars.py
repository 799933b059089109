"""The scalar rules and tolerances that the loops of every device share."""

import math

from numba.extending import register_jitable

from .._typing import Array
from ._interface import MATERN_1_2, MATERN_5_2

#: Compiles a function wherever it is called, and leaves it plain Python for the simulator.
portable = register_jitable(error_model="numpy")

#: Stands in for a curvature of zero in the SMO.
FLAT = 1e-14
#: In the lasso, violations below this share of the largest correlation are rounding,
OPTIMAL = 1e-11
#: and below this one they are no failure, if rounding blocks the step.
ACCEPTABLE = 1e-6

#: `Backend.decay` cuts distances here, as subnormal numbers are slow.
FAR = 40.0

_DEPENDENT = 1e-13  # an atom's share of squared length outside the span of the active ones
# A squared distance taken from inner products is noise below this share of the squared lengths.
_CANCELLATION = 16 * 2.0**-52
_SQUARES_TO_SUBNORMAL = 1e-153
_MATERN_REACH = 1e6  # exp(−√this) is zero, and the polynomial beside it is still finite


@portable
def clean_distance(product: float, lengths: float) -> float:
    """Return ``product + lengths``, or 0 if that is only rounding."""
    distance = product + lengths
    return 0.0 if distance < _CANCELLATION * lengths else distance


@portable
def halve_width(value: float) -> float:
    """Return exp(−4x) from exp(−x), with 0 in place of subnormals."""
    square = value * value
    return square * square if square > _SQUARES_TO_SUBNORMAL else 0.0


@portable
def matern_argument(square: float) -> float:
    """Return the t of a Matérn link, given t²."""
    return math.sqrt(_MATERN_REACH if square > _MATERN_REACH else square)


@portable
def matern_polynomial(link: int, t: float) -> float:
    """Return what multiplies exp(−t) in a Matérn link."""
    linear = 0.0 if link == MATERN_1_2 else 1.0
    quadratic = 1 / 3 if link == MATERN_5_2 else 0.0
    return 1 + t * (linear + t * quadratic)


@portable
def tanimoto_ratio(both: int, either: int) -> float:
    """Return the Tanimoto kernel, given how many bits both rows have, and how many either has."""
    return both / either if either > both else 1.0


@portable
def separation(a: float, b: float, squared: bool) -> float:
    """Return one coordinate's part of a squared Euclidean or a Manhattan distance."""
    return (a - b) * (a - b) if squared else abs(a - b)


@portable
def chi2_term(a: float, b: float) -> float:
    """Return one column's part of the χ² distance."""
    total = a + b
    return (a - b) * (a - b) / (total if total > 0 else 1.0)


@portable
def move_pair(u: Array, low: Array, high: Array, i: int, j: int, wanted: float) -> float:
    """Move up to `wanted` from u[j] to u[i], landing exactly on a bound; return how much."""
    rise = high[i] - u[i]
    fall = u[j] - low[j]
    step = min(wanted, rise, fall)
    u[i] = high[i] if step == rise else u[i] + step
    u[j] = low[j] if step == fall else u[j] - step
    return step


@portable
def lasso_steps(atoms: int) -> int:
    """Return the most steps that one row's lasso may take."""
    return 50 * atoms + 100


@portable
def attraction(correlation: float, positive: bool) -> float:
    """Return how much an atom wants to enter a code, which may have to be `positive`."""
    return (correlation + abs(correlation)) / 2 if positive else abs(correlation)


@portable
def entry_step(violation: float, new: float, whole: float, room: bool) -> float:
    """Return the step that lets an atom in, `new` of whose `whole` squared length is new.

    Subnormal rounding can make an atom look new when all are active, and there is no `room`.
    """
    return violation / new if room and new > _DEPENDENT * whole else math.inf
