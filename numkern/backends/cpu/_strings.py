"""Loops for string kernels: counting k-mers, and inner products of the sparse counts."""

import numpy as np

from ..._typing import Array
from ._jit import helper, jit

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio, for Fibonacci hashing
_HIGH_HALF = np.uint64(32)


@helper
def _table_size(entries: int) -> int:
    """Return a power of two that leaves a hash table of that many entries at most half full."""
    size = 2
    while size < 2 * entries:
        size *= 2
    return size


@helper
def _same_letters(text: Array, first: int, second: int, k: int) -> bool:
    differences = 0
    for offset in range(k):
        differences += text[first + offset] != text[second + offset]
    return differences == 0


@jit
def count_kmers(
    text: Array, bounds: Array, k: int, kmers: Array, counts: Array, starts: Array, places: Array
) -> int:
    """Fill a CSR matrix of `counts`, and the place of each k-mer; return how many k-mers there are.

    K-mers are numbered as they first appear. The hash only finds candidates, whose letters are
    then compared, so any k and any alphabet are exact.
    """
    table = np.full(_table_size(len(text)), -1)
    mask = len(table) - 1
    last_entry = np.empty(len(text), np.int64)  # of each k-mer, in `kmers` and `counts`
    distinct = 0
    entries = 0
    for row in range(len(bounds) - 1):
        starts[row] = entries
        for place in range(bounds[row], bounds[row + 1] - k + 1):
            digest = np.uint64(0)
            for offset in range(k):
                digest = (digest + np.uint64(text[place + offset])) * _GOLDEN
            slot = np.int64(digest >> _HIGH_HALF) & mask
            while table[slot] >= 0 and not _same_letters(text, places[table[slot]], place, k):
                slot = (slot + 1) & mask
            if table[slot] < 0:
                table[slot] = distinct
                places[distinct] = place
                last_entry[distinct] = -1
                distinct += 1
            kmer = table[slot]
            if last_entry[kmer] < starts[row]:
                last_entry[kmer] = entries
                kmers[entries] = kmer
                counts[entries] = 0
                entries += 1
            counts[last_entry[kmer]] += 1
    starts[-1] = entries
    return distinct


@jit
def sparse_inner(
    left_values: Array,
    left_columns: Array,
    left_starts: Array,
    right_values: Array,
    right_columns: Array,
    right_starts: Array,
    out: Array,
) -> None:
    """Add the inner products of two CSR matrices' rows to `out`.

    The right entries are sorted into buckets by column. Unlike a transpose, that costs nothing
    for the columns that these rows lack, of which there may be millions.
    """
    mask = _table_size(len(right_columns)) - 1
    buckets = np.zeros(mask + 2, np.int32)  # where each ends, and once it is filled, starts
    for column in right_columns:
        buckets[column & mask] += 1
    for bucket in range(mask + 1):
        buckets[bucket + 1] += buckets[bucket]
    values = np.empty_like(right_values)
    columns = np.empty_like(right_columns)
    rows = np.empty(len(values), np.uint32)
    for j in range(len(right_starts) - 1):
        for entry in range(right_starts[j], right_starts[j + 1]):
            bucket = right_columns[entry] & mask
            buckets[bucket] -= 1
            values[buckets[bucket]] = right_values[entry]
            columns[buckets[bucket]] = right_columns[entry]
            rows[buckets[bucket]] = j

    for i in range(len(out)):
        target = out[i]
        for entry in range(left_starts[i], left_starts[i + 1]):
            column = left_columns[entry]
            value = left_values[entry]
            bucket = column & mask
            for other in range(np.uint64(buckets[bucket]), np.uint64(buckets[bucket + 1])):
                if columns[other] == column:
                    target[rows[other]] += value * values[other]
