"""Arrays of intervals, whose arithmetic rounds outward."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._typing import Array

_UNIT = 2.0**-53
#: More than all that underflow can cost a sum of products.
UNDERFLOW = 2.0**-1000
#: The error that is assumed of NumPy's exp and power, in units in the last place.
LIBRARY_ULPS = 16


def roundings(count: float) -> float:
    """Return a bound on the relative error of that many roundings in a row.

    It is twice Higham's γ, which leaves room for the rounding of the error bounds themselves.
    """
    return 2 * count * _UNIT if count * _UNIT < 2.0**-10 else np.inf


@dataclass(frozen=True)
class Interval:
    """True values that lie between `low` and `high`. A plain operand is exact."""

    low: Array
    high: Array

    __array_ufunc__ = None  # so that an array on the left defers to the methods below

    @staticmethod
    def of(values: Any) -> "Interval":
        """Return an interval as it is, and exact values as one."""
        if isinstance(values, Interval):
            return values
        values = np.asarray(values, np.float64)
        return Interval(values, values)

    @staticmethod
    def around(values: Array | float, errors: Array | float) -> "Interval":
        """Return the values, give or take their errors."""
        return _outward(np.subtract(values, errors), np.add(values, errors))

    @staticmethod
    def stack(parts: list["Interval"]) -> "Interval":
        """Return the intervals along a new first axis."""
        return Interval(np.array([p.low for p in parts]), np.array([p.high for p in parts]))

    def __getitem__(self, index: Any) -> "Interval":
        return Interval(self.low[index], self.high[index])

    def __neg__(self) -> "Interval":
        return Interval(-self.high, -self.low)

    def __add__(self, other: Any) -> "Interval":
        other = Interval.of(other)
        return _outward(self.low + other.low, self.high + other.high)

    def __sub__(self, other: Any) -> "Interval":
        return self + -Interval.of(other)

    def __rsub__(self, other: Any) -> "Interval":
        return -self + other

    def __mul__(self, other: Any) -> "Interval":
        other = Interval.of(other)
        ends = [a * b for a in (self.low, self.high) for b in (other.low, other.high)]
        return _outward(np.minimum.reduce(ends), np.maximum.reduce(ends))

    __radd__ = __add__
    __rmul__ = __mul__

    def inverse(self) -> "Interval":
        """Return 1 over positive values."""
        return _outward(1 / self.high, 1 / self.low)

    def positive_part(self) -> "Interval":
        """Return the larger of each value and 0."""
        return Interval(np.maximum(self.low, 0), np.maximum(self.high, 0))

    def sum(self, axis: int | tuple[int, ...] | None = None) -> "Interval":
        """Add up. In any order, that errs by at most γ of the terms' summed magnitudes."""
        low = self.low.sum(axis)
        high = self.high.sum(axis)
        share = roundings(self.low.size / max(low.size, 1))
        below = share * np.abs(self.low).sum(axis)
        above = share * np.abs(self.high).sum(axis)
        return _outward(low - below, high + above)

    def max(self, axis: int | None = None) -> "Interval":
        """Return the largest value."""
        return Interval(self.low.max(axis), self.high.max(axis))


def _outward(low: Array, high: Array) -> Interval:
    """Widen the results of one correctly rounded operation. Subnormals would be slow."""
    share = roundings(2)
    return Interval(
        low - (share * np.abs(low) + UNDERFLOW), high + (share * np.abs(high) + UNDERFLOW)
    )
