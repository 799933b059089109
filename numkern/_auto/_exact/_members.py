"""Fitting the three members, with held-out predictions that do not flatter them.

A kernel that was learned on a row flatters that row's leave-one-out prediction. So each learned
kernel is learned again without each fold, and the fold's predictions come from that kernel.
"""

from collections.abc import Callable
from functools import partial
from operator import call
from typing import Any, NamedTuple

import numpy as np

from ..._history import History
from ..._parallel import map_in_batches
from ..._typing import Array
from ...backends import Backend
from .._evidence import Likelihood
from .._judges import Judge
from .._kernel import LearnedKernel
from .._ridge import Fit, kernel_ridge
from .._search import KernelSearch, for_search
from .._training import TrainingSet
from ._gaussian import WIDTHS, best_ridge, gaussian_fit, steered_kernel

_FEWEST_FOLDED = 10  # points; with fewer, the rest of a fold can be too small to have a spread
_MOST_SEARCHED = 3000  # points on which the evidence is maximised; the fit then uses all

Learn = Callable[[TrainingSet, Backend], LearnedKernel]
FitKernel = Callable[[TrainingSet, LearnedKernel, Backend], Fit]


class Member(NamedTuple):
    """A kernel and its fit."""

    kernel: LearnedKernel
    fit: Fit


def fit_members(
    data: TrainingSet, judge: Judge, at_once: int, backend: Backend, history: History
) -> list[Member]:
    """Return the plain, the steered and the evidence member, running `at_once` tasks at most."""
    fold_of = data.shuffled() % judge.folds
    folds = [fold_of == k for k in range(judge.folds)] if len(data) >= _FEWEST_FOLDED else []
    member = partial(_member, data, backend)

    # The longest task goes first, and the threads share out the others meanwhile.
    tasks: list[Callable[[], Any]] = [
        partial(member, partial(_evidence_kernel, history=history), kernel_ridge, None),
        *(partial(best_ridge, data, width, judge, backend) for width in WIDTHS),
        *(partial(member, _evidence_kernel, kernel_ridge, fold) for fold in folds),
    ]
    evidence, *results = map_in_batches(backend, call, tasks, at_once)
    plain = min(results[: len(WIDTHS)], key=lambda candidate: candidate.loss)
    evidence_folds = results[len(WIDTHS) :]

    steer = partial(member, partial(steered_kernel, plain.kernel), gaussian_fit)
    steered, *steered_folds = map_in_batches(backend, steer, [None, *folds], at_once)
    return [
        Member(plain.kernel, plain.fit),
        _judged_by_folds(steered, steered_folds, folds, data),
        _judged_by_folds(evidence, evidence_folds, folds, data),
    ]


def _member(
    data: TrainingSet, backend: Backend, learn: Learn, fit: FitKernel, fold: Array | None
) -> Member:
    """Learn a kernel without the points of a fold, and fit it to all points."""
    kernel = learn(data if fold is None else data.take(np.flatnonzero(~fold)), backend)
    return Member(kernel, fit(data, kernel, backend))


def _judged_by_folds(
    whole: Member, parts: list[Member], folds: list[Array], data: TrainingSet
) -> Member:
    """Return a member whose held-out predictions come from the kernels that did not see them."""
    held_out = whole.fit.held_out.copy()
    for part, fold in zip(parts, folds, strict=True):
        rows = fold[data.rows.point]
        held_out[rows] = part.fit.held_out[rows]
    return Member(whole.kernel, Fit(whole.fit.coefficients, held_out))


def _evidence_kernel(
    data: TrainingSet, backend: Backend, history: History | None = None
) -> LearnedKernel:
    data = for_search(data.take(np.flatnonzero(data.shuffled() < _MOST_SEARCHED)))
    return KernelSearch(data.points).run(Likelihood(data, backend), history)
