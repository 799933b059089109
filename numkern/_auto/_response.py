"""What the targets mean, and so what a good held-out prediction is: for classes and for numbers."""

from dataclasses import dataclass
from typing import ClassVar, Protocol, Self

import numpy as np
from scipy.optimize import nnls

from .._gp import TrainingSet
from .._holdout import HeldOutClasses, Observations
from .._typing import Array
from .._weights import tempered


@dataclass(frozen=True)
class Standardiser:
    """The targets' weighted means and deviations."""

    mean: Array
    scale: Array

    @classmethod
    def of(cls, rows: Observations) -> Self:
        """Measure the rows' targets. The flags of classes share one deviation."""
        # Rounded, so that the weights' scale leaves no trace.
        shares = (rows.mass()[rows.point] * rows.shares()).astype(np.float32).astype(float)
        shares /= shares.sum()
        first = rows.Y[0].astype(float)
        mean = first + shares @ (rows.Y - first)  # exact for a constant
        centered = rows.Y - mean
        size = np.abs(centered).max(axis=0).clip(np.finfo(float).tiny)
        scale = size * np.sqrt(shares @ (centered / size) ** 2)
        if rows.Y.dtype == bool:
            scale[:] = np.sqrt(np.mean(scale**2))
        return cls(mean, scale)

    def apply(self, Y: Array) -> Array:
        """Return standardised targets, rounded to float32 so that their units leave no trace."""
        return ((Y - self.mean) / np.where(self.scale > 0, self.scale, 1)).astype(np.float32)

    def undo(self, values: Array) -> Array:
        """Return targets in their own units."""
        return np.asarray(self.mean + self.scale * values)


class Response(Protocol):
    """Judges predictions of a training set's targets."""

    #: In how many folds a member that relearns is judged.
    folds: ClassVar[int]

    def loss(self, data: TrainingSet, held_out: Array) -> float:
        """Judge one member."""

    def shares(self, data: TrainingSet, held_out: Array) -> Array:
        """Return the members' shares, which sum to 1, given the predictions of each."""


@dataclass(frozen=True)
class ClassResponse:
    """Implements `Response` by the log loss. Of two classes, only the second has a target."""

    standardiser: Standardiser
    folds: ClassVar[int] = 2  # the cheapest; labels need no more

    @property
    def overall(self) -> Array:
        """The classes' shares of the table."""
        return self.scores(np.zeros(len(self.standardiser.mean))).clip(np.finfo(float).eps)

    def scores(self, values: Array) -> Array:
        """Return a column for each class, in which 1 stands for that class and 0 for any other."""
        return all_classes(self.standardiser.undo(values))

    def classes(self, data: TrainingSet) -> HeldOutClasses:
        """Return the points, ready to calibrate their scores."""
        shares = self.scores(data.Y).clip(0)
        shares /= shares.sum(axis=1, keepdims=True)
        return HeldOutClasses(shares, tempered(data.mass), np.log(self.overall))

    def loss(self, data: TrainingSet, held_out: Array) -> float:
        return self.classes(data).calibrate_one(self.scores(held_out)).loss

    def shares(self, data: TrainingSet, held_out: Array) -> Array:
        slopes = self.classes(data).calibrate(self.scores(held_out)).slopes
        return slopes / float(slopes.sum())


class NumberResponse:
    """Implements `Response` by the squared error."""

    # With 2, their kernels are so much worse than the final one that the intervals are too wide.
    folds: ClassVar[int] = 3

    def loss(self, data: TrainingSet, held_out: Array) -> float:
        return float(tempered(data.mass) @ ((held_out - data.Y) ** 2).sum(axis=1))

    def shares(self, data: TrainingSet, held_out: Array) -> Array:
        """Non-negative least squares on the errors, with a row that asks for a sum of 1, gives a
        multiple of the best shares.
        """
        errors = (held_out - data.Y) * np.sqrt(tempered(data.mass))[:, None]
        errors = errors.reshape(len(held_out), -1).T
        system = np.vstack([errors / (np.linalg.norm(errors) or 1), np.ones(len(held_out))])
        shares: Array = nnls(system, np.append(np.zeros(len(errors)), 1))[0]
        return shares / float(shares.sum())


def all_classes(targets: Array) -> Array:
    """Return a column for each class, given a single one for the second of two."""
    return targets if targets.shape[-1] > 1 else np.concatenate([1 - targets, targets], axis=-1)
