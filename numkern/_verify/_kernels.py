"""Kernels whose computed entries come with a bound on their error.

Each has a length m_i for each row, such that |K_ij| ≤ m_i·m_j, and an entry is computed to within
error·m_i·m_j. Sums and products keep that form, and so a matrix product's error is cheap to bound.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property, reduce
from operator import add

import numpy as np

from .._blocks import blocks, total
from .._typing import Array
from ._intervals import LIBRARY_ULPS, Interval, roundings
from ._measures import Columns, Distance, InnerProducts, Measure, MinMaxRatios

_SHORTEST = 2.0**-450  # length, so that error·m_i·m_j also covers underflow
_FARTHEST = 100.0  # argument of exp(−x); beyond it a value is far below one rounding of 1
_DIAGONAL_BLOCK = 32


class Tile:
    """Two sets of rows. It remembers the last measure, which the next kernel often shares."""

    def __init__(self, left: Array, right: Array) -> None:
        self.left = left
        self.right = right
        self._measure: Measure | None = None

    def of(self, measure: Measure) -> Array:
        """Return a measure's values, which must not be changed."""
        if measure is not self._measure:
            self._values = measure.tile(self.left, self.right)
            self._measure = measure
        return self._values


class Kernel(ABC):
    """A positive semi-definite kernel on the training rows."""

    lengths: Array
    error: float

    @abstractmethod
    def values(self, tile: Tile) -> Array:
        """Return the computed entries, in a fresh array."""

    @abstractmethod
    def is_constant(self) -> bool:
        """Return whether all entries are known to be exactly equal."""

    @cached_property
    def diagonal(self) -> Interval:
        """k(x, x) of each row."""
        return Interval.around(self._computed_diagonal(), self.error * self.lengths**2)

    def _computed_diagonal(self) -> Array:
        parts = (np.arange(s.start, s.stop) for s in blocks(len(self.lengths), _DIAGONAL_BLOCK))
        return np.concatenate([self.values(Tile(part, part)).diagonal() for part in parts])


class _OnColumns(Kernel):
    def __init__(self, columns: Columns) -> None:
        self._columns = columns
        self.lengths = np.ones(len(columns))

    def is_constant(self) -> bool:
        return self._columns.are_constant

    def _computed_diagonal(self) -> Array:
        return np.ones(len(self.lengths))


class Decaying(_OnColumns):
    """exp(−s), or a Matérn function of √s, at s = parameter·distance.

    Their slopes in s are at most 1 and at most 1/s, which bounds the harm of the distance's two
    errors. At ν = ½ only the second holds, so an absolute error counts with its root.
    """

    def __init__(
        self, columns: Columns, distance: Distance, parameter: float, nu: float | None
    ) -> None:
        super().__init__(columns)
        self._distance = distance
        self._parameter = parameter
        self._nu = nu
        absolute = parameter * distance.absolute
        if nu == 0.5:
            absolute **= 0.5
        self.error = 2 * (absolute + distance.relative) + roundings(2 * LIBRARY_ULPS + 12)

    def values(self, tile: Tile) -> Array:
        s = tile.of(self._distance) * -self._parameter
        if self._nu is None:
            return np.asarray(np.exp(s.clip(-_FARTHEST, 0, out=s), out=s))
        t = np.sqrt(-s.clip(-(_FARTHEST**2), 0))
        factor = {0.5: lambda: 1.0, 1.5: lambda: 1 + t, 2.5: lambda: 1 + t + t * t / 3}[self._nu]
        return np.asarray(factor() * np.exp(-t))


class Tanimoto(_OnColumns):
    """Σ min / Σ max."""

    def __init__(self, columns: Columns) -> None:
        super().__init__(columns)
        self._ratios = MinMaxRatios(columns)
        self.error = self._ratios.absolute

    def values(self, tile: Tile) -> Array:
        return tile.of(self._ratios).copy()


class Polynomial(_OnColumns):
    """(gamma·⟨z, z′⟩ + coef0)^degree. Normalised, it is 0 at a row that has no length."""

    def __init__(
        self,
        columns: Columns,
        inner: InnerProducts,
        degree: int,
        gamma: float,
        coef0: float,
        normalize: bool,
    ) -> None:
        super().__init__(columns)
        if not (gamma > 0 and coef0 >= 0):
            raise ValueError("A polynomial needs gamma > 0 and coef0 ≥ 0 to be a kernel.")
        self._inner = inner
        self._degree = degree
        self._gamma = gamma
        self._coef0 = coef0
        squares = gamma * inner.squared_lengths + coef0
        has_length = ~inner.is_zero | (coef0 > 0)
        if (squares[has_length] < max(gamma, 1) * _SHORTEST**2).any():
            raise ValueError(
                "Some rows of X are so short that their squares underflow. Scale X up."
            )
        self.error = degree * (2 * inner.relative + roundings(12))
        if normalize:
            self._factors = has_length / np.sqrt(np.where(has_length, squares, 1))
            self._own = 1.0 * has_length
        else:
            self._factors = None
            self._own = _power(squares, degree)
            self.lengths = np.sqrt(self._own) * (1 + self.error) + _SHORTEST

    def values(self, tile: Tile) -> Array:
        base = tile.of(self._inner) * self._gamma
        base += self._coef0
        if self._factors is not None:
            base *= self._factors[tile.left, None]
            base *= self._factors[tile.right]
        return _power(base, self._degree)

    def _computed_diagonal(self) -> Array:
        return self._own


class Given(Kernel):
    """Values that are taken as they come, but for `error`. Their diagonal bounds the rest."""

    def __init__(
        self, rows: int, values: Callable[[Array, Array], Array], error: float, shift: float
    ) -> None:
        """With `shift` times the identity added, they are positive semi-definite."""
        self._values = values
        self.error = error
        self.lengths = np.ones(rows)
        self._own = self._computed_diagonal()
        self.lengths = 2 * np.sqrt(np.abs(self._own) + shift) + _SHORTEST

    def values(self, tile: Tile) -> Array:
        return self._values(tile.left, tile.right)

    def is_constant(self) -> bool:
        """Every row is then at no distance from the first."""
        rows = np.arange(len(self._own))
        if np.ptp(self._own):
            return False
        parts = blocks(len(rows), _DIAGONAL_BLOCK**2)
        return all((self._values(rows[:1], rows[part]) == self._own[0]).all() for part in parts)


class Sum(Kernel):
    """A weighted sum. Cauchy and Schwarz give its lengths."""

    def __init__(self, parts: Sequence[Kernel], weights: Sequence[float]) -> None:
        self._terms = list(zip(weights, parts, strict=True))
        own = roundings(len(parts) + 4)
        self.error = max(part.error for part in parts) * (1 + own) + own
        squares = sum(weight * part.lengths**2 for weight, part in self._terms)
        self.lengths = np.sqrt(squares) * (1 + own) + _SHORTEST

    def values(self, tile: Tile) -> Array:
        return total(_times(part.values(tile), weight) for weight, part in self._terms)

    def is_constant(self) -> bool:
        return all(part.is_constant() for _, part in self._terms)

    @cached_property
    def diagonal(self) -> Interval:
        return reduce(add, (weight * part.diagonal for weight, part in self._terms))


class Product(Kernel):
    """An entrywise product."""

    def __init__(self, first: Kernel, second: Kernel) -> None:
        self._parts = first, second
        own = roundings(2)
        self.error = 2 * (first.error + second.error + first.error * second.error + own)
        self.lengths = first.lengths * second.lengths * (1 + own) + _SHORTEST

    def values(self, tile: Tile) -> Array:
        first, second = self._parts
        return _times(first.values(tile), second.values(tile))

    def is_constant(self) -> bool:
        return all(part.is_constant() for part in self._parts)

    @cached_property
    def diagonal(self) -> Interval:
        first, second = self._parts
        return first.diagonal * second.diagonal


def _times(fresh: Array, factor: Array | float) -> Array:
    fresh *= factor
    return fresh


def _power(base: Array, degree: int) -> Array:
    """Square and multiply, which is as accurate as that many products."""
    if degree == 1:
        return base
    half = _power(base, degree // 2)
    return half * half * base if degree % 2 else half * half
