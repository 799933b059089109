"""Products of kernel matrices with coefficients, a tile at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from .._blocks import blocks
from .._parallel import Threads
from .._typing import Array
from ._intervals import Interval, roundings
from ._kernels import Kernel, Tile

T = TypeVar("T")


@dataclass(frozen=True)
class Coefficients:
    """Vectors over the training rows. With c classes, each row is in c − 1 machines.

    Column k of `paired` is a row's coefficient in its machine against the k-th of the other
    classes. Each column of `common` is one vector over all rows.
    """

    labels: Array
    paired: Array
    common: Array

    def own(self, rows: Array) -> Array:
        """Return some rows' coefficients: the paired ones, and then the common ones."""
        return np.hstack([self.paired[rows], self.common[rows]])

    def seen_from(self, label: int, rows: Array) -> Array:
        """Return the rows' coefficients in the machines of one class, in the columns of `own`."""
        out = self.own(rows)
        others = np.flatnonzero(self.labels[rows] != label)
        theirs = self.labels[rows[others]]
        against = out[others, label - (label > theirs)]
        out[others, : self.paired.shape[1]] = 0
        out[others, theirs - (theirs > label)] = against
        return out

    @property
    def support(self) -> Array:
        return np.flatnonzero(self.paired.any(axis=1) | self.common.any(axis=1))


@dataclass(frozen=True)
class Multiplier:
    """Runs tiles of up to `block` rows on some threads."""

    threads: Threads
    block: int

    def map(
        self,
        task: Callable[[Array, Interval], T],
        kernels: Sequence[Kernel],
        ridges: Interval,
        coefficients: Coefficients,
        rows: Array,
    ) -> Iterator[T]:
        """Yield ``task(some rows, products)``; those have the axes (kernels, rows, vectors)."""
        support = coefficients.support
        parts = [support[part] for part in blocks(len(support), 2 * self.block)]
        summing = roundings(2 * self.block + len(parts) + 4)
        errors = np.array([kernel.error + summing * (1 + kernel.error) for kernel in kernels])

        def run(left: Array) -> T:
            own = coefficients.own(left)
            products = np.zeros((len(kernels), *own.shape))
            sizes = np.zeros((len(kernels), own.shape[1]))
            for right in parts:
                tile = Tile(left, right)
                vectors = coefficients.seen_from(coefficients.labels[left[0]], right)
                magnitudes = np.abs(vectors)
                for j, kernel in enumerate(kernels):
                    products[j] += kernel.values(tile) @ vectors
                    sizes[j] += kernel.lengths[right] @ magnitudes
            lengths = np.array([kernel.lengths[left] for kernel in kernels])
            bounds = (errors[:, None] * lengths)[:, :, None] * sizes[:, None]
            return task(left, Interval.around(products, bounds) + ridges[:, None, None] * own)

        def guarded(left: Array) -> T:
            with np.errstate(all="ignore"):  # an overflow ends in bounds that are not finite
                return run(left)

        labels = coefficients.labels[rows]
        classes = (rows[labels == label] for label in np.unique(labels))
        lefts = [members[s] for members in classes for s in blocks(len(members), self.block)]
        return self.threads.map(guarded, lefts)
