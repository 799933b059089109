"""The kernel families."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_array

from .._checks import check_choice, check_integer, check_number
from .._typing import Array, Matrix
from ..backends import EXP, POWER, Backend, get_backend, to_host
from ._evaluation import KernelSet, Term
from ._sample import Sample
from ._sources import Measure


class Kernel(BaseEstimator):
    """Base of the families. Each turns its parameters into a `Term`."""

    columns: Any
    name: str | None

    def __call__(self, X: Any, Y: Any = None) -> Array:
        """Return the kernel matrix between the rows of X and of Y (by default, X).

        An automatic gamma is taken from X.
        """
        with get_backend() as backend:
            X, term = self._term_for(X, backend)
            Y = X if Y is None else check_rows(Y, "Y", X.shape[1])
            kernels = KernelSet.of([term], Y, backend)
            return kernels.matrix(np.ones(1), kernels.prepare(X), kernels.prepare(Y))

    def diag(self, X: Any) -> Array:
        """Return k(x, x) for each row of X."""
        with get_backend() as backend:
            X, term = self._term_for(X, backend)
            kernels = KernelSet.of([term], X, backend)
            return np.asarray(kernels.diag(kernels.prepare(X))[0])

    def _term(self, sample: Sample) -> Term:
        """Check the parameters, and fix the automatic ones on `sample`."""
        raise NotImplementedError

    def _label(self) -> str:
        return " ".join(repr(self).split()) if self.name is None else str(self.name)

    def _term_for(self, X: Any, backend: Backend) -> tuple[Matrix, Term]:
        names = getattr(X, "columns", None)
        X = check_rows(X, "X")
        return X, self._term(Sample(X, backend, names=names))


class _Exponential(Kernel):
    """exp(−γ·distance)."""

    _kind: ClassVar[str]

    def __init__(
        self, gamma: float | str = "median", *, columns: Any = None, name: str | None = None
    ) -> None:
        self.gamma = gamma
        self.columns = columns
        self.name = name

    def _term(self, sample: Sample) -> Term:
        measure = Measure(self._kind, sample.positions(self.columns))
        width = self._width()
        gamma = _gamma(self.gamma, measure, sample) / (width * width or 5e-324)
        if gamma == np.inf:
            raise ValueError(f"gamma / width² overflows at width={width:g}; raise width.")
        return Term(measure, EXP, gamma)

    def _width(self) -> float:
        return 1.0


class RBF(_Exponential):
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

    _kind = "inner"

    def __init__(
        self,
        gamma: float | str = "scale",
        width: float = 1.0,
        *,
        columns: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(gamma, columns=columns, name=name)
        self.width = width

    def _width(self) -> float:
        return check_number("width", self.width)


class AnisotropicRBF(Kernel):
    """The kernel exp(−Σ θ_d (x_d − x′_d)²), whose scales `RadiusMarginClassifier` learns.

    Each θ_d starts at 1 / (2·n_columns·variance_d), so the columns' units do not matter. Other
    estimators keep that start.

    Parameters
    ----------
    columns, name
        As for `RBF`.
    """

    def __init__(self, *, columns: Any = None, name: str | None = None) -> None:
        self.columns = columns
        self.name = name

    def _term(self, sample: Sample) -> Term:
        measure, _ = _standardised(sample, self.columns, 2.0)
        return Term(measure, EXP, learnable=True)


class Laplacian(_Exponential):
    """The kernel exp(−γ‖x − x′‖₁).

    Parameters
    ----------
    gamma : float, "scale" or "median", default="median"
        "median" is one over the median non-zero ℓ1 distance.
    columns, name
        As for `RBF`.
    """

    _kind = "manhattan"


class Chi2(_Exponential):
    """The kernel exp(−γ Σ (x − x′)² / (x + x′)), for non-negative data such as histograms.

    Parameters
    ----------
    gamma : float, "scale" or "median", default="median"
        "median" is one over the median non-zero χ² distance.
    columns, name
        As for `RBF`.
    """

    _kind = "chi2"


class Linear(Kernel):
    """The inner product x·x′.

    Parameters
    ----------
    columns, name
        As for `RBF`.
    """

    def __init__(self, *, columns: Any = None, name: str | None = None) -> None:
        self.columns = columns
        self.name = name

    def _term(self, sample: Sample) -> Term:
        return Term(Measure("inner", sample.positions(self.columns)))


class Polynomial(Kernel):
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

    def _term(self, sample: Sample) -> Term:
        if not isinstance(self.normalize, bool | np.bool_):
            raise TypeError(f"normalize must be True or False, got {self.normalize!r}.")
        degree = check_number("degree", check_integer("degree", self.degree), most=1000)
        coef0 = check_number("coef0", self.coef0, zero=True)
        measure = Measure("inner", sample.positions(self.columns))
        gamma = _gamma(self.gamma, measure, sample)
        return Term(measure, POWER, degree, gamma, coef0, bool(self.normalize))


class StandardPolynomial(Kernel):
    """The normalised kernel (z·z′ / d + 1)^degree of the d standardised columns that vary."""

    def __init__(self, degree: int = 1, *, columns: Any = None, name: str | None = None) -> None:
        self.degree = degree
        self.columns = columns
        self.name = name

    def _term(self, sample: Sample) -> Term:
        measure, mean = _standardised(sample, self.columns, 1.0)
        degree = check_integer("degree", self.degree)
        return Term(measure, POWER, degree, coef0=1.0, normalize=True, center=mean)


class _Function(Kernel):
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.name = getattr(function, "__name__", type(function).__name__)

    def _term(self, sample: Sample) -> Term:
        return Term(Measure("function", function=self.function))


def as_kernel(kernel: Any, argument: str) -> Kernel:
    """Return `kernel`, wrapped if it is a plain function."""
    if isinstance(kernel, Kernel):
        return kernel
    if isinstance(kernel, type) or not callable(kernel):
        raise TypeError(
            f"{argument} must be a kernel such as numkern.kernels.RBF() or a function f(X, Y), "
            f"got {kernel!r}."
        )
    return _Function(kernel)


def check_rows(X: Any, name: str, width: int | None = None) -> Matrix:
    """Return finite rows, dense or CSR, of the given width."""
    X = check_array(
        to_host(X), accept_sparse="csr", dtype=[np.float64, np.float32], input_name=name
    )
    if width is not None and X.shape[1] != width:
        raise ValueError(f"{name} has {X.shape[1]} columns, but the kernel expects {width}.")
    return X


def _gamma(gamma: Any, measure: Measure, sample: Sample) -> float:
    if not isinstance(gamma, str):
        return check_number("gamma", gamma)
    check_choice("gamma, if it is no number,", gamma, ("scale", "median"))
    size = sample.total_variance(measure) if gamma == "scale" else sample.median_distance(measure)
    return 1 / size if size > 1e-300 else 1.0


def _standardised(
    sample: Sample, columns: Any, divisor: float
) -> tuple[Measure, tuple[float, ...]]:
    """Return a measure under which the columns share a variance of 1 / `divisor`, and the mean."""
    positions = sample.positions(columns)
    mean, variance = sample.moments(Measure("inner", positions))
    scales = np.where(variance > 0, divisor * np.count_nonzero(variance) * variance, np.inf) ** -0.5
    return Measure("inner", positions, tuple(scales.tolist())), tuple(mean.tolist())
