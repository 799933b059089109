"""What comes before a fit: a sample of the rows, and two passes over all of them."""

from functools import partial
from hashlib import blake2b

import numpy as np

from ..._typing import Array
from ._encoders import unreadable_rows
from ._encoding import Encoding
from ._raw import RawTable
from ._sources import Source

_MOST_SAMPLED = 50_000
_SAMPLED_VALUES = 5_000_000  # a wide table gets fewer rows,
_ENOUGH_SAMPLED = 4096  # down to these;
_SAMPLE_PARTS = 3  # and so does one whose sample would take more than one part in these of memory,
_FEWEST_SAMPLED = 512  # down to these


def sample_size(width: int, row_bytes: int, budget: int) -> int:
    """Return how many rows stand for a large table."""
    wanted = min(max(_SAMPLED_VALUES // width, _ENOUGH_SAMPLED), _MOST_SAMPLED)
    return min(wanted, max(budget // (_SAMPLE_PARTS * row_bytes), _FEWEST_SAMPLED))


def unusual_rows(source: Source, rows: Array, size: int) -> Array:
    """Return some of the rows, which a sample must hold for its encoding to read all the others."""
    return rows[np.concatenate(list(source.map(_has_unusual_word, rows, size)))]


def first_equal_rows(source: Source, encoding: Encoding, rows: Array, size: int) -> Array:
    """Return, for each of the rows, the first of them whose encoding is the same."""
    digests = np.concatenate(list(source.map(partial(_digests, encoding), rows, size)))
    _, first, group = np.unique(digests, return_index=True, return_inverse=True)
    return np.asarray(rows[first][group])


def _has_unusual_word(table: RawTable) -> Array:
    flags = np.zeros(len(table), bool)
    for j in range(table.shape[1]):
        flags[unreadable_rows(table.column(j))] = True
    return flags


def _digests(encoding: Encoding, table: RawTable) -> Array:
    """Return 64 bits for each row. Among a billion rows, the chance that two collide is 3%."""
    X = np.add(encoding.encode(table), 0.0, order="C")  # −0.0 becomes 0.0
    return np.frombuffer(b"".join(blake2b(x.tobytes(), digest_size=8).digest() for x in X), "u8")
