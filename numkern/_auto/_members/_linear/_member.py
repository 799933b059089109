"""Weighing the models of a path, by folds in which it is fitted from the start."""

from abc import abstractmethod
from dataclasses import replace
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.special import softmax

from ...._blocks import blocks
from ...._gp import Layout, TrainingSet
from ...._holdout import Split, split_units
from ...._memory import FLOAT
from ...._typing import Array
from ...._weights import tempered
from ..._wide import is_wide
from .._member import Fitted, Job, Member
from ._function import LinearFunction
from ._paths import LASSO_MODELS, RIDGE_MODELS, lasso_path, ridge_path

# Few points can spare only a few, or the right columns are no longer found.
_FEW_POINTS = 500
_FOLDS_OF_FEW = 10
_FOLDS_OF_MANY = 4
# A model's weight is its held-out error to the power of minus this, times the points. That is half
# of the likelihood's, as the folds' errors are not independent.
_SHARPNESS = 0.25
_LEAST_ERROR = 1e-12
_COPIES = 4  # of each model's coefficients and held-out predictions


class _Path(NamedTuple):
    """Some linear models, such as one for each penalty."""

    intercepts: Array  # (models, targets)
    coefficients: Array  # (models, numbers, targets)

    def values(self, X: Array) -> Array:
        return np.asarray(self.intercepts[:, None] + X @ self.coefficients)

    def averaged(self, weights: Array, layout: Layout) -> LinearFunction:
        intercept = (weights * self.intercepts).sum(axis=0)
        coefficients = np.einsum("mt,mjt->jt", weights, self.coefficients)
        return LinearFunction(layout, intercept, coefficients)


class _Linear(Member):
    """Each target gets a weighted mean of a path's models, which is steadier than the best one.

    It is fitted to the sample, on the host.
    """

    models: ClassVar[int]

    @abstractmethod
    def solve(self, X: Array, Y: Array) -> Array:
        """Return the coefficients of each model."""

    def suits(self, job: Job) -> bool:
        return is_wide(job.data) and bool(_folds(job.data.units[0]))

    def learn(self, job: Job, needed: None) -> None:
        """Nothing is learned that `condition` does not learn again in each fold."""

    def condition(self, job: Job, learned: None) -> Fitted:
        data = job.data
        X = data.layout.straight(data.points[job.sample])
        at_once = max(job.plan.task_bytes // (_COPIES * FLOAT * self.models * sum(X.shape)), 1)
        parts = (replace(data, Y=data.Y[:, part]) for part in blocks(data.Y.shape[1], at_once))
        functions, held_out = zip(*(self._fit(job, part, X) for part in parts), strict=True)
        return Fitted(LinearFunction.joined(functions), np.concatenate(held_out, axis=2))

    def _fit(self, job: Job, data: TrainingSet, X: Array) -> tuple[LinearFunction, Array]:
        """Fit the targets of `data`, given the sample's numbers."""
        Y = data.Y[job.sample]
        mass = tempered(data.mass[job.sample])

        def path_without(absent: Array) -> _Path:
            return self._path(X[~absent], Y[~absent], mass[~absent])

        # Each fold's points, and which of the sample's they are.
        folds = [_folds_of_sample(units, job.sample) for units in data.units]
        by_model = np.zeros((len(folds), self.models, *Y.shape), np.float32)
        for way, own in enumerate(folds):
            for _, is_held in own:
                by_model[way][:, is_held] = path_without(is_held).values(X[is_held])
        squares = (by_model[0] - Y) ** 2
        weights = _weights(squares, mass)
        function = path_without(np.zeros(len(X), bool)).averaged(weights, data.layout)

        held_out = np.zeros((len(folds), *data.Y.shape))
        if len(X) < len(data):
            held_out[:] = function.values(data.points, data.points, job.backend)
            # The other points have taken no part, but their groups have.
            for way, own in enumerate(folds[:-1]):
                for held, is_held in own:
                    without = path_without(is_held).averaged(weights, data.layout)
                    held_out[way, held] = without.values(X, data.points[held], job.backend)
        for way, own in enumerate(folds):
            for _, is_held in own:
                # A fold has no say in its own weights, or the luckiest model would flatter it.
                fair = _weights(squares, mass * ~is_held)
                values = np.einsum("mt,mit->it", fair, by_model[way][:, is_held])
                held_out[way, job.sample[is_held]] = values
        return function, held_out

    def _path(self, X: Array, Y: Array, mass: Array) -> _Path:
        shares = mass / mass.sum()
        roots = np.sqrt(shares)[:, None]
        center = shares @ X
        mean = shares @ Y
        scaled = np.subtract(X, center, order="F")
        scaled *= roots
        coefficients = self.solve(scaled, roots * (Y - mean))
        return _Path(mean - center @ coefficients, coefficients)


class Ridge(_Linear):
    """For a truth that is spread over many columns."""

    models = RIDGE_MODELS

    def solve(self, X: Array, Y: Array) -> Array:
        return ridge_path(X, Y)


class Lasso(_Linear):
    """For a truth that lies in a few columns."""

    models = LASSO_MODELS

    def solve(self, X: Array, Y: Array) -> Array:
        return lasso_path(X, Y)


def _folds(units: Array) -> list[Split]:
    return split_units(units, _FOLDS_OF_FEW if len(units) <= _FEW_POINTS else _FOLDS_OF_MANY)


def _folds_of_sample(units: Array, sample: Array) -> list[tuple[Array, Array]]:
    """Return each fold's positions, and flags for the sample. None holds all of the sample."""
    folds = [(split.held, np.isin(sample, split.held)) for split in _folds(units)]
    return [(held, is_held) for held, is_held in folds if not is_held.all()]


def _weights(squares: Array, mass: Array) -> Array:
    """Return each model's weight for each target, given its squared errors on weighted points."""
    errors = np.einsum("mit,i->mt", squares, mass / mass.sum()) + _LEAST_ERROR
    return np.asarray(softmax(-_SHARPNESS * np.count_nonzero(mass) * np.log(errors), axis=0))
