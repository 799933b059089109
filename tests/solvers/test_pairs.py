import numpy as np

from numkern._metric._pairs import group_rows, random_pairs
from numkern._parallel._shards import GROUP_ROWS


def test_random_pairs_are_balanced_and_skip_lone_rows(rng):
    labels = rng.permutation([0] * 50 + [1] * 2 + [2])
    pairs = random_pairs(labels, 3, np.random.RandomState(0))
    similar = labels[pairs[:, 0]] == labels[pairs[:, 1]]
    assert (pairs[:, 0] != pairs[:, 1]).all()
    assert (np.bincount(pairs[similar, 0], minlength=53) == 3 * (labels < 2)).all()
    assert (np.bincount(pairs[~similar, 0]) == 3).all()


def test_groups_are_bounded_and_keep_small_classes_together(rng):
    labels = np.concatenate([np.zeros(20_000, int), 1 + np.arange(9000) // 3])
    groups = group_rows(rng.permutation(29_000), labels, np.random.RandomState(0))
    assert sorted(np.concatenate(groups)) == list(range(29_000))
    assert max(map(len, groups)) <= GROUP_ROWS
    assert sum(len(set(labels[group]) - {0}) for group in groups) < 3000 + len(groups)
    assert all(0.6 < np.mean(labels[group] == 0) < 0.8 for group in groups)
