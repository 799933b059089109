"""Stacking small problems, so that a GPU works on many at once. A CPU's batch is one problem."""

from collections.abc import Sequence

import numpy as np

from .._blocks import blocks
from .._typing import Array
from ._interface import Backend


def cut_batches(count: int, size: int, at_once: int, backend: Backend) -> list[slice]:
    """Cut `count` problems of up to `size` points into batches, with room for `at_once` of them."""
    return blocks(count, max(min(at_once, backend.batch_entries // size**2), 1))


def padded(arrays: Sequence[Array], fill: float = 0) -> Array:
    """Stack arrays, and fill up the shorter ones. A single one is not copied."""
    first = arrays[0]
    if len(arrays) == 1:
        return first[None]
    out = np.full((len(arrays), max(map(len, arrays)), *first.shape[1:]), fill, first.dtype)
    for place, array in zip(out, arrays, strict=True):
        place[: len(array)] = array
    return out
