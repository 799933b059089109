"""Checking and sorting dense rows where they lie, on a GPU."""

from collections.abc import Collection

import numpy as np

from .._blocks import blocks
from .._typing import Array
from ..backends import namespace, to_host

_SORTED_COLUMNS = 4  # at a time; of real numbers, the first ones already tell all rows apart


def is_sound(X: Array, dtypes: Collection[object], most_axes: int) -> bool:
    """Return whether an array needs no conversion and has no fault. If not, the host says why."""
    if not (2 <= X.ndim <= most_axes and X.size and X.dtype in dtypes):
        return False
    return bool(namespace(X).isfinite(X.sum(dtype=np.float64)))


def ranks_on_gpu(X: Array) -> Array:
    """Return each row's place in lexicographic order, on the host."""
    xp = namespace(X)
    n = len(X)
    ranks = xp.zeros(n)
    for part in blocks(X.shape[1], _SORTED_COLUMNS):
        columns = X[:, part].T.astype(np.float64) + 0.0  # −0.0 becomes 0.0
        keys = xp.ascontiguousarray(xp.vstack([columns[::-1], ranks[None]]))  # the last key leads
        order = xp.lexsort(keys)
        keys = keys[:, order]
        differs = (keys[:, 1:] != keys[:, :-1]).any(axis=0)
        ranks = xp.zeros(n)
        ranks[order[1:]] = differs.cumsum(dtype=np.float64)
        if differs.all():
            break
    return np.asarray(to_host(ranks), np.int64)
