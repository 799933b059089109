"""What the exact fit and the fit in cells are both given, and what they both hand back."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._history import History
from .._memory import FLOAT, reserve, usable_memory
from .._typing import Array
from ..backends import Backend
from ._judges import Judge
from ._machine import Model
from ._table import ENCODING_COPIES, Encoding, Source, Views
from ._training import TrainingSet

# What a task that fits n points holds: n × n matrices of float32, and copies of points and targets.
_TASK_MATRICES = 4
_TASK_COPIES = 8


@dataclass(frozen=True)
class Job:
    """A merged training set, whose points are still in the table."""

    source: Source
    encoding: Encoding
    table_rows: Array  # for each point, a row of the table that has it
    data: TrainingSet
    judge: Judge
    held_bytes: int  # what all that takes on the host
    rng: np.random.RandomState
    backend: Backend
    history: History

    @property
    def columns(self) -> int:
        return len(self.encoding.sources)

    @property
    def targets(self) -> int:
        return int(self.data.Y.shape[1])

    def encoded(self, points: Array) -> Array:
        """Return the encoded rows of some points."""
        rows = self.table_rows[points]
        order = np.argsort(rows)
        return np.asarray(self.encoding.encode(self.source.take(rows[order]))[np.argsort(order)])

    def encoding_bytes(self, points: int) -> int:
        """Return the memory in which that many points are encoded and scaled."""
        return FLOAT * ENCODING_COPIES * points * max(self.columns, self.source.shape[1])

    def task_bytes(self, points: int) -> int:
        """Return the device's memory for one exact fit on that many points."""
        rows = points * len(self.data.rows.point) // len(self.data)
        copy = FLOAT * (points * self.columns + rows * self.targets)
        matrices = _TASK_MATRICES + self.backend.factor_copies
        return matrices * np.float32().itemsize * points**2 + _TASK_COPIES * copy

    def room_for_tasks(self, host_bytes: int, points: int) -> int:
        """Return how many fits of that many points can run while the host holds `host_bytes`."""
        host = self.backend.host
        left = usable_memory(host.budget) - self.held_bytes - host_bytes
        if left >= 0 and host is not self.backend:
            left = usable_memory(self.backend.budget)
        return max(left // self.task_bytes(points), 0)

    def reserve_task(self, host_bytes: int, points: int, purpose: str) -> int:
        """Like `room_for_tasks`, but refuse the job if there is room for none."""
        host = self.backend.host
        task = self.task_bytes(points)
        on_host = self.held_bytes + host_bytes + (task if host is self.backend else 0)
        reserve(host.budget, on_host, purpose)
        reserve(self.backend.budget, task, purpose)
        return self.room_for_tasks(host_bytes, points)


class Outcome(NamedTuple):
    """A fitted model, and the part of the training set on which it was judged."""

    views: Views
    model: Model
    judged: TrainingSet
    held_out: Array  # the model's prediction for each of its rows
    effects: Array  # how much the model depends on each of the user's columns
