"""What a machine is asked to predict: classes or numbers, with their losses."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from .._estimator import ClassData, RealData
from .._holdout import fit_temperature
from .._optim import Hinge, MarginLoss, SVMSolution
from .._typing import Array
from ..backends import to_device_of, to_host
from ._one_vs_one import pack, pair_losses, pair_margins


class Expansion(NamedTuple):
    """Fitted functions, as coefficients on some `support` rows in the layout of LIBSVM."""

    support: Array
    dual_coef: Array
    intercept: Array
    n_support: Array

    def margins(self, K: Array) -> Array:
        """Return a classifier's `pair_margins`, given the kernel against the support."""
        coefficients = to_device_of(self.dual_coef, K)
        return pair_margins(K, coefficients, self.intercept, self.n_support)


@dataclass(frozen=True)
class Targets(ABC):
    """A value for each distinct row, and the factor on its cost, C_i / C."""

    values: Array
    weights: Array

    def subset(self, index: Array) -> Self:
        return replace(self, values=self.values[index], weights=self.weights[index])

    def expansion(
        self, losses: Sequence[MarginLoss], svms: Sequence[SVMSolution], positions: Array
    ) -> Expansion:
        """Return the solved `losses`. The support is sorted by stratum and then by `positions`."""
        coefficients = self.coefficients(losses, np.concatenate([svm.u for svm in svms]))
        support = np.flatnonzero(coefficients.any(axis=0))
        if not len(support):  # a constant keeps one row, so that no array is empty
            support = np.zeros(1, int)
        support = support[np.lexsort((positions[support], self.strata[support]))]
        return Expansion(
            support,
            coefficients[:, support],
            np.array([svm.intercept for svm in svms]),
            np.bincount(self.strata[support], minlength=self.strata.max() + 1),
        )

    @property
    @abstractmethod
    def strata(self) -> Array:
        """Groups 0, 1, ... of rows, each of which a fit must see."""

    @abstractmethod
    def losses(self, C: float) -> Sequence[MarginLoss]:
        """Return the loss of each machine."""

    @abstractmethod
    def as_columns(self) -> Array:
        """Return the targets as numbers, with a row for each."""

    @abstractmethod
    def outputs(self, K: Array, expansion: Expansion) -> Array:
        """Return the machines' values for the rows of K. They are affine in K."""

    @abstractmethod
    def errors(self, outputs: Array) -> Array:
        """Return what `mean_loss` takes. It is affine in the `outputs`."""

    @abstractmethod
    def mean_loss(self, errors: Array) -> float:
        """Return a smooth weighted loss, by which held-out rows compare models."""

    @abstractmethod
    def coefficients(self, losses: Sequence[MarginLoss], u: Array) -> Array:
        """Return `Expansion.dual_coef` for all rows, given u for the terms of all `losses`."""

    @abstractmethod
    def claimed(self, y: Array) -> ClassData | RealData:
        """Describe the loss to a verifier, given y itself on these rows."""


@dataclass(frozen=True)
class ClassTargets(Targets):
    """Classes 0, 1, ..., told apart one against one."""

    loss: type[MarginLoss]
    reweighted: bool  # whether class weights tell the classes apart

    @property
    def strata(self) -> Array:
        return self.values

    def losses(self, C: float) -> Sequence[MarginLoss]:
        return pair_losses(self.loss, self.values, C * self.weights)

    def as_columns(self) -> Array:
        return np.asarray(self.values[:, None] == np.unique(self.values), float)

    def outputs(self, K: Array, expansion: Expansion) -> Array:
        return expansion.margins(K)

    def errors(self, outputs: Array) -> Array:
        """Return each class's margin over the row's own. Unlike votes, margins are smooth."""
        return outputs[np.arange(len(outputs)), :, self.values]

    def mean_loss(self, errors: Array) -> float:
        """Return the Brier score once calibrated, as the margins' scale changes no prediction.

        Unlike the log loss it is bounded, so a few mislabelled rows do not decide.
        """
        return fit_temperature(errors, self.weights).brier_score

    def coefficients(self, losses: Sequence[MarginLoss], u: Array) -> Array:
        return pack(self.values, losses, u)

    def claimed(self, y: Array) -> ClassData:
        return ClassData(self.values, self.loss is not Hinge)


@dataclass(frozen=True)
class RealTargets(Targets):
    """Standardised numbers, of which y is `center` plus `scale` times."""

    epsilon: float
    center: float
    scale: float

    @classmethod
    def standardised(cls, y: Array, weights: Array, epsilon: float) -> Self:
        """Return y at a weighted mean of 0 and a deviation of 1, or zeros if it is constant."""
        if y.min() == y.max():
            return cls(np.zeros(len(y)), weights, epsilon, float(y[0]), 1.0)
        # A power of two changes no digit, and keeps the squares from overflow and underflow.
        unit = 2.0 ** (int(np.frexp(np.abs(y).max())[1]) - 1)
        y = y / unit
        mean = np.average(y, weights=weights)
        deviation = np.average((y - mean) ** 2, weights=weights) ** 0.5
        # A fit stops within a tolerance, so y and −y must become the same problem.
        deviation *= np.sign(y - mean)[np.argmax(np.abs(y - mean) > deviation / 2)]
        return cls((y - mean) / deviation, weights, epsilon, unit * mean, unit * deviation)

    @property
    def strata(self) -> Array:
        return np.zeros(len(self.values), int)

    def losses(self, C: float) -> Sequence[MarginLoss]:
        return [Hinge.regressing(self.values, self.epsilon, C * self.weights)]

    def as_columns(self) -> Array:
        return self.values[:, None]

    def outputs(self, K: Array, expansion: Expansion) -> Array:
        values = to_host(K @ to_device_of(expansion.dual_coef[0], K))
        return np.asarray(values + expansion.intercept[0])

    def errors(self, outputs: Array) -> Array:
        return np.asarray(outputs - self.values)

    def mean_loss(self, errors: Array) -> float:
        return float(np.average(errors**2, weights=self.weights))

    def coefficients(self, losses: Sequence[MarginLoss], u: Array) -> Array:
        return losses[0].by_row(u, len(self.values))[None]

    def claimed(self, y: Array) -> RealData:
        return RealData(y.astype(float), float(self.center), float(self.scale), self.epsilon)
