"""Choosing the penalty of a linear model, by folds in which it is fitted from the start."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from ...._blocks import spaced_rows
from ...._gp import Layout, TrainingSet
from ...._holdout import Split, split_units
from ...._typing import Array
from ...._weights import tempered
from .._member import Fitted, Job, Member
from ._function import LinearFunction
from ._paths import lasso_path, ridge_path

# A table is wide if it has this many numbers, and also one for every few points, or else very many.
_FEWEST_NUMBERS = 50
_POINTS_PER_NUMBER = 4
_MANY_NUMBERS = 1000
_SPECTRAL_CORRELATION = 0.95  # between most neighbouring columns
_GLANCE = 256  # points

# Few points can spare only a few, or the right columns are no longer found.
_FEW_POINTS = 500
_FOLDS_OF_FEW = 10
_FOLDS_OF_MANY = 4
# A penalty's weight is its held-out error to the power of minus this, times the points. That is
# half of the likelihood's, as the folds' errors are not independent.
_SHARPNESS = 0.25
_LEAST_ERROR = 1e-12


class _Path(NamedTuple):
    """A model for each penalty."""

    intercepts: Array  # (penalties, targets)
    coefficients: Array  # (penalties, numbers, targets)

    def values(self, X: Array) -> Array:
        return np.asarray(self.intercepts[:, None] + X @ self.coefficients)

    def averaged(self, weights: Array, layout: Layout) -> LinearFunction:
        intercept = (weights * self.intercepts).sum(axis=0)
        return LinearFunction(
            layout, intercept, np.einsum("pt,pjt->jt", weights, self.coefficients)
        )


class _Linear(Member):
    """Each target gets a mean over the penalties, which is steadier than the best one.

    It is fitted to the sample, on the host.
    """

    @abstractmethod
    def solve(self, X: Array, Y: Array) -> Array:
        """Return the coefficients under each penalty."""

    def suits(self, job: Job) -> bool:
        data = job.data
        numbers = data.layout.numbers
        if numbers < _FEWEST_NUMBERS or not _folds(data.units[0]):
            return False
        return numbers >= min(len(data) / _POINTS_PER_NUMBER, _MANY_NUMBERS) or _is_spectrum(data)

    def learn(self, job: Job, needed: None) -> None:
        """Nothing is learned that `condition` does not learn again in each fold."""

    def condition(self, job: Job, learned: None) -> Fitted:
        data = job.data
        sample = data.take(job.sample)
        X = data.layout.straight(sample.points)
        folds = [_folds(units) for units in data.units]

        def fit(rows: Array | slice) -> _Path:
            return self._path(X[rows], sample.Y[rows], sample.mass[rows])

        def fit_without(split: Split) -> _Path:
            return fit(np.isin(job.sample, split.train))

        whole = fit(slice(None))
        by_penalty = np.zeros((len(folds), len(whole.intercepts), *sample.Y.shape), np.float32)
        for values, splits in zip(by_penalty, folds, strict=True):
            for split in splits:
                held = np.isin(job.sample, split.held)
                if not held.all():
                    values[:, held] = fit_without(split).values(X[held])
        weights = _weights(by_penalty[0], sample)
        function = whole.averaged(weights, data.layout)

        held_out = np.empty((len(folds), *data.Y.shape))
        if len(sample) < len(data):
            held_out[:] = function.values(data.points, data.points, job.backend)
            # The other points have taken no part, but their groups have.
            for way, splits in enumerate(folds[:-1]):
                for split in splits:
                    own = fit_without(split).averaged(weights, data.layout)
                    held = data.points[split.held]
                    held_out[way, split.held] = own.values(data.points, held, job.backend)
        held_out[:, job.sample] = np.einsum("pt,wpit->wit", weights, by_penalty)
        return Fitted(function, held_out)

    def _path(self, X: Array, Y: Array, mass: Array) -> _Path:
        shares = tempered(mass) / tempered(mass).sum()
        roots = np.sqrt(shares)[:, None]
        center = shares @ X
        mean = shares @ Y
        scaled = np.subtract(X, center, order="F")
        scaled *= roots
        coefficients = self.solve(scaled, roots * (Y - mean))
        return _Path(mean - center @ coefficients, coefficients)


class Ridge(_Linear):
    """For a truth that is spread over many columns."""

    def solve(self, X: Array, Y: Array) -> Array:
        return ridge_path(X, Y)


class Lasso(_Linear):
    """For a truth that lies in a few columns."""

    def solve(self, X: Array, Y: Array) -> Array:
        return lasso_path(X, Y)


def _folds(units: Array) -> list[Split]:
    return split_units(units, _FOLDS_OF_FEW if len(units) <= _FEW_POINTS else _FOLDS_OF_MANY)


def _weights(held_out: Array, data: TrainingSet) -> Array:
    """Return each penalty's weight for each target, given its held-out predictions."""
    errors = np.average((held_out - data.Y) ** 2, axis=1, weights=tempered(data.mass))
    return np.asarray(softmax(-_SHARPNESS * len(data) * np.log(errors + _LEAST_ERROR), axis=0))


def _is_spectrum(data: TrainingSet) -> bool:
    X = data.points[spaced_rows(len(data), _GLANCE), data.layout.smooth]
    X = X - X.mean(axis=0)
    sizes = np.linalg.norm(X, axis=0)
    products = (X[:, 1:] * X[:, :-1]).sum(axis=0)
    return bool(np.mean(products > _SPECTRAL_CORRELATION * sizes[1:] * sizes[:-1]) > 0.5)
