"""Boosting without each fold, all in step, until the held-out loss no longer falls."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ...._blocks import total
from ...._typing import Array
from ....backends import Booster, BoostingRules, HostBackend, SymmetricTrees
from ._levels import FEW_LEVELS

#: The trees that each fold grows between two looks at the loss.
STAGE = 20
#: With more, the blend's error hardly fell.
MOST_STAGES = 30

_PATIENCE = 2  # stages without a new least loss
# The rate rises, so a noisy target is done while the steps are small, and a clean one gets far.
_FIRST_RATE = 0.05
_RATE_GROWTH = 0.0067  # at each stage
_RIDGE = 1.0  # on a leaf, in typical points; with more, a rare class is learned too slowly
_TRIED_SHARE = 0.25  # of the features, at each level of a tree,
_TRIED = (2.0, 40.0)  # and bounds on their number
_DRAWN_SHARE = 0.6  # of the points, that choose a tree's questions,
_MOST_DRAWN = 20_000
# A coarse grid makes thresholds more random and the sum smoother, which few points need.
_POINTS_PER_CUT = 150
_GRID = (FEW_LEVELS + 1, 32)  # at least a code's bins


class Targets(NamedTuple):
    """What is fitted: numbers, or the shares of classes. Of two classes, only the second."""

    Y: Array
    weights: Array
    start: Array  # the value before any tree
    of_classes: bool

    def losses(self, points: Array, values: Array) -> Array:
        """Return the loss of each number, or one for all classes, given a row for each target."""
        Y = self.Y[points].T
        values = values.astype(float)
        if not self.of_classes:
            return np.asarray((values - Y) ** 2 @ self.weights[points])
        top = values.max(axis=0)
        totals = np.exp(values - top).sum(axis=0)
        normalisers = top + np.log(totals) if len(Y) > 1 else np.logaddexp(0, top)
        return np.atleast_1d((normalisers - (Y * values).sum(axis=0)) @ self.weights[points])


@dataclass
class Fold:
    """A booster, the points that it holds out, and the stages that it has grown."""

    booster: Booster
    held: Array
    stages: list[SymmetricTrees]

    @classmethod
    def without(cls, is_held: Array, bins: Array, targets: Targets, seed: int) -> "Fold":
        """Start on the points that are not held, given a row of bins for each feature."""
        train = np.flatnonzero(~is_held)
        held = np.flatnonzero(is_held)
        booster = Booster(
            bins=bins.take(np.concatenate([train, held]), axis=1),
            Y=np.ascontiguousarray(targets.Y[train].T, np.float32),
            weights=targets.weights[train].astype(np.float32),
            values=targets.start.astype(np.float32)[:, None].repeat(len(is_held), axis=1),
            uses=np.ones(len(bins)),
            random=np.array([seed], np.uint64),
        )
        return cls(booster, held, [])


def boosting_rules(targets: Targets, codes: int, bin_counts: Array) -> BoostingRules:
    """Return the rules for features with those numbers of bins, of which the first are codes."""
    n = len(targets.Y)
    return BoostingRules(
        of_classes=targets.of_classes,
        codes=codes,
        bin_counts=bin_counts,
        grid=int(np.clip(n // _POINTS_PER_CUT, *_GRID)),
        tried=float(np.clip(_TRIED_SHARE * len(bin_counts), *_TRIED)),
        drawn=float(min(_DRAWN_SHARE * n, _MOST_DRAWN)),
        ridge=_RIDGE,
    )


def boost_folds(
    folds: Sequence[Fold], targets: Targets, rules: BoostingRules, levels: int, host: HostBackend
) -> list[SymmetricTrees]:
    """Return each fold's trees, with bins as thresholds. Each number stops at its best stage."""
    losses = []
    for stage in range(MOST_STAGES):
        rate = _FIRST_RATE + stage * _RATE_GROWTH
        grow = partial(_grow, targets, rules, levels, rate, host)
        losses.append(total(host.map(grow, folds)))
        best = np.argmin(losses, axis=0)
        if stage >= best.max() + _PATIENCE:
            break
    return [_joined(fold.stages, best) for fold in folds]


def _grow(
    targets: Targets, rules: BoostingRules, levels: int, rate: float, host: HostBackend, fold: Fold
) -> Array:
    """Add a stage to a fold, and return its held-out losses."""
    trees = SymmetricTrees(
        features=np.empty((STAGE, levels), np.int32),
        thresholds=np.empty((STAGE, levels), np.float32),
        leaves=np.empty((STAGE, targets.Y.shape[1], 2**levels), np.float32),
    )
    host.boost(fold.booster, rules, rate, trees)
    fold.stages.append(trees)
    return targets.losses(fold.held, fold.booster.values[:, len(fold.booster.weights) :])


def _joined(stages: list[SymmetricTrees], last: Array) -> SymmetricTrees:
    """Move the trees out of the stages, up to each target's `last` one."""
    for stage, trees in enumerate(stages):
        trees.leaves[:] *= (stage <= last)[:, None]
    joined = SymmetricTrees(*map(np.concatenate, zip(*stages[: last.max() + 1], strict=True)))
    stages.clear()
    return joined
