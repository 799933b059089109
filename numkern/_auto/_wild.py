"""Telling a target that was entered by mistake, such as 9999, from the tail of a skewed one.

Beyond some point, the distances of a heavy tail from its median follow a power law, so that their
logarithms are exponential. Wild values lie beyond a gap that the tail below it makes very unlikely.
"""

import numpy as np

from .._blocks import spaced_rows
from .._holdout import observation_counts
from .._table import RawColumn, Source
from .._typing import Array
from .._warnings import warn
from .._weights import weighted_quantile

_LEAST_RATIO = 8.0  # of the distances on either side of the gap
# Among few rows, as of experiments, a far value may be the one success, and must be farther.
_FEWEST_SURE = 100
_HIT_RATIO = 200.0
_LEAST_LIKELY = 1e-3
_FEWEST_OTHERS = 8
_TAIL = 30  # observations below the gap
# Wild values are a few mistakes, or a code that stands for "missing" in a minority of the rows.
_MOST_VALUES = 5
_MOST_SHARE = 0.1
_MOST_COMPARED = 4096  # rows, from which a column may set the wild ones apart
_MOST_NAMED = 5


def without_wild_targets(source: Source, Y: Array, weights: Array) -> Array:
    """Return the weights with a zero for each row that has a wild target, and name those."""
    kept = np.flatnonzero(weights)
    counts = observation_counts(weights)[kept]
    weights = weights.copy()
    for target, y in enumerate(Y.T):
        wild = kept[_are_wild(y[kept], counts)]
        if not len(wild) or _are_explained(source, wild, kept):
            continue
        weights[wild] = 0
        named = ", ".join(f"{y[row]:g} at row {row}" for row in wild[:_MOST_NAMED])
        more = f" and {len(wild) - _MOST_NAMED} more" if len(wild) > _MOST_NAMED else ""
        others = y[np.setdiff1d(kept, wild)]
        warn(
            f"{'y' if Y.shape[1] == 1 else f'Column {target} of y'} has {named}{more}, while the "
            f"rest lies between {others.min():g} and {others.max():g}. The fit takes that for a "
            "mistake, and leaves those rows out. If it is real, fit a logarithm of y."
        )
    return weights


def _are_wild(y: Array, counts: Array) -> Array:
    """Flag the targets beyond the lowest gap that is too wide."""
    distances = np.abs(y - weighted_quantile(y, counts, 0.5))
    values, place = np.unique(distances, return_inverse=True)
    falling, totals = values[::-1], np.bincount(place, counts)[::-1]
    least = np.inf
    for k in range(1, min(_MOST_VALUES + 1, len(falling) - 1)):
        if totals[:k].sum() > max(_MOST_SHARE * totals.sum(), 1):
            break
        may_be_hit = counts.sum() < _FEWEST_SURE and not _are_nines(y[distances >= falling[k - 1]])
        is_far = falling[k - 1] >= (_HIT_RATIO if may_be_hit else _LEAST_RATIO) * falling[k]
        if is_far and _is_unlikely(falling[k - 1], falling[k:-1], totals[k:-1]):
            least = falling[k - 1]
    return np.asarray(distances >= least)


def _are_nines(values: Array) -> bool:
    """Return whether they are such as 99 or −9999, which stand for "missing"."""
    digits = np.log10(np.abs(values) + 1)
    return bool(np.allclose(digits, digits.round(), rtol=0, atol=1e-12) and (digits > 1).all())


def _is_unlikely(distance: float, falling: Array, totals: Array) -> bool:
    """Return whether a distance is too large for the tail of the others, which are not zero."""
    if totals.sum() < _FEWEST_OTHERS:
        return False
    size = int(min(_TAIL, totals.sum() / 2))
    largest = np.searchsorted(totals.cumsum(), np.arange(size + 1), "right")
    logs = np.log(falling.take(largest, mode="clip"))
    # The chance under an exponential whose rate is unknown, with a prior of one observation of 1.
    excess = 1 + (logs - logs[-1]).sum()
    return bool((1 + (np.log(distance) - logs[0]) / excess) ** -(size + 1) < _LEAST_LIKELY)


def _are_explained(source: Source, wild: Array, kept: Array) -> bool:
    """Return whether some column sets the wild rows apart, as it would a real class of cases."""
    wild = wild[spaced_rows(len(wild), _MOST_COMPARED)]
    rows = np.union1d(wild, kept[spaced_rows(len(kept), _MOST_COMPARED)])
    table = source.take(rows)
    is_wild = np.isin(rows, wild)
    for j in range(table.shape[1]):
        values = _ordered(table.column(j))
        among = (values[is_wild].min() <= values) & (values <= values[is_wild].max())
        chance = table.shape[1] * len(wild) * among.mean() ** (len(wild) - 1)
        if chance < _LEAST_LIKELY and is_wild[among].mean() > 0.5:
            return True
    return False


def _ordered(column: RawColumn) -> Array:
    return column.by_row(column.cells) if column.is_numeric else column.texts.rows
