"""The search for a kernel, by a short run of L-BFGS. The problem is not convex."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from .._history import History
from .._minimize import lbfgs
from .._typing import Array
from ._gradient import Evaluation
from ._kernel import LearnedKernel
from ._linear import LinearTerm
from ._stationary import StationaryTerm
from ._term import Prior, TunableTerm
from ._training import TrainingSet

#: Each gives the terms of one kind that suit some points, at the means of their priors.
TERM_STARTS: list[Callable[[TrainingSet], Sequence[TunableTerm]]] = [
    StationaryTerm.starts,
    LinearTerm.starts,
]

_EVALUATIONS = 20  # at most. Twice as many changed held-out errors by about 0.2%
# It ends sooner if so many steps together gain less log likelihood than chance gives a few columns.
_LAST_STEPS = 3
_LEAST_GAIN = 1.5
_FEW_POINTS = 300  # on fewer, such gains still matter, and an evaluation costs next to nothing
_SETTLED = 1e-5  # a relative change of the objective that float32 cannot resolve
_GRID = 2.0**-13  # in deviations of a column
_FIRST_RIDGE = 0.3679
_RIDGE_PRIOR = Prior(4.0, 0.56)
_FARTHEST = 9.0  # of a logarithm from its prior's mean, so that float32 cannot overflow

#: From the terms and the ridge to minus a log likelihood, or what stands for one.
Criterion = Callable[[Sequence[TunableTerm], float], Evaluation]


class _Spent(Exception):
    """Ends the search, even within a line search."""


def for_search(data: TrainingSet) -> TrainingSet:
    """Round the points, since a search would amplify a change of units in their last digit."""
    return replace(data, points=np.round(data.points / _GRID) * _GRID)


def _last_gain(values: list[float]) -> float:
    """Return how much the last few steps that gained anything have gained together."""
    records = np.unique(np.minimum.accumulate(values))
    return float(records[_LAST_STEPS] - records[0]) if len(records) > _LAST_STEPS else np.inf


class KernelSearch:
    """Looks for the most probable kernel. Each run starts where the last one ended."""

    def __init__(self, data: TrainingSet, more_terms: Sequence[TunableTerm] = ()) -> None:
        self._starts = [*(term for starts in TERM_STARTS for term in starts(data)), *more_terms]
        priors = [[_RIDGE_PRIOR], *(term.priors() for term in self._starts)]
        self._ends = np.cumsum([len(own) for own in priors])
        self._deviations, self._units = np.concatenate(priors).T
        self._position: Array = np.zeros(self._ends[-1])  # from the start, in those units
        self._least_gain = 0.0 if len(data) < _FEW_POINTS else _LEAST_GAIN

    def run(self, criterion: Criterion, history: History | None = None) -> LearnedKernel:
        """Return the best kernel that is tried."""
        values: list[float] = []

        def objective(position: Array) -> tuple[float, Array]:
            if len(values) == _EVALUATIONS or _last_gain(values) < self._least_gain:
                raise _Spent
            move = position * self._units
            value, gradient = criterion(*self._at(position))
            value += ((move / self._deviations) ** 2).sum() / 2
            if value < min(values, default=np.inf):
                self._position = position.copy()
            values.append(value)
            if history is not None:
                history.record(objective=min(values))
            return value, (gradient + move / self._deviations**2) * self._units

        options = {"maxcor": _EVALUATIONS, "ftol": _SETTLED}
        with suppress(_Spent):
            lbfgs(objective, self._position, options=options)
        return LearnedKernel(*self._at(self._position))

    def _at(self, position: Array) -> tuple[tuple[TunableTerm, ...], float]:
        factors = np.exp(np.clip(position * self._units, -_FARTHEST, _FARTHEST))
        (of_ridge,), *of_terms = np.split(factors, self._ends[:-1])
        terms = (term.moved(own) for term, own in zip(self._starts, of_terms, strict=True))
        return tuple(terms), float(_FIRST_RIDGE * of_ridge)
