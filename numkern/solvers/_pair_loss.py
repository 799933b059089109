"""The pair loss of metric learning, summed over shards."""

from dataclasses import dataclass

import numpy as np

from .._typing import Array
from ..backends import Backend, Shards
from ..kernels._features import Features


@dataclass(frozen=True)
class PairShard:
    """The features of some rows, and pairs among them with signs t: 1 if similar, −1 if not."""

    features: Features
    pairs: Array
    signs: Array

    @classmethod
    def of(cls, features: Features, pairs: Array, similar: Array) -> "PairShard":
        positions = np.uint16 if features.size <= 2**16 else np.int64
        return cls(features, pairs.astype(positions, "C"), np.where(similar, 1, -1).astype(np.int8))


class PairLoss:
    """The mean over pairs of log(1 + exp(t·(scale·u − threshold))), as a function of W.

    u is a pair's squared distance under ΦW. A threshold of None is learned: each call minimises
    over it, so that the solvers see W alone. Each shard does so for itself, which takes no second
    pass over the rows, and `threshold` is their mean.
    """

    def __init__(self, scale: float, threshold: float | None) -> None:
        self.scale, self.threshold, self._learned = scale, threshold or 0.0, threshold is None

    def use(self, shards: Shards, most: int | None = None) -> None:
        """Set the `PairShard`s, of which only the first `most` count."""
        self._shards, self._chosen = shards, dict.fromkeys(range(len(shards.sizes))[:most])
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
    _: None,
    W: Array,
    scale: float,
    threshold: float,
    learn: bool,
) -> tuple[float, Array, float, int]:
    """Return the summed loss, its gradient over 2·scale, threshold·pairs and the pairs."""
    count = len(shard.signs)
    if learn and abs(shard.signs.sum()) == count:  # an infinite threshold would satisfy them all
        return 0.0, np.zeros(W.shape), 0.0, 0
    embedding, pull_back = shard.features.times(W, backend)
    distances, slopes = backend.pair_distances(embedding, shard.pairs), np.empty(count)
    low, high, reach = -np.inf, np.inf, 4.0
    for _attempt in range(200):
        loss, slope, bend = backend.logistic(distances, shard.signs, scale, threshold, slopes)
        # Newton's method, kept inside a bracket because the loss is nearly linear far out.
        moved = threshold + float(np.clip(slope / max(bend, 1e-100), -reach, reach))
        if not (learn and slope**2 > 1e-13 * bend * loss and moved != threshold):
            break
        low, high = (threshold, high) if slope > 0 else (low, threshold)
        threshold, reach = moved if low < moved < high else (low + high) / 2, 2 * reach
    gradient = pull_back(backend.pair_gradient(embedding, shard.pairs, slopes))
    return loss, gradient, threshold * count, count
