import numpy as np

from numkern.solvers._pairs import random_pairs


def test_random_pairs_are_balanced_and_skip_lone_rows(rng):
    labels = rng.permutation([0] * 50 + [1] * 2 + [2])
    pairs = random_pairs(labels, 3, np.random.RandomState(0))
    similar = labels[pairs[:, 0]] == labels[pairs[:, 1]]
    assert (pairs[:, 0] != pairs[:, 1]).all()
    assert (np.bincount(pairs[similar, 0], minlength=53) == 3 * (labels < 2)).all()
    assert (np.bincount(pairs[~similar, 0]) == 3).all()
