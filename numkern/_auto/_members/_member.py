"""What a member of the blend is given, and what it must do."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol, runtime_checkable

import numpy as np

from ..._gp import LearnedKernel, TrainingSet
from ..._history import History
from ..._state import Record, Registry
from ..._table import Points
from ..._typing import Array
from ...backends import Backend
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


class Predictor(Protocol):
    """A fitted member. The blend keeps the `training` points for all of them."""

    def values(self, training: Array, new: Array, backend: Backend) -> Array:
        """Return the standardised predictions for new points, on the host."""

    def state(self) -> Record:
        """Return the fields to save."""


@runtime_checkable
class Guide(Predictor, Protocol):
    """The predictor whose kernel says how near a new point is to the training points."""

    @property
    def kernel(self) -> LearnedKernel: ...

    def spreads(self, training: Array, new: Array, backend: Backend, skip: int = 0) -> Array:
        """Return the size that the errors on new points should have, up to a factor.

        It leaves out the `skip` nearest training points.
        """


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

    def suits(self, job: Job) -> bool:
        """Return whether it is worth fitting to this table. If not, nor are those that need it."""
        return True

    @abstractmethod
    def learn(self, job: Job, needed: Any) -> Any:
        """Return its settings, such as a kernel, given those of the member that it needs."""

    @abstractmethod
    def condition(self, job: Job, learned: Any) -> Fitted:
        """Fit all points under those settings."""
