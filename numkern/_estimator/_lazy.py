"""Mapping a fitted model's methods over the blocks of a Dask array."""

from collections.abc import Callable
from copy import copy
from functools import partial, wraps
from importlib import import_module
from typing import Any, TypeVar, cast

import numpy as np
from sklearn.base import TransformerMixin

from .._parallel import is_dask, is_dask_frame, map_partitions, map_rows

F = TypeVar("F", bound=Callable[..., Any])

_FRAMED_METHODS = {"transform", "fit_transform"}


def blockwise(method: F) -> F:
    """Make a method that treats each row alone return a lazy Dask array when given one."""

    @wraps(method)
    def wrapped(self: Any, X: Any, *options: Any, **named: Any) -> Any:
        if not is_dask(X):
            return method(self, X, *options, **named)
        return _lazy_output(map_rows, method, self, X, self._probe(X), options, named)

    return cast(F, wrapped)


def partitionwise(method: F) -> F:
    """Like `blockwise`, and a Dask DataFrame gives a lazy array too."""
    on_arrays = blockwise(method)

    @wraps(method)
    def wrapped(self: Any, X: Any, *options: Any, **named: Any) -> Any:
        if not is_dask_frame(X):
            return on_arrays(self, X, *options, **named)
        gaps = import_module("pandas").DataFrame(np.nan, [0], X.columns)
        return _lazy_output(map_partitions, method, self, X, gaps, options, named)

    return cast(F, wrapped)


class LazyTransformerMixin(TransformerMixin):
    """Keeps a Dask array's output lazy under `set_output`, whose frames would compute all of it."""

    def __init_subclass__(cls, **options: Any) -> None:
        plain = {name: vars(cls)[name] for name in vars(cls).keys() & _FRAMED_METHODS}
        super().__init_subclass__(**options)  # which wraps those methods
        for name, method in plain.items():
            setattr(cls, name, _plain_on_dask(method, vars(cls)[name]))


def _plain_on_dask(plain: Callable[..., Any], framed: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(plain)
    def wrapped(self: Any, X: Any, *options: Any, **named: Any) -> Any:
        return (plain if is_dask(X) else framed)(self, X, *options, **named)

    return wrapped


def _lazy_output(
    mapper: Callable[..., Any],
    method: Callable[..., Any],
    model: Any,
    X: Any,
    probe: Any,
    options: tuple[Any, ...],
    named: dict[str, Any],
) -> Any:
    """Map a method over X. The row `probe` checks the model now, rather than at compute time."""
    for name, value in named.items():
        if np.ndim(value):  # it would have to be cut into blocks too
            raise ValueError(f"{name} cannot go with a Dask array; pass X.compute().")
    sample = method(model, probe, *options, **named)
    model = copy(model)  # a later fit must not change the lazy result
    model.n_jobs = model.n_jobs or 1  # Dask runs a task on each core already
    if is_dask(X):  # or every block would repeat the warning that an array has no names
        vars(model).pop("feature_names_in_", None)
    return mapper(partial(_call, method.__name__, options, named), model, X, sample)


def _call(
    name: str, options: tuple[Any, ...], named: dict[str, Any], model: Any, block: Any
) -> Any:
    return np.asarray(getattr(model, name)(block, *options, **named))
