"""The compiled trees against slow and obvious ones."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax

from numkern.backends import Booster, BoostingRules, SymmetricTrees

BIN_COUNTS = np.array([5, 3, 16, 9, 2])
CODES = 2
RATE = 0.3
RIDGE = 1.5
ALL = 1e9  # features that are tried, or points that are drawn


def boost(backend, bins, Y, weights, count, levels, **rules):
    """Return some trees for the weighted points, and their sums at all points."""
    values = np.zeros((len(Y), bins.shape[1]), np.float32)
    booster = Booster(
        np.uint8(bins),
        np.float32(Y),
        np.float32(weights),
        values,
        np.ones(len(bins)),
        np.ones(1, "u8"),
    )
    trees = SymmetricTrees(
        np.empty((count, levels), np.int32),
        np.empty((count, levels), np.float32),
        np.empty((count, len(Y), 2**levels), np.float32),
    )
    exhaustive = BoostingRules(False, CODES, BIN_COUNTS, 16, ALL, ALL, RIDGE)
    backend.boost(booster, exhaustive._replace(**rules), RATE, trees)
    return trees, values


def answers(inputs, feature, threshold):
    return inputs[feature] != threshold if feature < CODES else inputs[feature] > threshold


def leaves_of(inputs, features, thresholds):
    questions = enumerate(zip(features, thresholds, strict=True))
    return sum(
        (answers(inputs, *own) << level for level, own in questions), 0 * inputs[0].astype(int)
    )


def derivatives(Y, values, weights, of_classes):
    if not of_classes:
        return weights * (Y - values), weights + 0 * Y
    chances = expit(values) if len(Y) == 1 else softmax(values, axis=0)
    return weights * (Y - chances), weights * chances * (1 - chances)


def problem(rng, targets, of_classes):
    """Return the bins of 400 points, and the targets and weights of the first 300."""
    bins = rng.integers(BIN_COUNTS[:, None], size=(5, 400))
    signal = (bins[0] == 2) + (bins[2] > 9) * bins[4] - bins[3] / 8
    Y = (signal + rng.normal(size=(targets, 400)) / 2 * np.arange(1, targets + 1)[:, None])[:, :300]
    if of_classes:
        Y = np.greater(Y, 0) if targets == 1 else Y.max(axis=0) == Y
    return bins, 1.0 * Y, 0.5 + rng.random(300)


@pytest.mark.parametrize("of_classes", [False, True])
def test_each_level_asks_the_question_of_most_gain(of_classes, backend, rng):
    bins, Y, weights = problem(rng, 1, of_classes)
    trees = boost(backend, bins, Y, weights, 6, 3, of_classes=of_classes)[0]
    bins = bins[:, :300]
    values = np.zeros(Y.shape)
    for features, thresholds, leaves in zip(*trees, strict=True):
        (descents,), (curvatures,) = derivatives(Y, values, weights, of_classes)
        for level in range(3):
            above = leaves_of(bins, features[:level], thresholds[:level])
            gains = {}
            for feature, count in enumerate(BIN_COUNTS):
                for threshold in range(count):
                    nodes = 2 * above + answers(bins, feature, threshold)
                    totals = np.bincount(nodes, curvatures) + RIDGE
                    gains[feature, threshold] = (np.bincount(nodes, descents) ** 2 / totals).sum()
            assert_allclose(gains[features[level], thresholds[level]], max(gains.values()), 1e-4)
        values += leaves[:, leaves_of(bins, features, thresholds)]
    assert 0 < np.mean(trees.features < CODES) < 1


@pytest.mark.parametrize("targets", [1, 3])
@pytest.mark.parametrize("of_classes", [False, True])
def test_leaves_take_newton_steps_on_all_weighted_points(targets, of_classes, backend, rng):
    bins, Y, weights = problem(rng, targets, of_classes)
    rules = {"of_classes": of_classes, "grid": 5, "tried": 2.0, "drawn": 100.0}
    trees, sums = boost(backend, bins, Y, weights, 10, 4, **rules)
    values = np.zeros(sums.shape)
    for features, thresholds, leaves in zip(*trees, strict=True):
        places = leaves_of(bins, features, thresholds)
        is_in = places[:300, None] == np.arange(16)
        descents, curvatures = derivatives(Y, values[:, :300], weights, of_classes)
        assert_allclose(leaves, RATE * (descents @ is_in) / (curvatures @ is_in + RIDGE), atol=1e-5)
        values += leaves[:, places]
    assert_allclose(sums, values, atol=1e-5)


def test_a_coarse_grid_on_few_points_reaches_every_threshold_and_no_other(backend, rng):
    bins = rng.integers(256, size=(1, 2000))
    rules = {"codes": 0, "bin_counts": np.array([256]), "grid": 9, "drawn": 200.0}
    for last_low in (0, 77, 254):
        Y = 1.0 * (bins > last_low)
        trees, sums = boost(backend, bins, Y, np.ones(2000), 600, 1, **rules)
        assert trees.thresholds.min() >= 0
        assert trees.thresholds.max() < 255
        assert_array_equal(sums.round(), Y)


def test_new_points_get_the_sum_of_their_leaves(backend, rng):
    inputs = np.float32(rng.integers(-1, 4, size=(5, 70)))
    trees = SymmetricTrees(
        np.int32(rng.integers(5, size=(9, 8))),
        np.float32(rng.integers(4, size=(9, 8))),
        np.float32(rng.normal(size=(9, 2, 256))),
    )
    sums = np.ones((2, 70))
    backend.add_trees(trees, CODES, inputs, sums)
    by_tree = [leaves[:, leaves_of(inputs, *own)] for *own, leaves in zip(*trees, strict=True)]
    assert_allclose(sums, 1 + np.sum(by_tree, axis=0, dtype=float))
