"""Cutting rows into blocks and samples, and adding up over blocks."""

from collections.abc import Iterable
from itertools import chain

import numpy as np

from ._typing import Array


def blocks(stop: int, size: int, start: int = 0) -> list[slice]:
    """Cut ``range(start, stop)`` into nearly equal slices of at most `size`."""
    length = stop - start
    count = -(-length // size)
    return [
        slice(start + k * length // count, start + (k + 1) * length // count) for k in range(count)
    ]


def total(parts: Iterable[Array]) -> Array:
    """Add up at least one array, in order and in the memory of the first."""
    rest = iter(parts)
    result = next(rest)
    for part in rest:
        result += part
    return result


def stack_rows(parts: Iterable[Array], n: int) -> Array:
    """Concatenate at least one array into n rows, without holding them twice."""
    rest = iter(parts)
    first = next(rest)
    out = np.empty((n, *first.shape[1:]), first.dtype)
    start = 0
    for part in chain([first], rest):
        out[start : start + len(part)] = part
        start = start + len(part)
    return out


def spaced_rows(n: int, most: int) -> Array:
    """Return all of ``range(n)``, or `most` evenly spaced members of it."""
    count = min(n, most)
    return np.arange(count) * n // count
