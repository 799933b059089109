"""Which outputs share a blend, and so its kernels. One that suits another badly drags it down."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from .._blocks import spaced_rows
from .._typing import Array

#: The points' mean targets, in deviations, are within float32's rounding of zero.
NO_SIGNAL = 1e-6
_MOST_BLENDS = 4  # for the targets, and as many for their warps; each costs a whole fit
_ALIKE = 0.95  # the correlation from which outputs lose nothing by sharing
_MOST_POINTS = 4096


def bundle_outputs(Y: Array, warps: int) -> Array:
    """Return the number of each output's blend, or −1 if it is constant. The last are warps."""
    bundles = np.full(Y.shape[1], -1)
    varies = np.abs(Y).max(axis=0) >= NO_SIGNAL
    is_warp = np.arange(Y.shape[1]) >= Y.shape[1] - warps
    for own in (varies & ~is_warp, varies & is_warp):
        bundles[own] = (
            bundles.max() + 1 + _clusters(Y[np.ix_(spaced_rows(len(Y), _MOST_POINTS), own)])
        )
    return bundles


def _clusters(Y: Array) -> Array:
    if Y.shape[1] < 2:
        return np.zeros(Y.shape[1], int)
    Y = Y - Y.mean(axis=0, dtype=float)
    Y /= np.linalg.norm(Y, axis=0).clip(NO_SIGNAL)
    tree = linkage(squareform((1 - np.abs(Y.T @ Y)).clip(0), checks=False), "complete")
    clusters = fcluster(tree, 1 - _ALIKE, "distance")
    if clusters.max() > _MOST_BLENDS:
        clusters = fcluster(tree, _MOST_BLENDS, "maxclust")
    return np.asarray(clusters - 1)
