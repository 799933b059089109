"""The bases of the estimators that are given their kernels."""

from contextlib import suppress
from math import prod
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._checks import check_integer, check_number
from .._inputs import dense
from .._operators import FittedKernel, restore_kernel
from .._state import Record, require
from .._typing import Array, Matrix
from ..backends import has_gpu, namespace, on_gpu, to_host
from ..kernels import Kernel
from ._base import Estimator
from ._raw_tables import EncodedRows, RawTables
from ._training import EvaluatedRows, PrecomputedRows, TrainingRows


class KernelEstimator(Estimator):
    """Base of the iterative estimators with a parameter that holds kernels or "precomputed"."""

    tol: float
    max_iter: int
    kernel_: FittedKernel

    #: The name of that parameter, and whether it may hold several kernels.
    _kernel_parameter: ClassVar[str] = "kernel"
    _several_kernels: ClassVar[bool] = False

    def set_params(self, **params: Any) -> Self:
        """Set parameters, including a kernel's own, as in ``kernel__gamma``."""
        own = self.get_params(deep=False) | params
        for key in params:
            name, nested, _ = key.partition("__")
            if nested and name in own and not hasattr(own[name], "set_params"):
                raise ValueError(
                    f"Invalid parameter {key!r}: {name}={own[name]!r} has no parameters. To tune a "
                    "kernel, give it explicitly, such as RBF() or kernel_bank()."
                )
        super().set_params(**params)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._precomputed
        tags.input_tags.sparse = not self._precomputed
        with suppress(TypeError, ValueError):  # "precomputed", or kernels that `fit` will refuse
            tags.input_tags.positive_only = Kernel._common_reads(self._kernels()).non_negative
        return tags

    @property
    def _precomputed(self) -> bool:
        kernels = getattr(self, self._kernel_parameter)
        return isinstance(kernels, str) and kernels == "precomputed"

    def _default_kernels(self) -> list[Kernel]:
        """Return the kernels that None stands for."""
        raise NotImplementedError

    def _kernels(self) -> list[Kernel]:
        name = self._kernel_parameter
        given = getattr(self, name)
        if given is None:
            return self._default_kernels()
        if not self._several_kernels:
            return [Kernel._of(given, f"{name}, unless 'precomputed',")]
        if not isinstance(given, list | tuple):
            return [Kernel._of(given, f"{name}, unless a list or 'precomputed',")]
        if not given:
            raise ValueError(f"{name} is empty; give at least one kernel, or None for the default.")
        return [Kernel._of(kernel, f"{name}[{j}]") for j, kernel in enumerate(given)]

    def _check_parameters(self) -> None:
        check_number("tol", self.tol)
        check_integer("max_iter", self.max_iter)
        super()._check_parameters()

    def _read_training(self, X: Any, y: Any = None) -> TrainingRows:
        """Check X as the kernels need it. y only tells which shape a precomputed X should have."""
        X = self._placed(X)
        if self._precomputed:
            n = None if y is None else len(np.atleast_1d(to_host(y)))
            return PrecomputedRows.checked(X, n, self, self._several_kernels)
        return EvaluatedRows.checked(X, self._kernels(), self)

    def _check_new(self, X: Any) -> Matrix:
        check_is_fitted(self)
        return self.kernel_._domain.check_for(self, self._placed(X))

    def _placed(self, X: Any) -> Any:
        """Return an array on a GPU as CuPy's if the model runs there, and else as NumPy's."""
        if on_gpu(X) and self.device == "cuda" and has_gpu():
            return namespace(X).asarray(X)
        return to_host(X)

    def _kept_rows(self) -> Matrix | None:
        """Return the training rows with which new ones are compared, if there are any."""
        raise NotImplementedError

    def _probe(self, X: Any) -> Array:
        """Return a training row in the form of X's, as a kernel may be undefined on others."""
        check_is_fitted(self)
        shape = (1, *X.shape[1:])
        kept = None if self._precomputed else self._kept_rows()
        if kept is None or prod(kept.shape[1:]) != prod(shape):
            return np.zeros(shape, X.dtype)  # no kernel sees it: none is evaluated, or X is refused
        row = to_host(dense(kept[:1])).reshape(shape)
        if row.dtype.kind in "OSU":
            return row
        return row.astype(np.float32 if X.dtype == np.float32 else np.float64)

    def _state(self) -> Record:
        return super()._state() | self.kernel_._state()

    def _restore(self, state: Record) -> dict[str, int]:
        sizes = super()._restore(state)
        self.kernel_ = restore_kernel(state, sizes.get("kernels", 1))
        return sizes


class SupportEstimator(KernelEstimator):
    """Base of the estimators whose functions combine the kernel at some support rows."""

    _fields = KernelEstimator._fields | {"support_": "index support"}

    # Groups that are routed to a splitter need not be meant for the fit too.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": False}

    #: The support rows as kernels read them, if that is not as they were given.
    _encoded_support: Matrix | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = self._reads_raw_tables
        return tags

    @property
    def _reads_raw_tables(self) -> bool:
        return getattr(self, self._kernel_parameter) is None

    def _keep_support(self, data: TrainingRows, positions: Array) -> None:
        self.support_ = positions
        self.support_vectors_ = data.as_given(positions)
        self._encoded_support = data.X[positions] if isinstance(data, EncodedRows) else None

    def _kept_rows(self) -> Matrix:
        return self.support_vectors_ if self._encoded_support is None else self._encoded_support

    def _probe(self, X: Any) -> Array:
        check_is_fitted(self)
        is_raw = self._encoded_support is not None
        return np.full((1, *X.shape[1:]), np.nan) if is_raw else super()._probe(X)

    @property
    def _support_reference(self) -> Matrix:
        return self.kernel_._domain.reference(self.support_, self._kept_rows())

    def _state(self) -> Record:
        own = {"support_vectors_": self.support_vectors_, "encoded_support": self._encoded_support}
        return super()._state() | own

    def _restore(self, state: Record) -> dict[str, int]:
        sizes = super()._restore(state)
        self.support_vectors_ = state["support_vectors_"]
        self._encoded_support = state["encoded_support"]
        require(hasattr(self.support_vectors_, "shape"), "support_vectors_")
        domain = self.kernel_._domain
        require(isinstance(domain, RawTables) == (self._encoded_support is not None), "input")
        if self._encoded_support is not None:
            shapes = (0, 0), (sizes["support"], sizes["features"])
            require(self.support_vectors_.shape in shapes, "support_vectors_")
        domain.check_saved("support_vectors_", self._support_reference, sizes["support"])
        return sizes


def check_finite(values: Array) -> Array:
    """Return the outputs for new rows, unless the kernel overflowed on those."""
    if not namespace(values).isfinite(values).all():
        raise ValueError("The kernel overflows on X. Scale X like the training rows.")
    return values
