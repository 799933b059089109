"""What all estimators share: common parameters, input checks and an all-or-nothing fit."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from .._checks import check_integer, check_number
from .._history import History
from .._typing import Array, Matrix
from ..backends import Backend, get_backend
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
        before, history = vars(self).copy(), History(type(self).__name__ if self.verbose else None)
        try:
            if afresh:
                self.__dict__ = {name: value for name, value in before.items() if name[-1] != "_"}
            with self._backend() as backend:
                yield backend, history
            self.history_, self.n_iter_ = history.arrays(), len(history)
        except BaseException:
            self.__dict__ = before
            raise
        finally:
            history.close()

    def _backend(self) -> Backend:
        return get_backend(self.device, self.n_jobs, self.memory_limit)

    def _check_data(self, X: Any, y: Any = "no_validation", **options: Any) -> Any:
        """Validate X, and y if given, naming the column at fault where X is a DataFrame.

        X keeps any numeric type: converting it here would copy it whole.
        """
        options = {"accept_sparse": "csr", "dtype": _KEPT_TYPES, **options}
        try:
            return validate_data(self, X, y, **options)
        except (TypeError, ValueError) as error:
            if fault := _faulty_column(X):
                raise ValueError(fault) from error
            raise

    def _check_new(self, X: Any, **options: Any) -> Matrix:
        check_is_fitted(self)
        return self._check_data(X, reset=False, **options)

    def _sample(self, X: Matrix, backend: Backend, weights: Array | None = None) -> Sample:
        return Sample(X, backend, weights, getattr(self, "feature_names_in_", None))


def encode_classes(y: Array) -> tuple[Array, Array]:
    """Return the classes, and each row's position among them."""
    kind = type_of_target(y, input_name="y", raise_unknown=True)
    if kind not in ("binary", "multiclass"):
        raise ValueError(f"Unknown label type: y must hold class labels, but it is {kind}.")
    classes, labels = np.unique(y, return_inverse=True)
    return classes, labels


def check_finite(values: Array) -> Array:
    """Return the outputs for new rows, unless the kernel overflowed on those."""
    if not np.isfinite(values).all():
        raise ValueError("The kernel overflows on X. Scale X like the training rows.")
    return values


def _faulty_column(X: Any) -> str | None:
    if not (hasattr(X, "columns") and hasattr(X, "items")):
        return None
    for name, column in X.items():
        if column.isna().any():
            return f"Column {name!r} of X contains NaN; impute it, or drop those rows."
        try:
            values = np.asarray(column.astype(np.float64))
        except (TypeError, ValueError) as error:
            return f"Column {name!r} of X is not numeric ({error}); encode it, or drop it."
        if not np.isfinite(values).all():
            return f"Column {name!r} of X contains infinity; replace it, or drop those rows."
    return None
