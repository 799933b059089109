"""What a member of the blend is given, and what it must do."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np

from ..._gp import LearnedKernel, TrainingSet
from ..._history import History
from ..._state import Record, Registry
from ..._table import LocalPoints, Points
from ..._typing import Array
from ...backends import Backend
from .._reading import block_rows
from .._response import Response
from .._sizes import MemoryPlan

#: Each has a class method ``restore(saved, layout, points, targets)``, which undoes its `state`,
#: given the numbers of training points and of targets.
PREDICTORS = Registry()


@dataclass(frozen=True)
class Job:
    """The training set, and the means to fit it."""

    data: TrainingSet
    points: Points  # the same, where work on them should run
    sample: Array  # the positions of some that stand for all; in a small fit, all
    response: Response
    plan: MemoryPlan
    rng: np.random.RandomState
    backend: Backend
    history: History
    #: If not, only the sample's held-out predictions are read, and the others may be NaN.
    holds_all_out: bool = True

    @property
    def is_small(self) -> bool:
        return self.plan.cell_size == len(self.data)

    def restricted(self, index: Array) -> Self:
        """Return the job of fitting only some of the points, in the same manner."""
        data = self.data.take(index)
        size = len(data) if self.is_small else min(self.plan.cell_size, len(data) - 1)
        return replace(
            self,
            data=data,
            points=LocalPoints(
                data.points, block_rows(data.layout.width, self.backend), self.backend
            ),
            sample=np.arange(len(data)),
            plan=self.plan._replace(cell_size=size, sample=len(data)),
            history=History(),
        )


class Predictor(Protocol):
    """A fitted member. The blend keeps the `training` points for all of them."""

    def values(self, training: Array, new: Array, backend: Backend) -> Array:
        """Return the standardised predictions for new points, on the host."""

    def state(self) -> Record:
        """Return the fields to save."""


class Neighbourhood(NamedTuple):
    """The positions of some training points, and of the new points for which they have a say."""

    members: Array
    visitors: Array
    weights: Array  # of that say, which need not sum to 1


@runtime_checkable
class Guide(Predictor, Protocol):
    """The predictor whose kernel says how near a new point is to the training points."""

    @property
    def kernel(self) -> LearnedKernel: ...

    def spreads(self, training: Array, new: Array, backend: Backend, skip: int = 0) -> Array:
        """Return the size that the errors on new points should have, up to a factor.

        It leaves out the `skip` nearest training points.
        """

    def neighbourhoods(self, training: Array, new: Array) -> Iterator[Neighbourhood]:
        """Yield the exact fits of which it is made, as far as the new points visit them."""


class Fitted(NamedTuple):
    """A predictor, and its held-out predictions in the shape that `TrainingSet` describes."""

    predictor: Predictor
    held_out: Array


class Member(ABC):
    """A way to fit a model, in two steps. Either may take the memory of one exact fit."""

    #: The member from whose learning this one's starts, if any.
    needs: ClassVar["type[Member] | None"] = None
    #: Whether it learns so much that it must learn again without each fold. Otherwise what it has
    #: learned from a point would flatter that point's held-out prediction.
    relearns: ClassVar[bool] = False
    #: Whether it is only for dates after the last, and so has no held-out predictions of its own.
    only_forecasts: ClassVar[bool] = False

    def suits(self, job: Job) -> bool:
        """Return whether it is worth fitting to this table. If not, nor are those that need it."""
        return True

    @abstractmethod
    def learn(self, job: Job, needed: Any) -> Any:
        """Return its settings, such as a kernel, given those of the member that it needs."""

    @abstractmethod
    def condition(self, job: Job, learned: Any) -> Fitted:
        """Fit all points under those settings."""
