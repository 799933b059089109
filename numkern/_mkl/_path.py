"""Choosing C: a warm-started path over its powers of two, judged on held-out folds.

Each fold learns its own kernel weights, so nothing that predicts a row has seen its target.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._blocks import blocks, stack_rows
from .._operators import GramStack, WholeMatrix
from .._optim import MarginLoss
from .._typing import Array
from ._objective import Iterate
from ._search import WeightSearch
from ._svms import stored_for_reuse
from ._targets import Expansion, Targets

FOLDS = 3
#: The relative duality gap of the folds' fits. A tighter one chooses no better.
PATH_TOL = 0.1

_STEP = 2.0  # a power of two, so that variables at their caps move exactly to the next
_MOST_STEPS = 10  # either way from the first C
_PROGRESS = 0.01  # a smaller relative fall in the loss is within the noise of the folds
# Kernels whose loss is this many times a rival's, at its best C, seldom catch up at a lower one.
_BEHIND = 1.02
_CATCH_UP_STEPS = 6  # gains shrink along a path, so this many of the last one cover the rest

#: Learns the weights of a stack under some losses, from a nearby point.
Learn = Callable[[GramStack, Sequence[MarginLoss], Iterate | None], WeightSearch]


@dataclass(frozen=True)
class Fold:
    """The kernels and targets of all rows, and which of those it trains on and holds out."""

    stack: GramStack
    targets: Targets
    train: Array
    held: Array

    @cached_property
    def _training(self) -> GramStack:
        """The kernels on the training rows, which are the same at every C."""
        losses = self.targets.subset(self.train).losses(1.0)
        return stored_for_reuse(self.stack.subset(self.train), losses, FOLDS)

    def fit(
        self, learn: Learn, C: float, start: Iterate | None, sharers: int = 1
    ) -> tuple["FoldModel", Iterate]:
        """Return the model at C, and the point that the next may start from.

        That many `sharers` divide the spare memory.
        """
        targets = self.targets.subset(self.train)
        stack = replace(self._training, spare_bytes=self._training.spare_bytes // sharers)
        search = learn(stack, targets.losses(C), start)
        best = search.best
        expansion = targets.expansion(search.objective.losses, best.svms, self.train)
        return FoldModel(self, search.weights, expansion), best


@dataclass(frozen=True)
class FoldModel:
    """What a fold has learned at one C."""

    fold: Fold
    weights: Array
    expansion: Expansion

    def errors(self, weights: Array, readers: Array) -> Array:
        """Return the held-out targets' errors under those weights, for each of some `readers`.

        A reader is a permutation, which gives each held-out row's outputs to some target.
        """
        fold = self.fold
        stack = fold.stack
        support = stack.rows[fold.train[self.expansion.support]]
        targets = fold.targets.subset(fold.held)

        def block(part: slice) -> Array:
            K = stack.kernels.matrix(weights, stack.rows[fold.held[part]], support)
            outputs = targets.outputs(K, self.expansion)
            return np.stack([targets.subset(own[part]).errors(outputs) for own in readers], axis=1)

        margins = len(self.expansion.n_support) ** 2
        parts = blocks(len(fold.held), stack.backend.tile_rows(len(support) + margins))
        by_row = stack_rows(stack.backend.map(block, parts), len(fold.held))
        return np.array([by_row[np.argsort(own), k] for k, own in enumerate(readers)])


class Trial(NamedTuple):
    """The folds' models at one C, with their held-out errors one after another."""

    C: float
    models: list[FoldModel]
    targets: Targets
    errors: Array
    loss: float


class Score(NamedTuple):
    """The held-out loss that some kernels reach, and at which C."""

    C: float
    loss: float


def follow_path(folds: list[Fold], learn: Learn, rival: Score) -> tuple[Trial, dict[float, float]]:
    """Return the best trial, and the held-out loss at each C that was tried.

    The path starts at the `rival`'s C. It goes up for as long as the loss falls, or else down,
    unless it is too far behind the rival to catch up.
    """
    first, origins = _try(folds, learn, rival.C, [None] * len(folds))
    best = first
    losses = {best.C: best.loss}
    for ratio in (_STEP, 1 / _STEP):
        last = first
        for trial in _walk(folds, learn, first.C, origins, ratio):
            losses[trial.C] = trial.loss
            best = min(best, trial, key=lambda each: (each.loss, each.C))
            gain = last.loss - trial.loss
            if gain <= _PROGRESS * last.loss or trial.loss - _CATCH_UP_STEPS * gain > rival.loss:
                break
            last = trial
        if best.loss < (1 - _PROGRESS) * first.loss or first.loss > _BEHIND * rival.loss:
            break
    return best, losses


def _walk(
    folds: list[Fold], learn: Learn, C: float, points: list[Iterate], ratio: float
) -> Iterator[Trial]:
    for _ in range(_MOST_STEPS):
        C *= ratio
        trial, points = _try(folds, learn, C, [point.start_at(ratio) for point in points])
        yield trial


def _try(
    folds: list[Fold], learn: Learn, C: float, starts: Sequence[Iterate | None]
) -> tuple[Trial, list[Iterate]]:
    fits = _fit_folds(folds, learn, C, starts)
    models = [model for model, _ in fits]
    targets = folds[0].targets.subset(np.concatenate([fold.held for fold in folds]))
    errors = np.concatenate(
        [model.errors(model.weights, np.arange(len(model.fold.held))[None])[0] for model in models]
    )
    # Beyond a hard margin C changes nothing, and rounding must not choose among the equal losses.
    loss = float(np.float32(targets.mean_loss(errors)))
    trial = Trial(C, models, targets, errors, loss)
    return trial, [point for _, point in fits]


def _fit_folds(
    folds: list[Fold], learn: Learn, C: float, starts: Sequence[Iterate | None]
) -> list[tuple[FoldModel, Iterate]]:
    """Fit the folds in turn, or on a GPU together, if each has room there for its whole matrix."""
    jobs = list(zip(folds, starts, strict=True))
    stack = folds[0].stack
    backend = stack.backend
    if backend.host is backend or len(folds) * WholeMatrix.bytes(len(stack)) > stack.spare_bytes:
        return [fold.fit(learn, C, start) for fold, start in jobs]
    return backend.map_together(lambda job: job[0].fit(learn, C, job[1], len(folds)), jobs)
