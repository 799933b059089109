"""The pair loss of metric learning, summed over shards."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol

import numpy as np

from .._operators import Features
from .._parallel import Shards
from .._typing import Array
from ..backends import Backend, Pairs, to_host

# The search for a threshold.
_NEWTON_STEPS = 200
_FIRST_REACH = 4.0  # the longest first step; each later one may be twice as long
_FLAT = 1e-100  # stands in for a curvature that underflowed
_SETTLED = 1e-13  # the share of the loss that a further step could still remove


@dataclass(frozen=True)
class PairShard:
    """The features of some rows, and pairs among them with signs t: 1 if similar, −1 if not."""

    features: Features
    pairs: Pairs
    signs: Array
    bounds: Array  # where each group's pairs start, and where the last end
    mixed: Array  # whether each group has pairs of both signs

    @classmethod
    def of(
        cls, features: Features, positions: Array, similar: Array, backend: Backend
    ) -> "PairShard":
        """Take pairs on the device, each within one group."""
        xp = backend.xp
        bounds = np.array([0, len(positions)])
        if len(features.groups) > 1:
            order = xp.argsort(positions[:, 0], kind="stable")
            positions = positions[order]
            similar = similar[order]
            edges = backend.put(np.array([0, *(g.stop for g in features.groups)]), positions.dtype)
            bounds = to_host(xp.searchsorted(xp.ascontiguousarray(positions[:, 0]), edges))
        counts = [similar[a:b].sum() for a, b in pairwise(bounds.tolist())]
        alike = to_host(xp.stack(counts))
        signs = 2 * similar.astype(np.int8) - 1
        mixed = (alike > 0) & (alike < np.diff(bounds))
        return cls(features, backend.pairs(positions, features.size), signs, bounds, mixed)


class PairLoss(Protocol):
    """A mean over pairs, as a function of W, which judges scale·u against a threshold."""

    scale: float
    threshold: float

    def use(self, shards: Shards, most: int | None = None) -> None:
        """Set the `PairShard`s, of which only the first `most` groups count."""

    def __call__(self, W: Array) -> tuple[float, Array]:
        """Return the value and the gradient."""


class LogisticPairLoss:
    """Implements `PairLoss` by log(1 + exp(t·(scale·u − threshold))).

    u is a pair's squared distance under ΦW. A threshold of None is learned: each call minimises
    over it, so that the solvers see W alone. Each group does so for itself, which takes no second
    pass over the rows, and `threshold` is their mean.
    """

    def __init__(self, scale: float, threshold: float | None) -> None:
        self.scale = scale
        self.threshold = threshold or 0.0
        self._learned = threshold is None

    def use(self, shards: Shards, most: int | None = None) -> None:
        self._shards = shards
        self._chosen = dict.fromkeys(range(len(shards.sizes))[:most])
        self._last: tuple[Array, tuple[float, Array]] | None = None

    def __call__(self, W: Array) -> tuple[float, Array]:
        if self._last is None or self._last[0] is not W:  # a solver's result is often asked again
            self._last = W, self._evaluate(W)
        return self._last[1]

    def _evaluate(self, W: Array) -> tuple[float, Array]:
        loss, gradient, thresholds, count = self._shards.sums(
            _shard_sums, self._chosen, W, self.scale, self.threshold, self._learned
        )
        if self._learned and count and np.isfinite(loss):
            self.threshold = thresholds / count
        return loss / max(count, 1), gradient * (2 * self.scale / max(count, 1))


def _shard_sums(
    shard: PairShard,
    backend: Backend,
    groups: Mapping[int, None],
    W: Array,
    scale: float,
    threshold: float,
    learn: bool,
) -> tuple[float, Array, float, int]:
    """Return the summed loss, its gradient over 2·scale, threshold·pairs and the pairs."""
    bounds = shard.bounds[: len(groups) + 1]
    sizes = np.diff(bounds)
    count = int(bounds[-1])
    # An infinite threshold would satisfy a group of one sign, so such a group is left out.
    counted = shard.mixed[: len(groups)] if learn else sizes > 0
    if not counted.any():
        return 0.0, np.zeros(W.shape), 0.0, 0
    embedding, pull_back = shard.features.times(W, backend, len(groups))
    distances = backend.pair_distances(embedding, shard.pairs.positions[:count])
    slopes = backend.xp.empty(count)

    def sums_at(thresholds: Array) -> Array:
        return backend.logistic(distances, shard.signs, bounds, scale, thresholds, slopes)

    thresholds = np.full(len(groups), threshold)
    if learn:
        thresholds, loss = _best_thresholds(sums_at, thresholds, counted)
    else:
        loss = sums_at(thresholds)[0]
    for group in np.flatnonzero(~counted):
        slopes[bounds[group] : bounds[group + 1]] = 0
    gradient = pull_back(backend.pair_gradient(embedding, shard.pairs, slopes))
    sizes = sizes[counted]
    return (
        float(loss[counted].sum()),
        gradient,
        float(thresholds[counted] @ sizes),
        int(sizes.sum()),
    )


def _best_thresholds(
    sums_at: Callable[[Array], Array], thresholds: Array, counted: Array
) -> tuple[Array, Array]:
    """Return the threshold that minimises each `counted` group's loss, and the losses.

    This is Newton's method, kept inside a bracket because the loss is nearly linear far out.
    """
    low = np.full(len(thresholds), -np.inf)
    high = np.full(len(thresholds), np.inf)
    reach = _FIRST_REACH
    for _ in range(_NEWTON_STEPS):
        loss, slope, curvature = sums_at(thresholds)
        with np.errstate(invalid="ignore", over="ignore"):
            moved = thresholds + (slope / np.maximum(curvature, _FLAT)).clip(-reach, reach)
            moving = counted & (slope**2 > _SETTLED * curvature * loss) & (moved != thresholds)
            if not moving.any():
                break
            low = np.where(slope > 0, thresholds, low)
            high = np.where(slope > 0, high, thresholds)
            moved = np.where((low < moved) & (moved < high), moved, (low + high) / 2)
        thresholds = np.where(moving, moved, thresholds)
        reach *= 2
    return thresholds, loss
