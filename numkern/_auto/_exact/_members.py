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
    left_out = [fold_of == k for k in range(judge.folds)] if len(data) >= _FEWEST_FOLDED else []

    def tasks(on_all: Learn, on_part: Learn, fit: FitKernel) -> list[Callable[[], Member]]:
        def task(fold: Array | None) -> Member:
            if fold is None:
                kernel = on_all(data, backend)
            else:
                kernel = on_part(data.take(np.flatnonzero(~fold)), backend)
            return Member(kernel, fit(data, kernel, backend))

        return [partial(task, fold) for fold in [None, *left_out]]

    def run(work: list[Callable[[], Any]]) -> list[Any]:
        return list(map_in_batches(backend, call, work, at_once))

    def joined(whole: Member, *parts: Member) -> Member:
        for fold, part in zip(left_out, parts, strict=True):
            rows = fold[data.rows.point]
            whole.fit.held_out[rows] = part.fit.held_out[rows]
        return whole

    # The longest task goes first, and the threads share out the others meanwhile.
    recorded = partial(_evidence_kernel, history=history)
    longest, *folded = tasks(recorded, _evidence_kernel, kernel_ridge)
    searches = [partial(best_ridge, data, width, judge, backend) for width in WIDTHS]
    evidence, *results = run([longest, *searches, *folded])
    plain = min(results[: len(WIDTHS)], key=lambda candidate: candidate.loss)
    steer = partial(steered_kernel, plain.kernel)
    steered = run(tasks(steer, steer, gaussian_fit))
    return [
        Member(plain.kernel, plain.fit),
        joined(*steered),
        joined(evidence, *results[len(WIDTHS) :]),
    ]


def _evidence_kernel(
    data: TrainingSet, backend: Backend, history: History | None = None
) -> LearnedKernel:
    data = for_search(data.take(np.flatnonzero(data.shuffled() < _MOST_SEARCHED)))
    return KernelSearch(data.points).run(Likelihood(data, backend), history)
