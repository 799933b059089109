"""The member that carries a large table's trend and seasons past the last date.

A cell may span only a few weeks, and trees level off. So a sample gets a small table's process.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._gp import Layout, LearnedKernel
from ..._state import Record, check_fields, require
from ..._typing import Array
from ...backends import Backend
from ._likelihood import MostLikely
from ._machine import Machine
from ._member import PREDICTORS, Fitted, Job, Member

_MOST_SEARCHED = 1000


class Forecast(Member):
    """It predicts no training point, and so has a share only in later dates."""

    only_forecasts = True

    def suits(self, job: Job) -> bool:
        return job.data.time is not None

    def learn(self, job: Job, needed: None) -> LearnedKernel:
        index = _drawn(job, min(_MOST_SEARCHED, job.plan.cell_size))
        return MostLikely().learn(job.restricted(index), None)

    def condition(self, job: Job, learned: LearnedKernel) -> Fitted:
        index = _drawn(job, job.plan.cell_size)
        machine = MostLikely().condition(job.restricted(index), learned).predictor
        assert isinstance(machine, Machine)
        return Fitted(SampleMachine(index, machine), np.empty(0))


@PREDICTORS.tagged("sample_machine")
@dataclass(frozen=True)
class SampleMachine:
    """A machine on the training points at some positions. Implements `Predictor`."""

    index: Array
    machine: Machine

    def values(self, training: Array, new: Array, backend: Backend) -> Array:
        return self.machine.values(training[self.index], new, backend)

    def state(self) -> Record:
        return self.machine.state() | {"index": self.index}

    @classmethod
    def restore(cls, saved: Record, layout: Layout, points: int, targets: int) -> Self:
        """Undo `state`."""
        check_fields(saved, {"index": "index sample"}, {})
        require(saved["index"].max() < points, "index")
        return cls(saved["index"], Machine.restore(saved, layout, len(saved["index"]), targets))


def _drawn(job: Job, count: int) -> Array:
    return np.flatnonzero(job.data.shuffled() < count)
