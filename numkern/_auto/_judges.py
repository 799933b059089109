"""What the targets mean, and so what a good held-out prediction is: for classes and for numbers."""

from dataclasses import dataclass
from typing import ClassVar, Protocol, Self

import numpy as np
from scipy.optimize import nnls

from .._typing import Array
from ._calibration import HeldOutClasses
from ._datafits import Datafit, Multinomial, Squares
from ._training import Rows, TrainingSet
from ._weights import tempered


@dataclass(frozen=True)
class Scaling:
    """The targets' weighted means and deviations."""

    mean: Array
    scale: Array

    @classmethod
    def of(cls, rows: Rows, shared: bool) -> Self:
        """Measure the rows' targets, which may have one `shared` deviation."""
        shares = rows.weight / rows.weight.sum()
        first = rows.Y[0].astype(float)
        mean = first + shares @ (rows.Y - first)  # exact for a constant
        centered = rows.Y - mean
        size = np.abs(centered).max(axis=0).clip(np.finfo(float).tiny)
        scale = size * np.sqrt(shares @ (centered / size) ** 2)
        if shared:
            scale[:] = np.sqrt(np.mean(scale**2))
        return cls(mean, scale)

    def apply(self, Y: Array) -> Array:
        """Return standardised targets, in float32."""
        return ((Y - self.mean) / np.where(self.scale > 0, self.scale, 1)).astype(np.float32)

    def undo(self, values: Array) -> Array:
        """Return targets in their own units."""
        return np.asarray(self.mean + self.scale * values)


class Judge(Protocol):
    """Judges predictions of standardised targets, for a training set's rows."""

    #: In how many folds a learned kernel is judged.
    folds: ClassVar[int]

    def loss(self, data: TrainingSet, held_out: Array) -> float:
        """Judge one member."""

    def shares(self, data: TrainingSet, held_out: Array) -> Array:
        """Return the members' shares, which sum to 1, given the predictions of each."""

    def trend_loss(self, data: TrainingSet) -> Datafit:
        """Return the loss under which a trend is fitted to the points."""


@dataclass(frozen=True)
class ClassJudge:
    """Implements `Judge` by the log loss. Of two classes, only the second has an indicator."""

    scaling: Scaling
    folds: ClassVar[int] = 2  # the cheapest; labels need no more

    def scores(self, values: Array) -> Array:
        """Return a column for each class, in which 1 stands for that class and 0 for any other."""
        targets = self.scaling.undo(values)
        if targets.shape[-1] > 1:
            return targets
        return np.concatenate([1 - targets, targets], axis=-1)

    def classes(self, data: TrainingSet) -> HeldOutClasses:
        """Return the rows, ready to calibrate their scores."""
        indicators = self.scores(data.rows.Y).round()
        return HeldOutClasses(indicators, data.rows.weight, np.log(self._overall))

    def loss(self, data: TrainingSet, held_out: Array) -> float:
        return self.classes(data).calibrate_one(self.scores(held_out)).loss

    def shares(self, data: TrainingSet, held_out: Array) -> Array:
        slopes = self.classes(data).calibrate(self.scores(held_out)).slopes
        return slopes / float(slopes.sum())

    def trend_loss(self, data: TrainingSet) -> Datafit:
        return Multinomial(self.scores(data.Y), data.mass, self._overall)

    @property
    def _overall(self) -> Array:
        return self.scores(np.zeros(len(self.scaling.mean))).clip(np.finfo(float).eps)


class NumberJudge:
    """Implements `Judge` by the squared error."""

    # With 2, their kernels are so much worse than the final one that the intervals are too wide.
    folds: ClassVar[int] = 3

    def loss(self, data: TrainingSet, held_out: Array) -> float:
        return float(tempered(data.rows.weight) @ ((held_out - data.rows.Y) ** 2).sum(axis=1))

    def shares(self, data: TrainingSet, held_out: Array) -> Array:
        """Non-negative least squares on the errors, with a row that asks for a sum of 1, gives a
        multiple of the best shares.
        """
        errors = (held_out - data.rows.Y) * np.sqrt(tempered(data.rows.weight))[:, None]
        errors = errors.reshape(len(held_out), -1).T
        system = np.vstack([errors / (np.linalg.norm(errors) or 1), np.ones(len(held_out))])
        shares: Array = nnls(system, np.append(np.zeros(len(errors)), 1))[0]
        return shares / float(shares.sum())

    def trend_loss(self, data: TrainingSet) -> Datafit:
        return Squares(data.Y, data.mass)
