"""Fitting the three members, with held-out predictions that do not flatter them.

A kernel that was learned on a row flatters that row's leave-one-out prediction. So each learned
kernel is learned again without each fold, and the fold's predictions come from that kernel.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._history import History
from .._memory import FLOAT, reserve
from .._typing import Array
from ..backends import Backend
from ._evidence import evidence_fit, evidence_kernel
from ._gaussian import WIDTHS, Loss, best_ridge, gaussian_fit, steered_kernel
from ._kernel import LearnedKernel
from ._ridge import Fit
from ._training import TrainingSet

_FEWEST_FOLDED = 10  # points; with fewer, the rest of a fold can be too small to have a spread
# What a running task holds: n × n matrices of float32, and copies of the points and of the targets.
_TASK_MATRICES = 4
_TASK_COPIES = 8
_SHARED_COPIES = 16  # of the points and of the targets, which last for the whole fit

Learn = Callable[[TrainingSet, Backend], LearnedKernel]
FitKernel = Callable[[TrainingSet, LearnedKernel, Backend], Fit]


class Member(NamedTuple):
    """A kernel and its fit."""

    kernel: LearnedKernel
    fit: Fit


def concurrent_tasks(points: int, rows: int, columns: int, targets: int, backend: Backend) -> int:
    """Return how many tasks the memory has room for, or refuse a table that needs more for one."""
    copy = FLOAT * (points * columns + rows * targets)
    matrices = (_TASK_MATRICES + backend.factor_copies) * np.float32().itemsize * points**2
    task = matrices + _TASK_COPIES * copy
    purpose = f"An exact fit on {points} distinct rows"
    return 1 + reserve(backend.budget, _SHARED_COPIES * copy + task, purpose) // task


def fit_members(
    data: TrainingSet, loss: Loss, folds: int, at_once: int, backend: Backend, history: History
) -> list[Member]:
    """Return the plain, the steered and the evidence member, running `at_once` tasks at most."""
    fold_of = data.shuffled() % folds
    left_out = [fold_of == k for k in range(folds)] if len(data) >= _FEWEST_FOLDED else []

    def tasks(on_all: Learn, on_part: Learn, fit: FitKernel) -> list[Callable[[], Member]]:
        def task(fold: Array | None) -> Member:
            kernel = on_all(data, backend) if fold is None else on_part(data.subset(~fold), backend)
            return Member(kernel, fit(data, kernel, backend))

        return [partial(task, fold) for fold in [None, *left_out]]

    def joined(whole: Member, *parts: Member) -> Member:
        for fold, part in zip(left_out, parts, strict=True):
            rows = fold[data.rows.point]
            whole.fit.held_out[rows] = part.fit.held_out[rows]
        return whole

    # The longest task goes first, and the threads share out the others meanwhile.
    longest, *folded = tasks(
        partial(evidence_kernel, history=history), evidence_kernel, evidence_fit
    )
    searches = [partial(best_ridge, data, width, loss, backend) for width in WIDTHS]
    evidence, *results = _run([longest, *searches, *folded], at_once, backend)
    plain = min(results[: len(WIDTHS)], key=lambda candidate: candidate.loss)
    steer = partial(steered_kernel, plain.kernel)
    steered = _run(tasks(steer, steer, gaussian_fit), at_once, backend)
    return [
        Member(plain.kernel, plain.fit),
        joined(*steered),
        joined(evidence, *results[len(WIDTHS) :]),
    ]


def _run(tasks: Sequence[Callable[[], Any]], at_once: int, backend: Backend) -> list[Any]:
    size = len(tasks) if at_once >= backend.workers else at_once
    batches = (tasks[start : start + size] for start in range(0, len(tasks), size))
    return [result for batch in batches for result in backend.map(lambda task: task(), batch)]
