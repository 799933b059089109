"""The triplet loss of metric learning."""

from collections.abc import Mapping

import numpy as np

from .._parallel import Shards
from .._typing import Array
from ..backends import Backend
from ._pair_loss import PairShard

_MARGIN = 3.0  # without one, a triplet that is barely right teaches little more


class LogisticTripletLoss:
    """Implements `PairLoss` by log(1 + exp(3 + scale·(u_nearer − u_farther))), in a single group.

    Each triplet is two pairs in a row, the nearer first. Only their order counts, so a pair may
    be the nearer one of one triplet and the farther one of another, and no threshold is learned.
    """

    threshold = 0.0

    def __init__(self, scale: float) -> None:
        self.scale = scale

    def use(self, shards: Shards, most: int | None = None) -> None:
        self._shards = shards

    def __call__(self, W: Array) -> tuple[float, Array]:
        loss, gradient = self._shards.sums(_shard_means, {0: None}, W, self.scale)
        return loss, gradient


def _shard_means(
    shard: PairShard, backend: Backend, groups: Mapping[int, None], W: Array, scale: float
) -> tuple[float, Array]:
    xp = backend.xp
    embedding, pull_back = shard.features.times(W, backend, len(groups))
    distances = backend.pair_distances(embedding, shard.pairs.positions)
    excess = distances[0::2] - distances[1::2]
    count = len(excess)
    slopes = xp.empty(count)
    signs = xp.ones(count, np.int8)
    loss = backend.logistic(
        excess, signs, np.array([0, count]), scale, np.array([-_MARGIN]), slopes
    )[0, 0]
    by_pair = xp.column_stack([slopes, -slopes]).ravel()
    gradient = pull_back(backend.pair_gradient(embedding, shard.pairs, by_pair))
    return float(loss) / count, gradient * (2 * scale / count)
