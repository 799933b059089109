"""The pairs or triplets of rows from which a metric is learned."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._checks import check_axes
from .._typing import Array
from ..backends import to_host


@dataclass(frozen=True)
class Comparisons:
    """Judgements, each of one pair or, for a triplet, of its nearer and its farther pair."""

    positions: Array  # (judgements, pairs in each, 2)
    alike: Array  # (judgements, pairs in each)

    @classmethod
    def of_pairs(cls, pairs: Any, similar: Any, n: int) -> Self:
        """Check a user's pairs among n rows."""
        pairs = _check_positions("pairs", pairs, 2, n)
        own = np.flatnonzero(pairs[:, 0] == pairs[:, 1])
        if len(own):
            raise ValueError(f"pairs[{own[0]}] pairs a row with itself; remove such pairs.")
        similar = to_host(similar)
        check_axes("similar", similar, [1], f"one mark a pair, of shape ({len(pairs)},)")
        similar = np.asarray(similar)
        if similar.shape != (len(pairs),):
            raise ValueError(f"similar must have shape ({len(pairs)},), got {similar.shape}.")
        if set(similar.tolist()) not in ({0, 1}, {-1, 1}):
            raise ValueError(
                "similar must mark both similar and dissimilar pairs, as bools, 1 and 0, or 1 and "
                f"-1; it holds {list(dict.fromkeys(similar.tolist()))[:5]}."
            )
        return cls(pairs[:, None], similar[:, None] == 1)

    @classmethod
    def of_triplets(cls, triplets: Any, n: int) -> Self:
        """Check a user's triplets among n rows."""
        triplets = _check_positions("triplets", triplets, 3, n)
        own = np.flatnonzero((triplets == np.roll(triplets, 1, axis=1)).any(axis=1))
        if len(own):
            raise ValueError(f"triplets[{own[0]}] names a row twice; remove such triplets.")
        return cls(triplets[:, [[0, 1], [0, 2]]], np.tile([True, False], (len(triplets), 1)))

    @property
    def pairs(self) -> Array:
        return self.positions.reshape(-1, 2)

    @property
    def similar(self) -> Array:
        return self.alike.ravel()

    @property
    def are_triplets(self) -> bool:
        return bool(self.alike.shape[1] == 2)

    @property
    def evidence(self) -> int:
        """The number of pairs of the scarcer kind, which limits what can be learned."""
        similar = np.count_nonzero(self.alike)
        return int(min(similar, self.alike.size - similar))

    def __getitem__(self, chosen: Array) -> Self:
        return type(self)(self.positions[chosen], self.alike[chosen])

    def named_rows(self) -> Array:
        """Return the rows that some judgement names, in order, without a sorted copy of all."""
        is_named = np.zeros(self.positions.max() + 1, bool)
        is_named[self.positions] = True
        return np.flatnonzero(is_named)

    def among(self, rows: Array) -> Self:
        """Return these with positions in the sorted `rows`, which must hold all that they name."""
        return type(self)(np.searchsorted(rows, self.positions), self.alike)


def _check_positions(name: str, positions: Any, width: int, n: int) -> Array:
    positions = to_host(positions)
    check_axes(name, positions, [2], f"positions of rows in X, of shape ({name}, {width})")
    array = np.asarray(positions)
    if array.shape[1:] != (width,) or not len(array) or array.dtype.kind not in "iu":
        raise ValueError(
            f"{name} must be positions of rows in X, as integers of shape ({name}, {width}); got "
            f"{array.dtype} of shape {array.shape}."
        )
    if array.min() < 0 or array.max() >= n:
        raise ValueError(f"{name} must hold positions from 0 to {n - 1}, the rows of X.")
    return array.astype(np.int64, copy=False)
