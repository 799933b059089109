"""The kernels that are powers of an inner product."""

from typing import Any

import numpy as np

from .._checks import check_flag, check_integer, check_number
from .._operators import MAX_DEGREE, FixedKernel, InnerProduct, Power, Sample
from .._state import PARAMETERS
from ._automatic import resolve_gamma
from ._base import CompiledKernel

_STANDARD = 1e-12  # a variance this near to 1 differs from it by rounding


@PARAMETERS.tagged("linear")
class Linear(CompiledKernel):
    """The inner product x·x′.

    Parameters
    ----------
    columns, name
        As for `RBF`.
    """

    def __init__(self, *, columns: Any = None, name: str | None = None) -> None:
        self.columns = columns
        self.name = name

    def _compile(self, sample: Sample) -> FixedKernel:
        return FixedKernel(InnerProduct(sample.positions(self.columns)))


@PARAMETERS.tagged("polynomial")
class Polynomial(CompiledKernel):
    """The kernel (γ x·x′ + coef0)^degree.

    Parameters
    ----------
    degree : int, default=3
    gamma : float, "scale" or "median", default=1.0
        As for `RBF`.
    coef0 : float, default=1.0
        Not negative, which keeps the kernel positive semi-definite.
    normalize : bool, default=False
        Whether to divide by √(k(x, x) k(x′, x′)).
    columns, name
        As for `RBF`.
    """

    def __init__(
        self,
        degree: int = 3,
        gamma: float | str = 1.0,
        coef0: float = 1.0,
        normalize: bool = False,
        *,
        columns: Any = None,
        name: str | None = None,
    ) -> None:
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.normalize = normalize
        self.columns = columns
        self.name = name

    def _compile(self, sample: Sample) -> FixedKernel:
        normalize = check_flag("normalize", self.normalize)
        degree = check_number("degree", check_integer("degree", self.degree), most=MAX_DEGREE)
        coef0 = check_number("coef0", self.coef0, zero=True)
        inner = InnerProduct(sample.positions(self.columns))
        gamma = resolve_gamma(self.gamma, inner, sample)
        return FixedKernel(inner, Power(degree, gamma, coef0, normalize))


@PARAMETERS.tagged("standard_polynomial")
class StandardPolynomial(CompiledKernel):
    """The normalised kernel (z·z′ / d + 1)^degree of the d standardised columns that vary."""

    def __init__(self, degree: int = 1, *, columns: Any = None, name: str | None = None) -> None:
        self.degree = degree
        self.columns = columns
        self.name = name

    def _compile(self, sample: Sample) -> FixedKernel:
        inner, mean = sample.standardised(self.columns, total_variance=1.0)
        degree = check_integer("degree", self.degree)
        gamma = 1.0
        scales = np.asarray(inner.scales)
        if np.allclose(scales**2 * len(scales), 1, _STANDARD, 0):
            # X is standardised already, so the RBFs of a bank can share these inner products.
            gamma = 1 / len(scales)
            inner = InnerProduct(inner.columns)
        return FixedKernel(inner, Power(degree, gamma, coef0=1.0, normalize=True, center=mean))
