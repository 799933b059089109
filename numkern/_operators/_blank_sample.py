"""A stand-in for the training rows' statistics, with which a fit plans before it allocates."""

import numpy as np
from scipy import sparse

from .._memory import FLOAT, FLOAT_WITH_MARGIN
from .._typing import Array
from ._pairwise import OnColumns
from ._sample import Sample

_POSITION_BYTES = 96  # Python integers in the kernel's tuple and the domain's, and while indexing


class BlankSample(Sample):
    """Answers without reading a row, and adds up the memory that true answers would take.

    Kernels that are fixed on it have the right form, from which a fit plans its memory.
    """

    def answer_bytes(self) -> int:
        """Return the memory for finding and keeping the true answers to what was asked so far."""
        widths = [len(mean) for mean, _ in self._moments.values()]
        width = max(widths, default=0)
        used = min(width, self._X.nnz) if sparse.issparse(self._X) else width
        floats = 2 * sum(widths) + (len(self._standardised) + 1) * width
        positions = sum(len(each or ()) for _, each in self._positions.values())
        return int(FLOAT * floats + FLOAT_WITH_MARGIN * used + _POSITION_BYTES * positions)

    def total_variance(self, pairwise: OnColumns) -> float:
        self.moments(pairwise)
        return 1.0

    def median_distance(self, pairwise: OnColumns) -> float:
        self._table()
        return 1.0

    def neighbour_distances(
        self, pairwise: OnColumns, rank: int, units: Array | None
    ) -> tuple[Array, Array]:
        self._table()
        return np.ones(1), np.ones(1)

    def _find_moments(self, pairwise: OnColumns) -> tuple[Array, Array]:
        zeros = np.broadcast_to(0.0, pairwise.columns_read(self._X.shape[1]))
        return zeros, zeros

    @staticmethod
    def _scales(variance: Array, total_variance: float) -> Array:
        return np.broadcast_to(total_variance, len(variance))
