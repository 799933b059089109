"""The kernels that fall with a distance."""

import math
from typing import Any, ClassVar

from .._checks import check_number
from .._operators import (
    ChiSquared,
    Exponential,
    FixedKernel,
    InnerProduct,
    Manhattan,
    MaternLink,
    OnColumns,
    Sample,
)
from .._state import PARAMETERS
from ._automatic import resolve_gamma
from ._base import CompiledKernel


@PARAMETERS.tagged("rbf")
class RBF(CompiledKernel):
    """The Gaussian kernel exp(−γ‖x − x′‖² / width²).

    Parameters
    ----------
    gamma : float, "scale" or "median", default="scale"
        "scale" is 1 / (n_columns · X.var()), as in ``SVC``. "median" is one over the median
        non-zero squared distance. An estimator fixes either at ``fit``.
    width : float, default=1.0
        Stretches the kernel, so that an automatic gamma can be tuned.
    columns : slice, positions, mask or DataFrame names, optional
        The columns that the kernel sees; all by default.
    name : str, optional
        Its name in ``kernel_names_`` and in errors.
    """

    def __init__(
        self,
        gamma: float | str = "scale",
        width: float = 1.0,
        *,
        columns: Any = None,
        name: str | None = None,
    ) -> None:
        self.gamma = gamma
        self.width = width
        self.columns = columns
        self.name = name

    def _compile(self, sample: Sample) -> FixedKernel:
        inner = InnerProduct(sample.positions(self.columns))
        gamma = resolve_gamma(self.gamma, inner, sample)
        return FixedKernel(inner, Exponential(_stretched(gamma, self.width)))


@PARAMETERS.tagged("matern")
class Matern(CompiledKernel):
    """The Matérn kernel, as in scikit-learn at the length scale width / √γ.

    With t = √(2νγ)·‖x − x′‖ / width, it is exp(−t) times 1, 1 + t or 1 + t + t²/3.

    Parameters
    ----------
    nu : {0.5, 1.5, 2.5}, default=1.5
        ν. Its functions are rougher than an RBF's: they have 0, 1 or 2 derivatives.
    gamma, width, columns, name
        As for `RBF`.
    """

    def __init__(
        self,
        nu: float = 1.5,
        gamma: float | str = "scale",
        width: float = 1.0,
        *,
        columns: Any = None,
        name: str | None = None,
    ) -> None:
        self.nu = nu
        self.gamma = gamma
        self.width = width
        self.columns = columns
        self.name = name

    def _compile(self, sample: Sample) -> FixedKernel:
        if self.nu not in (0.5, 1.5, 2.5):
            raise ValueError(f"nu must be 0.5, 1.5 or 2.5 (RBF is its limit), got {self.nu!r}.")
        nu = float(self.nu)
        inner = InnerProduct(sample.positions(self.columns))
        gamma = resolve_gamma(self.gamma, inner, sample)
        return FixedKernel(inner, MaternLink(_stretched(2 * nu * gamma, self.width), nu))


@PARAMETERS.tagged("anisotropic_rbf")
class AnisotropicRBF(CompiledKernel):
    """The kernel exp(−Σ θ_d (x_d − x′_d)²), whose scales `RadiusMarginClassifier` learns.

    Each θ_d starts at 1 / (2·n_columns·variance_d), so the columns' units do not matter. Other
    estimators keep that start, as do a sum, a product and a multiple of it.

    Parameters
    ----------
    columns, name
        As for `RBF`.
    """

    def __init__(self, *, columns: Any = None, name: str | None = None) -> None:
        self.columns = columns
        self.name = name

    def _compile(self, sample: Sample) -> FixedKernel:
        # The mean squared distance between rows is twice the total variance, and starts at 1.
        inner, _ = sample.standardised(self.columns, total_variance=0.5)
        return FixedKernel(inner, Exponential(), learnable=True)


class _ExponentialOfDistance(CompiledKernel):
    _distance: ClassVar[type[OnColumns]]

    def __init__(
        self, gamma: float | str = "median", *, columns: Any = None, name: str | None = None
    ) -> None:
        self.gamma = gamma
        self.columns = columns
        self.name = name

    def _compile(self, sample: Sample) -> FixedKernel:
        distance = self._distance(sample.positions(self.columns))
        return FixedKernel(distance, Exponential(resolve_gamma(self.gamma, distance, sample)))


@PARAMETERS.tagged("laplacian")
class Laplacian(_ExponentialOfDistance):
    """The kernel exp(−γ‖x − x′‖₁).

    Parameters
    ----------
    gamma : float, "scale" or "median", default="median"
        "median" is one over the median non-zero ℓ1 distance.
    columns, name
        As for `RBF`.
    """

    _distance = Manhattan


@PARAMETERS.tagged("chi2")
class Chi2(_ExponentialOfDistance):
    """The kernel exp(−γ Σ (x − x′)² / (x + x′)), for non-negative data such as histograms.

    Parameters
    ----------
    gamma : float, "scale" or "median", default="median"
        "median" is one over the median non-zero χ² distance.
    columns, name
        As for `RBF`.
    """

    _distance = ChiSquared
    _non_negative = True


def _stretched(gamma: float, width: Any) -> float:
    """Return γ / width²."""
    width = check_number("width", width)
    squared = width * width
    if squared == 0 or math.isinf(gamma / squared):
        raise ValueError(f"gamma / width² overflows at width={width:g}; raise width.")
    return float(gamma / squared)
