"""Blending learned functions with the geometry that the input had before any label was seen."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from .._typing import TINY, Array

# Whitening stops at this share of a typical within-class variance. Directions that are quieter
# than that may be so only in the classes that were seen.
_RIDGE = 0.2
# Few pairs add to that ridge this many times the scatter's effective dimension, over their number.
_SAMPLING_RIDGE = 3

_EQUAL_ROWS = 1e-14  # a smaller squared difference, beside the largest coordinate, is rounding


@dataclass(frozen=True)
class Geometry:
    """Some rows' centred coordinates, and a map that evens out how similar rows differ in them."""

    coordinates: Array
    whitening: Array

    @classmethod
    def of(cls, coordinates: Array, similar_pairs: Array) -> Self:
        """Take centred coordinates, and the positions of pairs of similar rows."""
        size = max(np.abs(coordinates).max(), TINY)
        variances, axes = np.linalg.eigh(_scatter(coordinates / size, similar_pairs))
        variances = variances.clip(0)
        if not variances.sum() > _EQUAL_ROWS * len(similar_pairs):  # they favour no direction
            return cls(coordinates, np.eye(len(axes)) / size)
        # Unlike the plain mean, this ignores any number of nearly constant columns.
        typical = np.average(variances, weights=variances)
        dimension = variances.sum() / typical
        ridge = _RIDGE + _SAMPLING_RIDGE * dimension / len(similar_pairs)
        # The symmetric root, so that each output stays near its own column, whatever the rounding.
        return cls(coordinates, (axes / np.sqrt(variances / typical + ridge)) @ axes.T / size)

    def blend(self, values: Array, share: float, width: int) -> tuple[Array, Array]:
        """Return the maps from functions, and from coordinates, to `width` outputs.

        The geometry gets that `share` of the variance, which in all stays that of the functions'
        `values` on these rows. If there is no room for both, the principal axes are kept.
        """
        count = values.shape[1]
        values = values - values.mean(axis=0)
        whitened = self.coordinates @ self.whitening
        stretch = np.sqrt(share * np.vdot(values, values) / max(np.vdot(whitened, whitened), TINY))
        shrink = np.sqrt(1 - share)
        axes = np.eye(count + whitened.shape[1])
        if width < len(axes):
            joined = np.hstack([shrink * values, stretch * whitened])
            axes = np.linalg.eigh(joined.T @ joined)[1][:, ::-1][:, :width]
            axes = axes * np.where(((joined @ axes) ** 3).sum(axis=0) < 0, -1, 1)  # a fixed sign
        return shrink * axes[:count], stretch * self.whitening @ axes[count:]


def _scatter(rows: Array, pairs: Array) -> Array:
    """Return the sum of the outer products of the pairs' differences, without forming those."""
    n = len(rows)
    links = sparse.csr_array((np.ones(len(pairs)), (pairs[:, 0], pairs[:, 1])), shape=(n, n))
    links = links + links.T
    return np.asarray(rows.T @ (links.sum(axis=1)[:, None] * rows - links @ rows))
