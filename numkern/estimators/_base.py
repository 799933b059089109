"""What all estimators share: common parameters, input checks and an all-or-nothing fit."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from .._checks import check_integer, check_number
from .._history import History
from .._typing import Array, Matrix
from ..backends import Backend, NoGPUError, get_backend, namespace, to_host
from ..kernels._sample import Sample

# Any other type becomes the first.
_KEPT_TYPES = [np.dtype(code) for code in "dfe?bBhHiIqQ"]


class KernelEstimator(BaseEstimator):
    """Base of the estimators."""

    device: str
    memory_limit: float | str | None
    n_jobs: int | None
    tol: float
    max_iter: int
    verbose: int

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
        tags.input_tags.sparse = True
        return tags

    @contextmanager
    def _fitting(self, afresh: bool = True) -> Iterator[tuple[Backend, History]]:
        """Yield a backend and a history; on any error, put the model back as it was."""
        check_number("tol", self.tol)
        check_integer("max_iter", self.max_iter)
        if not isinstance(self.verbose, bool):
            check_integer("verbose", self.verbose, 0)
        before = vars(self).copy()
        history = History(type(self).__name__ if self.verbose else None)
        try:
            if afresh:
                self.__dict__ = {name: value for name, value in before.items() if name[-1] != "_"}
            with get_backend(self.device, self.n_jobs, self.memory_limit) as backend:
                yield backend, history
            self.history_ = history.arrays()
            self.n_iter_ = len(history)
        except BaseException:
            self.__dict__ = before
            raise
        finally:
            history.close()

    def _backend(self) -> Backend:
        """Return the backend on which a fitted model works: its device, or else the CPU."""
        try:
            return get_backend(self.device, self.n_jobs, self.memory_limit)
        except NoGPUError as error:
            warnings.warn(
                f"This model has device='cuda', but {error.reason}, so it runs on the CPU. Call "
                "set_params(device='cpu') to say that this is meant.",
                stacklevel=2,
            )
        return get_backend("cpu", self.n_jobs, self.memory_limit)

    def _check_data(self, X: Any, y: Any = "no_validation", **options: Any) -> Any:
        """Validate X, and y if given, naming the column at fault.

        X keeps any numeric type: converting it here would copy it whole.
        """
        options = {"accept_sparse": "csr", "dtype": _KEPT_TYPES, **options}
        X = to_host(X)
        y = _plain_labels(to_host(y))
        try:
            return validate_data(self, X, y, **options)
        except (TypeError, ValueError) as error:
            if fault := _fault(X, y):
                raise fault from error
            raise

    def _check_new(self, X: Any, **options: Any) -> Matrix:
        check_is_fitted(self)
        return self._check_data(X, reset=False, **options)

    def _sample(self, X: Matrix, backend: Backend, weights: Array | None = None) -> Sample:
        return Sample(X, backend, weights, getattr(self, "feature_names_in_", None))


def encode_classes(y: Array) -> tuple[Array, Array]:
    """Return the classes, and each row's position among them."""
    if y.dtype.kind in "OS" and not all(isinstance(label, str) for label in y):
        held = " and ".join(sorted({type(label).__name__ for label in y}))
        raise ValueError(
            f"Unknown label type: y holds {held} objects. Use y.astype(str) or y.astype(int)."
        )
    kind = type_of_target(y, input_name="y", raise_unknown=True)
    if kind not in ("binary", "multiclass"):
        raise ValueError(f"Unknown label type: y must hold class labels, but it is {kind}.")
    classes, labels = np.unique(y, return_inverse=True)
    return classes, labels


def check_finite(values: Array) -> Array:
    """Return the outputs for new rows, unless the kernel overflowed on those."""
    if not namespace(values).isfinite(values).all():
        raise ValueError("The kernel overflows on X. Scale X like the training rows.")
    return values


def _plain_labels(y: Any) -> Any:
    """Return y without pandas' types, which scikit-learn turns into floats; refuse gaps in it."""
    if hasattr(y, "isna"):
        missing = np.asarray(y.isna())
        y = np.asarray(y)
    elif isinstance(y, list | tuple) or getattr(y, "dtype", None) == np.dtype(object):
        labels = np.asarray(y, dtype=object).flat
        missing = np.array([v is None or (isinstance(v, float) and v != v) for v in labels])
    else:
        return y
    if missing.any():
        raise ValueError(f"y contains NaN or None at row {missing.argmax()}; drop such rows.")
    return y


def _fault(X: Any, y: Any) -> Exception | None:
    """Return an error that says where refused input is at fault, if that is in a usual place."""
    if sparse.issparse(X):
        X = X.tocoo()
        if X.ndim == 2 and len(bad := np.flatnonzero(~np.isfinite(X.data))):
            return _column_fault(int(X.col[bad[0]]), X.data[bad[:1]])
    elif hasattr(X, "columns") and hasattr(X, "items"):
        for name, column in X.items():
            if fault := _column_fault(name, np.array([np.nan]) if column.isna().any() else column):
                return fault
    elif isinstance(X, list | tuple | np.ndarray):
        X = X if isinstance(X, np.ndarray) else np.array(X, dtype=object)
        if X.dtype.names:
            return TypeError("X is a record array; pass pandas.DataFrame(X) in its place.")
        for j in range(X.shape[1] if X.ndim == 2 and X.dtype.kind in "fOSU" else 0):
            if fault := _column_fault(j, X[:, j]):
                return fault
    rows = getattr(X, "shape", ())[:1]
    labels = np.shape(y)[:1]
    if rows == (0,):
        return ValueError("X has no rows (0 samples); it needs at least one.")
    if rows and labels and rows != labels:
        return ValueError(f"X has {rows[0]} rows, but y has {labels[0]}; give one label a row.")
    return None


def _column_fault(name: Any, column: Any) -> Exception | None:
    where = f"Column {name!r} of X"
    try:
        values = np.asarray(column.astype(np.float64))
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        return kind(f"{where} is not numeric ({error}); encode it, or drop it.")
    if np.isnan(values).any():
        return ValueError(f"{where} contains NaN; impute it, or drop those rows.")
    if np.isinf(values).any():
        return ValueError(f"{where} contains infinity; replace it, or drop those rows.")
    return None
