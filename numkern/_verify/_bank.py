"""From the descriptions of a claim's kernels to kernels with error bounds, and what they assume."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial, reduce
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .. import _operators as described
from .._estimator import Claim
from .._memory import FLOAT
from .._typing import Array, Matrix
from ._definite import proven_shift
from ._intervals import Interval, roundings
from ._kernels import Decaying, Given, Kernel, Polynomial, Product, Sum, Tanimoto
from ._measures import (
    ChiSquared,
    Columns,
    Differences,
    Distance,
    Expansion,
    InnerProducts,
    Manhattan,
    kmer_counts,
)

_ASYMMETRY = 1e-3  # beyond the rounding of four digits or four decimals
_LARGEST_ERROR = 1e-9  # of a kernel from inner products; a narrower one takes differences


class Bank(NamedTuple):
    """The kernels K_j + ridges[j]·I, and what is assumed of them."""

    kernels: list[Kernel]
    ridges: Interval
    assumptions: list[str]


def read_bank(claim: Claim, block: int) -> Bank:
    """Return a claim's kernels, which read `block` rows at a time."""
    if not (np.shape(claim.jitter) == (len(claim.names),) and claim.jitter.min() >= 0):
        raise ValueError("jitter_ must hold a number for each kernel, none of them negative.")
    assumptions = [
        f"Kernel {name} has {jitter:.3g} added to its diagonal, as in jitter_."
        for name, jitter in zip(claim.names, claim.jitter, strict=True)
        if jitter
    ]
    if claim.kernels is None:
        return _precomputed(claim, block, assumptions)
    kernels = []
    reader = _Reader(claim.X, claim.rows, block)
    for name, kernel, jitter in zip(claim.names, claim.kernels, claim.jitter, strict=True):
        kernels.append(reader.kernel(kernel, jitter))
        if not kernel.pairwise.proven:
            assumptions.append(
                f"The code of kernel {name} gives the same value for a pair of rows in any call, "
                "and those values are symmetric and positive semi-definite."
            )
    return Bank(kernels, Interval.of(claim.jitter), assumptions)


def _precomputed(claim: Claim, block: int, assumptions: list[str]) -> Bank:
    n = len(claim.rows)
    kernels: list[Kernel] = []
    shifts = np.zeros(len(claim.names))
    assumptions.append("A precomputed matrix stands for its symmetric part.")
    for j, name in enumerate(claim.names):
        K = np.atleast_3d(claim.X)[:, :, j]
        size = float(np.abs(K.diagonal()).max())
        rounding = max(_ASYMMETRY * size, min(_ASYMMETRY, size))
        values = partial(_symmetric_part, K, claim.rows, rounding)
        if K.min() == K.max() >= 0:
            pass  # a constant needs no proof
        elif FLOAT * n * n <= claim.spare_bytes:
            shifts[j] = proven_shift(values, n, claim.jitter[j], name, max(block * block // n, 1))
        else:
            assumptions.append(
                f"Kernel {name} is positive semi-definite. Proving that needs "
                f"{FLOAT * n * n / 1e6:.3g} MB, for which memory_limit has no room."
            )
        kernels.append(Given(n, values, roundings(1), claim.jitter[j] + shifts[j]))
    if shifts.any():
        assumptions.append(
            f"Adding at most {shifts.max():.2g} to its diagonal is proven to make each precomputed "
            "matrix positive semi-definite. The bounds hold for every such addition that does."
        )
    return Bank(kernels, Interval(0 * shifts, shifts) + claim.jitter, assumptions)


def _symmetric_part(K: Array, rows: Array, rounding: float, left: Array, right: Array) -> Array:
    above = K[np.ix_(rows[left], rows[right])].astype(np.float64)
    below = K[np.ix_(rows[right], rows[left])].T
    if not np.abs(above - below).max() <= rounding:
        raise ValueError("A precomputed matrix is not symmetric, so it is no kernel.")
    return np.asarray((above + below) / 2)


@dataclass(eq=False)
class _Reader:
    """Makes each measure once, so that kernels can share its tiles."""

    X: Matrix
    rows: Array
    block: int

    def __post_init__(self) -> None:
        self._columns = cache(lambda columns: Columns(self.X, self.rows, columns, self.block))
        self._shared: Callable[..., Any] = cache(lambda kind, *arguments: kind(*arguments))

    def kernel(self, fixed: described.FixedKernel, jitter: float) -> Kernel:
        pairwise = fixed.pairwise
        link = fixed.link
        if isinstance(link, described.Exponential | described.MaternLink):
            assert isinstance(pairwise, described.OnColumns)
            nu = getattr(link, "nu", None)
            distance = self._distance(pairwise, link.parameter, nu)
            return Decaying(self._columns(pairwise.columns), distance, link.parameter, nu)
        assert isinstance(link, described.Power)
        if isinstance(pairwise, described.InnerProduct):
            columns = self._columns(pairwise.columns)
            inner = self._shared(InnerProducts, columns, link.center, pairwise.scales)
            degree = int(link.parameter)
            return Polynomial(columns, inner, degree, link.gamma, link.coef0, link.normalize)
        assert link == described.Power()
        return self._plain(pairwise, jitter)

    def _distance(self, pairwise: described.OnColumns, parameter: float, nu: Any) -> Distance:
        columns = self._columns(pairwise.columns)
        distance: Distance
        if isinstance(pairwise, described.InnerProduct):
            distance = self._shared(Expansion, columns, pairwise.scales)
            if nu == 0.5 or not parameter * distance.absolute < _LARGEST_ERROR:
                distance = self._shared(Differences, columns, pairwise.scales)
            return distance
        kinds = {described.Manhattan: Manhattan, described.ChiSquared: ChiSquared}
        distance = self._shared(kinds[type(pairwise)], columns)
        return distance

    def _plain(self, pairwise: Any, jitter: float) -> Kernel:
        """Return a kernel that is its own quantity."""
        if isinstance(pairwise, described.MinMaxRatio):
            return Tanimoto(self._columns(pairwise.columns))
        if isinstance(pairwise, described.KmerCosine):
            counts = kmer_counts(self.X[self.rows], pairwise.k)
            columns = Columns(counts, np.arange(len(self.rows)), None, self.block)
            return Polynomial(columns, InnerProducts(columns, None, None), 1, 1.0, 0.0, True)
        if isinstance(pairwise, described.UserFunction):
            return Given(len(self.rows), partial(self._call, pairwise.function), 0.0, jitter)
        parts = [self.kernel(part, jitter) for part in pairwise.kernels]
        if isinstance(pairwise, described.WeightedSum):
            return Sum(parts, pairwise.weights)
        weighted = zip(parts, pairwise.weights, strict=True)
        factors: list[Kernel] = [Sum([part], [weight]) for part, weight in weighted]
        return reduce(Product, factors)

    def _call(self, function: Callable[[Any, Any], Any], left: Array, right: Array) -> Array:
        A, B = (_dense(self.X[self.rows[index]]) for index in (left, right))
        return np.array(_dense(function(A, B)), np.float64)


def _dense(rows: Any) -> Array:
    rows = np.asarray(rows.toarray() if sparse.issparse(rows) else rows)
    return np.asarray(rows if rows.dtype == object else rows.astype(np.float64))
