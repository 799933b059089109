"""What the exact fit and the fit in cells are both given, and what they both hand back."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._history import History
from .._typing import Array
from ..backends import Backend
from ._judges import Judge
from ._machine import Model
from ._sizes import Plan
from ._table import Encoding, Source, Views
from ._training import TrainingSet


@dataclass(frozen=True)
class Job:
    """A merged training set, whose points are still in the table."""

    source: Source
    encoding: Encoding
    table_rows: Array  # for each point, a row of the table that has it
    data: TrainingSet
    judge: Judge
    plan: Plan
    rng: np.random.RandomState
    backend: Backend
    history: History

    @property
    def targets(self) -> int:
        return int(self.data.Y.shape[1])

    def encoded(self, points: Array) -> Array:
        """Return the encoded rows of some points."""
        rows = self.table_rows[points]
        order = np.argsort(rows)
        return np.asarray(self.encoding.encode(self.source.take(rows[order]))[np.argsort(order)])


class Outcome(NamedTuple):
    """A fitted model, and the part of the training set on which it was judged."""

    views: Views
    model: Model
    judged: TrainingSet
    held_out: Array  # the model's prediction for each of its rows
    effects: Array  # how much the model depends on each of the user's columns
