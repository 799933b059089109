"""What a model says of training points that were held out, and of new rows."""

from typing import NamedTuple, Self

import numpy as np

from .._gp import TrainingSet
from .._holdout import Observations
from .._typing import Array
from ._warps import Warp
from ._ways import Trial


class HeldOut(NamedTuple):
    """For each way, a trial and the standardised predictions of its points."""

    trials: list[Trial]
    predictions: list[Array]
    warps: tuple[Warp, ...]  # which are the last outputs
    data: TrainingSet
    sample: Array  # the positions of the points on which to calibrate
    rows: Observations
    digests: Array  # of the points
    expects_copies: bool  # whether a new row that repeats a point is like that point's own rows
    worth: float = np.inf  # the most independent errors that the named groups allow

    @property
    def alone(self) -> int:
        """The way in which every point is held out alone."""
        return next(way for way, trial in enumerate(self.trials) if trial.is_alone)


class Predicted(NamedTuple):
    """Standardised predictions for new rows, a column for each output, and how new they are."""

    points: Array
    values: Array
    spreads: Array  # the size that the errors should have, up to a factor; 1 unless asked for
    doubts: Array  # the variance that comes from cells unlike any in training
    ways: Array  # that the rows resemble, whatever their dates
    leads: Array  # after the last date, in the horizon of its trial
    is_beyond: Array  # the range of a number
    copy_spreads: Array  # the spreads of the rows that are known to be copies, and otherwise 0
    digests: Array  # 0, unless copies are looked up

    @classmethod
    def familiar(cls, points: Array, values: Array) -> Self:
        """Return the predictions of rows that have nothing new about them."""
        n = len(values)
        return cls(
            points=points,
            values=values,
            spreads=np.ones(values.shape),
            doubts=np.zeros(values.shape),
            ways=np.zeros(n, int),
            leads=np.zeros(n),
            is_beyond=np.zeros(n, bool),
            copy_spreads=np.zeros(values.shape),
            digests=np.zeros(n, np.uint64),
        )

    @property
    def is_copy(self) -> Array:
        return np.asarray(self.copy_spreads[:, 0] > 0)

    def take(self, index: Array) -> Self:
        """Return those of some rows."""
        return type(self)(*(field[index] for field in self))
