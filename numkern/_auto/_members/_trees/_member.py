"""From a job to an ensemble of trees, and their held-out predictions."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...._blocks import blocks
from ...._gp import TrainingSet
from ...._typing import Array
from ...._weights import tempered
from ....backends import HostBackend, SymmetricTrees
from ..._response import ClassResponse, Response
from .._folds import fold_numbers, splitting_units
from .._member import Fitted, Job, Member
from ._bins import Bins
from ._boosting import MOST_STAGES, STAGE, Fold, Targets, boost_folds, boosting_rules
from ._differences import Differences
from ._ensemble import MOST_LEVELS, Ensemble
from ._features import Features, own_columns
from ._levels import LevelTally, choose_crosses, figure_count

_FOLDS = 5
_MANY_POINTS = 100_000
_FOLDS_OF_MANY = 3  # more were no more accurate
_FEWEST_POINTS = 100  # on fewer, held-out points cannot tell whether trees help
_MOST_POINTS = 2**19  # that are boosted, so that a stage ends within a fraction of a second
_MOST_TARGETS = 32  # each has its own value in every leaf
_MOST_LEAF_VALUES = 768  # in one tree, which bounds the saved model
_PROBED_POINTS = 2000  # that choose the differences and the crosses
# The blend pulls toward equal shares, so a score of the trees must mean about what a kernel's does.
_LOGITS_PER_SCORE = 1.5
_LEAST_CHANCE = 1e-9

# Bytes for each boosted point, beyond a bin for each feature in each fold.
_POINT_BYTES = 256
_TARGET_BYTES = 128
_CROSS_BYTES = 24
_FIGURE_BYTES = 12
_LEAF_BYTES = 8  # of each value, which is held twice while the trees are joined


class Choices(NamedTuple):
    """The features that trees get beside a point's own."""

    differences: Differences
    crosses: Array


class Trees(Member):
    """The mean of the trees that are boosted without each fold.

    Folds keep groups whole, and a point that is held out alone gets the same prediction as with its
    group. That may undervalue the trees for a known group, and never flatters them.
    """

    def suits(self, job: Job) -> bool:
        data = job.data
        return len(data) >= _FEWEST_POINTS and data.Y.shape[1] <= _MOST_TARGETS

    def learn(self, job: Job, needed: None) -> Choices:
        """The targets have no say in this, so it flatters no held-out point."""
        data = job.data
        points = data.points[data.shuffled()[:_PROBED_POINTS]]
        crosses = choose_crosses(points, data.layout, data.Y.shape[1])
        return Choices(Differences.find(points, data.layout), crosses)

    def condition(self, job: Job, learned: Choices) -> Fitted:
        data = job.data
        layout = data.layout
        fold_of = fold_numbers(data, _FOLDS if len(data) < _MANY_POINTS else _FOLDS_OF_MANY)
        count, levels = _sizes(job, learned)
        chosen = np.sort(data.shuffled()[:count])
        boosted = data if count == len(data) else data.take(chosen)
        points = boosted.points

        targets = _targets(boosted, job.response)
        units = splitting_units(data)[chosen]
        tally = LevelTally(points, layout, learned.crosses, targets.Y, targets.weights, units)
        bins = Bins(points, layout, learned.differences, tally)
        host = job.backend.host
        by_fold = _boost(bins, targets, fold_of[chosen], fold_of.max() + 1, levels, host)

        features = Features(layout, learned.differences, tally.levels())
        held_out = np.empty(data.Y.shape)
        for fold, trees in enumerate(by_fold):
            _standardise(trees.leaves, job.response)
            as_if_new = tally.levels(held=fold_of[chosen] == fold)
            without = Ensemble(replace(features, levels=as_if_new), trees)
            held = np.flatnonzero(fold_of == fold)
            for part in blocks(len(held), count):
                held_out[held[part]] = without.values(points, data.points[held[part]], host)
        mean = SymmetricTrees(*map(np.concatenate, zip(*by_fold, strict=True)))
        mean.leaves[:] /= len(by_fold)
        return Fitted(Ensemble(features, mean), np.array([held_out] * len(data.units)))


def _sizes(job: Job, choices: Choices) -> tuple[int, int]:
    """Return how many points are boosted, and a tree's levels. The leaves get half the room."""
    n, targets = job.data.Y.shape
    room = job.plan.member_bytes
    per_leaf = _LEAF_BYTES * targets * _FOLDS * MOST_STAGES * STAGE
    leaves = min(2 * np.sqrt(2 * n), _MOST_LEAF_VALUES / targets, room / 2 / per_leaf)
    levels = int(np.clip(np.log2(leaves), 1, MOST_LEVELS))

    layout = job.data.layout
    figures = len(choices.crosses) * figure_count(targets)
    features = len(own_columns(layout)) + len(choices.differences) + figures
    of_levels = _CROSS_BYTES * len(choices.crosses) + _FIGURE_BYTES * figures
    of_points = job.data.points[0].nbytes + _POINT_BYTES + _TARGET_BYTES * targets
    per_point = (_FOLDS + 2) * features + of_levels + of_points
    affordable = max((room - per_leaf * 2**levels) // per_point, _FEWEST_POINTS)
    return min(n, _MOST_POINTS, affordable), levels


def _targets(data: TrainingSet, response: Response) -> Targets:
    weights = tempered(data.mass)
    if not isinstance(response, ClassResponse):
        return Targets(data.Y, weights, np.zeros(data.Y.shape[1]), of_classes=False)
    Y = response.scores(data.Y)[:, -data.Y.shape[1] :].clip(0, 1)
    logits = np.log(response.overall.clip(_LEAST_CHANCE))
    start = logits if Y.shape[1] > 1 else np.diff(logits)
    return Targets(Y.astype(np.float32), weights, start, of_classes=True)


def _standardise(leaves: Array, response: Response) -> None:
    """Turn logits into standardised scores. A single score counts once for each of two classes."""
    if isinstance(response, ClassResponse):
        sides = 2 if leaves.shape[1] == 1 else 1
        leaves /= sides * _LOGITS_PER_SCORE * response.standardiser.scale[:, None]


def _boost(
    bins: Bins, targets: Targets, fold_of: Array, count: int, levels: int, host: HostBackend
) -> list[SymmetricTrees]:
    """Return the trees of each of `count` folds."""
    folds = [Fold.without(fold_of == k, bins.without(k, fold_of), targets, k) for k in range(count)]
    rules = boosting_rules(targets, bins.codes, bins.counts)
    by_fold = boost_folds(folds, targets, rules, levels, host)
    for trees in by_fold:
        bins.undo(trees)
    return by_fold
