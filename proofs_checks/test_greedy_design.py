"""Rows that are chosen one at a time gain most of the information that the best batch would."""

from itertools import combinations

import numpy as np
from hypothesis import strategies as st

from .internals import informative_rows
from .ledger import holds, press
from .strategies import generators, powers

designs = {
    "random": generators,
    "pending": st.integers(0, 2),
    "count": st.integers(1, 4),
    "signal": powers(-1, 2),
}
ROWS = 9


def covariances_of(random, signal):
    features = random.normal(size=(random.integers(1, 3), ROWS, random.integers(1, 6)))
    return signal * features @ features.mT


def information(covariances, rows):
    own = covariances[:, rows][:, :, rows]
    return np.linalg.slogdet(np.eye(len(rows)) + own)[1].sum()


@holds(60, **designs)
def test_each_choice_adds_the_most(random, pending, count, signal):
    covariances = covariances_of(random, signal)
    taken = list(range(pending))
    for row in informative_rows(covariances, pending, count):
        best = max(information(covariances, [*taken, k]) for k in range(ROWS) if k not in taken)
        taken.append(row)
        np.testing.assert_allclose(information(covariances, taken), best, 1e-9)


@holds(60, **designs)
def test_the_guarantee(random, pending, count, signal):
    covariances = covariances_of(random, signal)
    settled = list(range(pending))

    def gain(rows):
        return information(covariances, [*settled, *rows]) - information(covariances, settled)

    best = max(map(gain, combinations(range(pending, ROWS), count)))
    promised = (1 - (1 - 1 / count) ** count) * best
    press(promised, gain(informative_rows(covariances, pending, count)), 1e-9)
