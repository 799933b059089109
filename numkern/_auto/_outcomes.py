"""What the blend says of training points that were held out, and of new rows."""

from typing import NamedTuple

from .._gp import TrainingSet
from .._holdout import Observations
from .._typing import Array


class HeldOut(NamedTuple):
    """Standardised predictions, in the shape that `TrainingSet` describes."""

    predictions: Array
    data: TrainingSet
    sample: Array  # the positions of the points on which to calibrate
    rows: Observations
    digests: Array  # of the points


class Predicted(NamedTuple):
    """Standardised predictions for new rows, and how new those are."""

    values: Array
    ways: Array  # of holding out, that each resembles
    digests: Array  # empty, unless copies are looked up
    spreads: Array  # empty, unless they were asked for
