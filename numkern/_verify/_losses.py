"""The data terms: their value at a model, and their dual's at a point that is exactly feasible."""

from abc import ABC, abstractmethod

import numpy as np

from .._estimator import Claim, ClassData, RealData
from .._typing import Array
from ._intervals import Interval

_INTEGER_BITS = 62  # that a sum in int64 may have
_MANTISSA_BITS = 52


class Loss(ABC):
    """Arrays have a row for each training row, and a column for each of its machines."""

    labels: Array
    machines: Array  # the machines' numbers
    #: The model's coefficients and intercepts, in some unit that `factor` turns into the loss's.
    coefficients: Array
    factor: Interval

    @abstractmethod
    def slacks(self, rows: Array, products: Interval) -> Interval:
        """Return how far the model misses some rows, given K times its `coefficients` there."""

    @abstractmethod
    def value(self, rows: Array, slacks: Interval) -> Interval:
        """Return the loss on those rows, given slacks that are not negative."""

    @abstractmethod
    def dual_term(self, u: Array) -> Interval:
        """Return the dual value at a feasible point, without its −½uᵀKu."""

    @abstractmethod
    def _boxed(self, u: Array) -> Array:
        """Return the nearest values within the bounds of the dual variables."""

    def feasible(self, u: Array) -> Array:
        """Return a point near u, within its bounds, whose sum in each machine is exactly zero.

        Every change is toward zero, and is made on a grid on which sums are exact.
        """
        u = self._boxed(np.nan_to_num(u))
        bits = min(_MANTISSA_BITS, _INTEGER_BITS - len(u).bit_length())
        exponent = max(np.frexp(np.abs(u).max())[1] - bits, np.finfo(float).minexp)
        counts = np.ldexp(u, -exponent).astype(np.int64).ravel()
        machines = self.machines.ravel()
        excess = np.zeros(machines.max() + 1, np.int64)
        np.add.at(excess, machines, counts)

        # A machine's largest term on the side of its excess gives that up, if it is large enough.
        order = np.lexsort((np.sign(excess)[machines] * counts, machines))
        largest = order[np.bincount(machines).cumsum() - 1]
        is_hopeless = np.abs(counts[largest]) < np.abs(excess)
        counts[largest] -= excess
        counts[is_hopeless[machines]] = 0
        return np.ldexp(counts.reshape(u.shape).astype(np.float64), exponent)


class _Margins(Loss):
    """As in SVC, a pair's first class is the positive one, unless there are only two."""

    def __init__(self, claim: Claim, data: ClassData) -> None:
        self.labels = data.labels
        count = data.labels.max() + 1
        own = data.labels[:, None]
        opponents = np.arange(count - 1) + (np.arange(count - 1) >= own)
        numbers = np.zeros((count, count), int)
        numbers[np.triu_indices(count, 1)] = np.arange(count * (count - 1) // 2)
        self.machines = (numbers + numbers.T)[own, opponents]
        self.coefficients = claim.coefficients.T
        self.factor = Interval.of(1.0)
        self._signs = np.where((own < opponents) == (count > 2), 1.0, -1.0)
        self._intercepts = claim.intercepts
        self._costs = claim.costs[:, None]
        self._squared = data.squared

    def slacks(self, rows: Array, products: Interval) -> Interval:
        return 1 - self._signs[rows] * (products + self._intercepts[self.machines[rows]])

    def value(self, rows: Array, slacks: Interval) -> Interval:
        return (self._costs[rows] * (slacks * slacks if self._squared else slacks)).sum()

    def dual_term(self, u: Array) -> Interval:
        alpha = Interval.of(np.abs(u))
        if self._squared:
            return (alpha - alpha * alpha * Interval.of(4 * self._costs).inverse()).sum()
        return alpha.sum()

    def _boxed(self, u: Array) -> Array:
        return self._signs * np.clip(self._signs * u, 0, None if self._squared else self._costs)


class _Tube(Loss):
    """The ε-insensitive loss. y is first divided by a power of two, which is exact."""

    def __init__(self, claim: Claim, data: RealData) -> None:
        self.labels = np.zeros(len(data.y), int)
        self.machines = self.labels[:, None]
        unit = np.ldexp(0.5, np.frexp(data.scale)[1])
        self.coefficients = claim.coefficients.T / unit
        self.factor = Interval.of(abs(data.scale) / unit).inverse()
        y = Interval.of(data.y[:, None] / unit)
        self._offsets = y - claim.intercepts / unit
        self._standardised = np.sign(data.scale) * self.factor * (y - data.center / unit)
        self._epsilon = data.epsilon
        self._costs = claim.costs[:, None]

    def slacks(self, rows: Array, products: Interval) -> Interval:
        errors = self.factor * (self._offsets[rows] - products)
        return Interval.stack([errors, -errors]).max(axis=0) - self._epsilon

    def value(self, rows: Array, slacks: Interval) -> Interval:
        return (self._costs[rows] * slacks).sum()

    def dual_term(self, u: Array) -> Interval:
        return (u * self._standardised - self._epsilon * Interval.of(np.abs(u))).sum()

    def _boxed(self, u: Array) -> Array:
        return np.asarray(np.clip(u, -self._costs, self._costs))


def read_loss(claim: Claim) -> Loss:
    """Return a claim's loss."""
    data = claim.data
    loss = _Margins(claim, data) if isinstance(data, ClassData) else _Tube(claim, data)
    shapes = loss.coefficients.shape, np.shape(claim.intercepts), len(claim.witness.duals)
    if shapes != (loss.machines.shape, (loss.machines.max() + 1,), loss.machines.shape[1]):
        raise ValueError("The model's dual_coef_ or intercept_ has the wrong shape.")
    return loss


def on_simplex(beta: Array) -> Array:
    """Return non-negative values near β whose sum is exactly 1."""
    beta = np.clip(np.nan_to_num(beta), 0, 1)
    counts = np.ldexp(beta / (beta.sum() or 1), _MANTISSA_BITS).astype(np.int64)
    counts[counts.argmax()] += 2**_MANTISSA_BITS - counts.sum()
    return np.ldexp(counts.astype(np.float64), -_MANTISSA_BITS)
