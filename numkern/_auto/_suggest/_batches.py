"""Filling a batch one choice at a time, each given those before it."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from ..._typing import Array

# A batch runs from timid to bold, as the deviations count from the one to the other many times.
# A model of a few rows may be far too sure or far too unsure, and some choice then suits either.
_BOLDNESS = (0.17, 2.1)
_TIE_BREAK = 1e-9  # of the utility itself, for when no draw improves on the best


class Gain(Protocol):
    """What each row would add to those that are taken."""

    def gains(self, progress: float) -> Array:
        """Return a number for each row, when that share of the batch is filled."""

    def take(self, row: int) -> None:
        """Count a row as run."""


def fill_batch(gain: Gain, pending: int, count: int, near: Callable[[int], Array]) -> list[int]:
    """Return so many rows after the first `pending`. Those `near` a taken one come last."""
    taken = list(range(pending))
    is_near = np.zeros(len(near(0)), bool)
    for step in range(pending + count):
        if step >= pending:
            gains = gain.gains((step - pending + 0.5) / count)
            gains[taken] = -np.inf
            gains[is_near & ~is_near.all()] = -np.inf
            taken.append(int(gains.argmax()))
        gain.take(taken[step])
        is_near |= near(taken[step])
    return taken[pending:]


class Improvement:
    """The expected rise of the best utility, over joint draws of the rows' targets.

    A row that is much like a taken one is best in the same draws, and so adds little.
    """

    def __init__(self, means: Array, errors: Array, observed: Array, directions: Array) -> None:
        """`errors` are (rows, draws, targets), and each draw has its own of the `directions`."""
        self._means = means[:, None]
        self._errors = errors
        self._directions = directions
        self._best = np.array([utility(observed, own).max() for own in directions])
        self._taken: list[int] = []

    def gains(self, progress: float) -> Array:
        boldness = np.exp(np.interp(progress, [0, 1], np.log(_BOLDNESS)))
        utilities = utility(self._means + boldness * self._errors, self._directions)
        best = np.vstack([self._best, utilities[self._taken]]).max(axis=0)
        return np.asarray(((utilities - best).clip(0) + _TIE_BREAK * utilities).mean(axis=1))

    def take(self, row: int) -> None:
        self._taken.append(row)


def utility(values: Array, directions: Array) -> Array:
    """Return how far targets, on the last axis, reach along directions from the origin.

    Every point of a Pareto front is the best in some direction, even where the front is not convex.
    """
    return np.asarray((values / directions).min(axis=-1))


class Information:
    """The rise of Σ log det(I + C_SS) for the taken rows S. Each C is in its noise's variance."""

    def __init__(self, covariances: Array) -> None:
        self._covariances = covariances

    def gains(self, progress: float) -> Array:
        return np.asarray(np.log1p(self._covariances.diagonal(0, 1, 2).clip(0)).sum(axis=0))

    def take(self, row: int) -> None:
        for covariance in self._covariances:
            shared = covariance[row] / np.sqrt(1 + covariance[row, row])
            covariance -= np.outer(shared, shared)
