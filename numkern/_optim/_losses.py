"""The data terms of support vector machines. They do not depend on the kernel."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._checks import check_choice
from .._typing import Array

_FLAT = np.array([1 - 1e-12, 1 + 1e-12])  # either side of a sum of costs, beyond rounding


@dataclass(frozen=True)
class MarginLoss(ABC):
    """Σ costs[i]·ℓ(slack_i) of a function f, where slack_i = (signs[i]·(targets[i] − f(x_i)))₊.

    Term i asks f to be above or below its target on training row ``rows[i]``. A classifier has a
    term for each row. An ε-insensitive regressor has two, with the targets y − ε and y + ε.
    """

    rows: Array
    signs: Array
    targets: Array
    costs: Array

    @classmethod
    def classifying(cls, rows: Array, signs: Array, costs: Array) -> Self:
        """Return the loss of a classifier, for labels ±1."""
        return cls(rows, signs, signs, costs)

    @classmethod
    def regressing(cls, y: Array, epsilon: float, costs: Array) -> Self:
        """Return the ε-insensitive loss on all rows."""
        signs = np.repeat([1.0, -1.0], len(y))
        rows = np.tile(np.arange(len(y)), 2)
        return cls(rows, signs, y[rows] - epsilon * signs, costs[rows])

    @classmethod
    def joined(cls, losses: Sequence["MarginLoss"]) -> Self:
        """Return the terms of several losses, one after another."""
        parts = ((loss.rows, loss.signs, loss.targets, loss.costs) for loss in losses)
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    @abstractmethod
    def ridge(self) -> Array:
        """What the dual adds to the diagonal of the kernel matrix."""

    @property
    @abstractmethod
    def caps(self) -> Array:
        """The largest value of each dual variable α."""

    @abstractmethod
    def penalties(self, slacks: Array) -> Array:
        """Return ℓ of each slack."""

    @abstractmethod
    def intercept(self, residuals: Array) -> float:
        """Return the constant to add to f that minimises the loss, given targets − f."""

    def value(self, slacks: Array) -> float:
        """Return the loss."""
        return float(self.costs @ self.penalties(slacks))

    def subset(self, kept: Array) -> Self:
        """Return the terms on the training rows that the mask `kept` selects, numbered anew."""
        terms = kept[self.rows]
        rows = (np.cumsum(kept) - 1)[self.rows[terms]]
        return type(self)(rows, self.signs[terms], self.targets[terms], self.costs[terms])

    def by_row(self, u: Array, n: int) -> Array:
        """Return the coefficient of each of n training rows: the sum of u over its terms."""
        return np.bincount(self.rows, u, n)

    def dual_term(self, u: Array) -> float:
        """Return the dual value at u = α∘signs, without its −½‖w‖²."""
        return float(u @ (self.targets - self.ridge * u / 2))


class Hinge(MarginLoss):
    """ℓ(slack) = slack."""

    @cached_property
    def ridge(self) -> Array:
        return np.zeros(len(self.costs))

    @property
    def caps(self) -> Array:
        return self.costs

    def penalties(self, slacks: Array) -> Array:
        return slacks

    def intercept(self, residuals: Array) -> float:
        """Take the middle of a flat stretch, like LIBSVM."""
        if self.costs.min() == self.costs.max():  # a plain quantile needs no sort
            positives = np.count_nonzero(self.signs > 0)
            parted = np.partition(residuals, positives)
            return float(parted[:positives].max() + parted[positives]) / 2
        order = np.argsort(residuals)
        # The slope starts at −Σ₊C and rises by C_i at each residual.
        risen = np.cumsum(self.costs[order])
        ends = np.searchsorted(risen, self.costs[self.signs > 0].sum() * _FLAT)
        return float(residuals[order[np.minimum(ends, len(order) - 1)]].mean())


class SquaredHinge(MarginLoss):
    """ℓ(slack) = slack²."""

    @cached_property
    def ridge(self) -> Array:
        return 0.5 / self.costs

    @cached_property
    def caps(self) -> Array:
        return np.full(len(self.costs), np.inf)

    def penalties(self, slacks: Array) -> Array:
        return slacks**2

    def intercept(self, residuals: Array) -> float:
        """Find the zero of the slope, which is linear between the residuals."""
        order = np.argsort(residuals)
        knots = residuals[order]
        signed = (self.signs * self.costs)[order]
        positive = signed > 0
        # Passing a residual switches a positive term off, or a negative term on.
        mass = signed[positive].sum() - np.cumsum(signed)
        moment = signed[positive] @ knots[positive] - np.cumsum(signed * knots)
        return float(np.interp(0.0, np.maximum.accumulate(mass * knots - moment), knots))


_NAMED: dict[str, type[MarginLoss]] = {"hinge": Hinge, "squared_hinge": SquaredHinge}


def margin_loss(name: Any) -> type[MarginLoss]:
    """Return the class that the parameter `loss` stands for."""
    check_choice("loss", name, _NAMED)
    return _NAMED[name]
