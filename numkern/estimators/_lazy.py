"""Recognising Dask arrays, and mapping a fitted model's methods over their blocks."""

from collections.abc import Callable
from copy import copy
from functools import partial, wraps
from typing import Any, TypeVar, cast

import numpy as np

F = TypeVar("F", bound=Callable[..., Any])


def is_dask(X: Any) -> bool:
    """Return whether X is a Dask array, without importing Dask."""
    return type(X).__module__.startswith("dask.array")


def blockwise(method: F) -> F:
    """Make a method that treats each row alone return a lazy Dask array when given one."""

    @wraps(method)
    def wrapped(self: Any, X: Any) -> Any:
        if not is_dask(X):
            return method(self, X)
        from ..backends._dask import map_rows

        # Checks the model and the shape now, rather than at compute time.
        sample = method(self, np.zeros((1, *X.shape[1:]), X.dtype))
        model = copy(self)  # a later fit must not change the lazy result
        model.n_jobs = self.n_jobs or 1  # Dask runs a task on each core already
        vars(model).pop("feature_names_in_", None)
        return map_rows(partial(_call, method.__name__), model, X, sample)

    return cast(F, wrapped)


def _call(name: str, model: Any, block: Any) -> Any:
    return np.asarray(getattr(model, name)(block))
