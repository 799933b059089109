"""The fitted trees."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...._gp import Layout
from ...._operators import map_blocks
from ...._state import Record, check_fields, require
from ...._typing import Array
from ....backends import Backend, SymmetricTrees
from .._member import PREDICTORS
from ._features import Features, short_codes

#: The levels of a tree, so that a leaf is a byte.
MOST_LEVELS = 8

_COPIES = 4  # of a row of features in float64, while they are found
_BLOCK_POINTS = 1024  # whose features stay in the cache, and repay reading all the leaves


@PREDICTORS.tagged("trees")
@dataclass(frozen=True)
class Ensemble:
    """Implements `Predictor`, on the host: the sum of the trees' leaves."""

    features: Features
    trees: SymmetricTrees

    def values(self, training: Array, new: Array, backend: Backend) -> Array:
        host = backend.host
        codes = len(short_codes(self.features.layout))
        targets = self.trees.leaves.shape[1]

        def task(points: Array) -> Array:
            sums = np.zeros((targets, len(points)))
            host.add_trees(self.trees, codes, self.features(points), sums)
            return sums.T

        width = _COPIES * self.features.width + targets
        return map_blocks(task, new, width, host, _BLOCK_POINTS * width)

    def state(self) -> Record:
        return self.features.state() | self.trees._asdict()

    @classmethod
    def restore(cls, saved: Record, layout: Layout, points: int, targets: int) -> Self:
        """Undo `state`. The compiled loop checks no index, so each is checked here."""
        features = Features.restore(saved, layout, targets)
        declared = {
            "features": "index trees levels",
            "thresholds": "real trees levels",
            "leaves": "real trees targets leaves",
        }
        sizes = {"targets": targets}
        check_fields(saved, declared, sizes)
        require(sizes["levels"] <= MOST_LEVELS, "features")
        require(sizes["leaves"] == 2 ** sizes["levels"], "leaves")
        require(saved["features"].max() < features.width, "features")
        trees = SymmetricTrees(
            np.ascontiguousarray(saved["features"], np.int32),
            np.ascontiguousarray(saved["thresholds"], np.float32),
            np.ascontiguousarray(saved["leaves"], np.float32),
        )
        return cls(features, trees)
