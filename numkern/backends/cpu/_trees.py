"""Loops for gradient boosting of symmetric trees, in which all nodes of a level ask one question.

A point's leaf has a bit for each level. Arrays have the points on their last axis, so that asking
a question is one vectorised pass over a row.
"""

import math
from typing import NamedTuple

import numpy as np

from ..._typing import Array
from .._interface import Booster, BoostingRules, SymmetricTrees
from ._jit import exp_minus, helper, jit

# Knuth's linear congruential generator, of which only the high half is used.
_MULTIPLIER = np.uint64(6364136223846793005)
_INCREMENT = np.uint64(1442695040888963407)
# A gradient and a curvature are packed in the halves of an integer, so one addition sums both.
_HALF = 32
_PACKED_TOTAL = 2.0**30
_LARGEST_LOGIT = 30.0
_LARGEST_ODDS = math.exp(_LARGEST_LOGIT)
_TINY = 1e-30
_BY_USE = 0.5  # of a feature's chance of being tried, follows how often it was chosen before


class _Sample(NamedTuple):
    """Room for the points that choose a tree's questions."""

    points: Array
    chances: Array  # with which they were drawn
    packed: Array  # their derivatives
    nodes: Array


@helper
def _uniform(state: Array) -> float:
    state[0] = state[0] * _MULTIPLIER + _INCREMENT
    return float(np.int64(state[0] >> np.uint64(_HALF)) * 2.0**-_HALF)


@helper
def _ask(values: Array, threshold: float, is_code: bool, level: int, leaves: Array) -> None:
    """Set the level's bit of the points whose code differs, or whose number is above."""
    bit = np.uint8(1 << level)
    if is_code:
        for i in range(len(values)):
            leaves[i] |= bit if values[i] != threshold else np.uint8(0)
    else:
        for i in range(len(values)):
            leaves[i] |= bit if values[i] > threshold else np.uint8(0)


@helper
def _add_leaves(values: Array, leaves: Array, sums: Array) -> None:
    for target in range(len(sums)):
        for i in range(len(leaves)):
            sums[target, i] += values[target, leaves[i]]


def add_trees(trees: SymmetricTrees, codes: int, inputs: Array, sums: Array) -> None:
    """Implements `HostBackend.add_trees`."""
    _add_trees(trees, codes, inputs, sums, np.empty(inputs.shape[1], np.uint8))


@jit
def _add_trees(
    trees: SymmetricTrees, codes: int, inputs: Array, sums: Array, leaves: Array
) -> None:
    for tree in range(len(trees.features)):
        leaves[:] = 0
        for level in range(trees.features.shape[1]):
            feature = trees.features[tree, level]
            _ask(inputs[feature], trees.thresholds[tree, level], feature < codes, level, leaves)
        _add_leaves(trees.leaves[tree], leaves, sums)


@helper
def _probabilities(logits: Array, totals: Array, out: Array) -> None:
    """A single logit stands against one of zero."""
    targets, n = out.shape
    totals[:] = targets == 1
    for target in range(targets):
        for i in range(n):
            below_largest = min(max(_LARGEST_LOGIT - logits[target, i], 0.0), 2 * _LARGEST_LOGIT)
            out[target, i] = _LARGEST_ODDS * exp_minus(below_largest)
            totals[i] += out[target, i]
    for target in range(targets):
        for i in range(n):
            out[target, i] /= totals[i]


@helper
def _derivatives(
    Y: Array, weights: Array, values: Array, of_classes: bool, descents: Array, curvatures: Array
) -> None:
    """Write minus the loss's gradient, and the diagonal of its Hessian."""
    if of_classes:
        _probabilities(values, descents[0], curvatures)
    for target in range(len(Y)):
        if of_classes:
            for i in range(len(weights)):
                chance = curvatures[target, i]
                descents[target, i] = weights[i] * (Y[target, i] - chance)
                curvatures[target, i] = weights[i] * chance * (np.float32(1) - chance)
        else:
            for i in range(len(weights)):
                descents[target, i] = weights[i] * (Y[target, i] - values[target, i])
                curvatures[target, i] = weights[i]


@helper
def _draw_target(curvatures: Array, random: Array, totals: Array) -> int:
    """Return any number with equal chance, or a class by how much doubt about it is left."""
    running = 0.0
    for target in range(len(curvatures)):
        for i in range(curvatures.shape[1]):
            running += curvatures[target, i]
        totals[target] = running
    drawn = _uniform(random) * running
    target = 0
    while totals[target] < drawn:
        target += 1
    return target


@helper
def _draw_points(
    descents: Array, curvatures: Array, wanted: float, random: Array, sample: _Sample
) -> tuple[int, float]:
    """Draw about so many points, by the size of their derivatives, and pack those without bias.

    Return the number of points, and what a curvature of 1 is once it is packed.
    """
    points, chances, packed, _ = sample
    all_descents = _TINY
    all_curvatures = _TINY
    for i in range(len(descents)):
        all_descents += abs(descents[i])
        all_curvatures += curvatures[i]
    by_descent = wanted / 2 / all_descents
    by_curvature = wanted / 2 / all_curvatures
    count = 0
    for i in range(len(descents)):
        chance = min(by_descent * abs(descents[i]) + by_curvature * curvatures[i], 1.0)
        points[count] = i
        chances[count] = chance
        count += _uniform(random) < chance

    drawn_descents = _TINY
    drawn_curvatures = _TINY
    for k in range(count):
        drawn_descents += abs(descents[points[k]] / chances[k])
        drawn_curvatures += curvatures[points[k]] / chances[k]
    descent_unit = _PACKED_TOTAL / drawn_descents
    curvature_unit = _PACKED_TOTAL / drawn_curvatures
    for k in range(count):
        descent = np.int64(descents[points[k]] / chances[k] * descent_unit)
        curvature = np.int64(curvatures[points[k]] / chances[k] * curvature_unit)
        packed[k] = (descent << _HALF) + curvature
    return count, curvature_unit


@helper
def _gain(packed: int, ridge: np.float32) -> np.float32:
    """Return how much a Newton step on one leaf lowers the loss, up to a factor."""
    descent = np.float32(np.int32(packed >> _HALF))
    return np.float32(descent * descent / (np.float32(np.int32(packed)) + ridge))


@helper
def _best_cut(sums: Array, cuts: int, totals: Array, ridge: np.float32) -> tuple[float, int]:
    """Return the largest gain and its cut, given each node's sum on one side of each cut."""
    nodes = len(totals)
    best_gain = np.float32(-1)
    best_cut = 0
    for cut in range(cuts):
        gain = np.float32(0)
        for node in range(nodes):
            side = sums[np.uint64(cut * nodes + node)]
            gain += _gain(side, ridge) + _gain(totals[node] - side, ridge)
        if gain > best_gain:
            best_gain = gain
            best_cut = cut
    return float(best_gain), best_cut


@helper
def _best_question(
    booster: Booster,
    rules: BoostingRules,
    sample: _Sample,
    count: int,
    leaves: Array,
    level: int,
    ridge: np.float32,
    sums: Array,
) -> tuple[int, int]:
    """Return the best of some random features, and the bin with which to compare it.

    `sums` has room for each node's sum in each cell of the grid, and after those for its total.
    """
    random = booster.random
    features = len(booster.bins)
    width = 1 << level
    points, _, packed, nodes = sample
    totals = sums[len(sums) - width :]
    totals[:] = 0
    for k in range(count):
        nodes[k] = leaves[points[k]]
        totals[nodes[k]] += packed[k]
    all_uses = 0.0
    for feature in range(features):
        all_uses += booster.uses[feature]
    evenly = rules.tried * (1 - _BY_USE) / features
    per_use = rules.tried * _BY_USE / all_uses
    certain = np.int64(_uniform(random) * features)
    best = (-1.0, 0, 0)
    for feature in range(features):
        if _uniform(random) > evenly + per_use * booster.uses[feature] and feature != certain:
            continue
        # Bins are merged into a coarse grid, whose random offset gives every threshold a chance.
        last = rules.bin_counts[feature] - 1
        shift = 0
        while last > (rules.grid - 1) << shift:
            shift += 1
        offset = np.int64(_uniform(random) * (1 << shift))
        cuts = (last + offset) >> shift
        sums[: (cuts + 1) * width] = 0
        bins = booster.bins[feature]
        for k in range(count):
            merged = (bins[points[k]] + offset) >> shift
            sums[np.uint64((merged << level) + nodes[k])] += packed[k]
        if feature < rules.codes:
            cuts += 1
        else:
            for cut in range(1, cuts):
                for node in range(width):
                    sums[np.uint64(cut * width + node)] += sums[np.uint64((cut - 1) * width + node)]
        gain, cut = _best_cut(sums, cuts, totals, ridge)
        if gain > best[0]:
            best = (gain, feature, ((cut + 1) << shift) - 1 - offset)
    return best[1], best[2]


@helper
def _fill_leaves(
    descents: Array,
    curvatures: Array,
    leaves: Array,
    rate: float,
    ridge: float,
    sums: Array,
    out: Array,
) -> None:
    """Write a share of each leaf's Newton step, for each target."""
    for target in range(len(out)):
        for leaf in range(len(sums)):
            sums[leaf, 0] = 0
            sums[leaf, 1] = 0
        for i in range(descents.shape[1]):
            sums[leaves[i], 0] += descents[target, i]
            sums[leaves[i], 1] += curvatures[target, i]
        for leaf in range(len(sums)):
            out[target, leaf] = rate * sums[leaf, 0] / (sums[leaf, 1] + ridge)


def boost(booster: Booster, rules: BoostingRules, rate: float, trees: SymmetricTrees) -> None:
    """Implements `HostBackend.boost`. It allocates for the loop, which then compiles faster."""
    targets, n = booster.Y.shape
    width = trees.leaves.shape[2]
    sample = _Sample(
        points=np.empty(n, np.uint32),
        chances=np.empty(n, np.float32),
        packed=np.empty(n, np.int64),
        nodes=np.empty(n, np.uint8),
    )
    _boost(
        booster,
        rules,
        rate,
        trees,
        sample,
        descents=np.empty((targets, n), np.float32),
        curvatures=np.empty((targets, n), np.float32),
        leaves=np.empty(booster.bins.shape[1], np.uint8),
        target_sums=np.empty(targets),
        node_sums=np.empty((rules.grid + 1) * width, np.int64),
        leaf_sums=np.empty((width, 2)),
    )


@jit
def _boost(
    booster: Booster,
    rules: BoostingRules,
    rate: float,
    trees: SymmetricTrees,
    sample: _Sample,
    descents: Array,
    curvatures: Array,
    leaves: Array,
    target_sums: Array,
    node_sums: Array,
    leaf_sums: Array,
) -> None:
    bins, Y, weights, values, uses, random = booster
    for tree in range(len(trees.features)):
        _derivatives(Y, weights, values, rules.of_classes, descents, curvatures)
        target = _draw_target(curvatures, random, target_sums)
        count, unit = _draw_points(
            descents[target], curvatures[target], rules.drawn, random, sample
        )
        ridge = np.float32(min(rules.ridge * unit, 1 / _TINY))
        leaves[:] = 0
        for level in range(trees.features.shape[1]):
            feature, bin_ = _best_question(
                booster, rules, sample, count, leaves, level, ridge, node_sums
            )
            trees.features[tree, level] = feature
            trees.thresholds[tree, level] = bin_
            uses[feature] += 1
            _ask(bins[feature], np.uint8(bin_), feature < rules.codes, level, leaves)
        steps = trees.leaves[tree]
        _fill_leaves(descents, curvatures, leaves, rate, rules.ridge, leaf_sums, steps)
        _add_leaves(steps, leaves, values)
