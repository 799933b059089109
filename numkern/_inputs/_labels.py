"""Targets, class labels and class weights."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import assert_all_finite, check_array, column_or_1d
from sklearn.utils.multiclass import type_of_target

from .._checks import check_axes, check_choice, check_number, shape_of
from .._typing import Array
from .._warnings import warn
from ..backends import to_host

#: The names of the types whose values are all missing, so that pandas need not be imported.
GAP_TYPES = frozenset({"NoneType", "NAType", "NaTType", "MaskedConstant"})
_TOTAL_MARGIN = 5  # times any other value, below which a sum may be chance
_TOTAL_ROUNDING = 1e-5
_LARGEST_TARGET = 1e300  # differences and intervals must be finite


def check_targets(y: Any, n: int) -> Array:
    """Return one label or number for each of n rows."""
    y = _given_targets(y)
    shape = shape_of(y)
    if shape and shape[1:] not in [(), (1,)]:
        raise ValueError(
            f"y should be a 1d array with one label or number a row, got shape {shape}. For "
            "one-hot labels, pass y.argmax(axis=1). For several targets, fit a model to each, or "
            "use AutoKernelRegressor."
        )
    targets: Array = column_or_1d(y, warn=True)
    assert_all_finite(targets, input_name="y")
    return _one_a_row(targets, n)


def check_real_targets(y: Any, n: int) -> Array:
    """Return one number, or one row of numbers, for each of n rows, in float64."""
    y = _given_targets(y)
    try:
        targets: Array = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
    except ValueError as error:
        raise ValueError(f"y must hold finite numbers: {error}") from error
    if np.abs(targets).max() > _LARGEST_TARGET:
        raise ValueError(f"y holds values beyond {_LARGEST_TARGET:g}; scale it down.")
    if _ends_in_total(targets):
        raise ValueError(
            "The last value of y is the sum of all the others, as in a spreadsheet's row of "
            "totals; drop that row."
        )
    return _one_a_row(targets, n)


def _ends_in_total(y: Array) -> bool:
    last, others = y[-1] / len(y), y[:-1] / len(y)  # so that the sum cannot overflow
    stands_out = np.abs(last) > _TOTAL_MARGIN * np.abs(others).max(axis=0, initial=0)
    return bool((stands_out & np.isclose(others.sum(axis=0), last, _TOTAL_ROUNDING, 0)).any())


def encode_classes(y: Array) -> tuple[Array, Array]:
    """Return the classes, and each row's position among them."""
    if y.dtype == object and all(isinstance(label, Integral | np.bool_) for label in y):
        y = np.array(y.tolist())  # as pandas leaves them, once the rows with gaps are dropped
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


def class_factors(class_weight: Any, classes: Array, totals: Array) -> Array:
    """Return each class's factor under `class_weight`, given the total weight of its rows."""
    if isinstance(class_weight, Mapping):
        names = classes.tolist()
        unknown = [key for key in class_weight if key not in names]
        # A fold of a cross-validation may lack a class; a misspelt key leaves one unweighted.
        if unknown and any(name not in class_weight for name in names):
            raise ValueError(f"class_weight names {unknown}, but the classes are {names}.")
        if unknown:
            warn(f"class_weight for {unknown} is ignored: y has no such row.")
        return np.array(
            [check_number(f"class_weight[{n!r}]", class_weight.get(n, 1), zero=True) for n in names]
        )
    check_choice("class_weight, if it is no dict,", class_weight, ("balanced", None))
    if class_weight is None:
        return np.ones(len(classes))
    return np.asarray(totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, 1))


def warn_of_lost_classes(classes: Array, present: Array) -> None:
    """Warn of the classes that are not `present`, as they have no weight."""
    lost = np.delete(classes, present).tolist()
    if lost:
        warn(
            f"The rows labelled {lost} have no weight, so classes_ leaves those labels out, and "
            "they are never predicted. Give them some weight, or drop them from X and y."
        )


def _one_a_row(targets: Array, n: int) -> Array:
    if len(targets) != n:
        # A kernel that reads objects takes a list of views for a few rows.
        several = 1 < n <= len(targets) / 2
        views = " If X lists views, see kernel_bank(views=...)." if several else ""
        raise ValueError(f"X has {n} rows, but y has {len(targets)}; give one label a row.{views}")
    return targets


def _given_targets(y: Any) -> Any:
    """Return y without pandas' types, which scikit-learn turns into floats; refuse gaps in it."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    y = to_host(y)
    if np.ma.is_masked(y):
        row = np.argwhere(np.atleast_1d(y.mask))[0, 0]
        raise ValueError(f"y has a masked value at row {row}; drop such rows.")
    check_axes("y", y, [1, 2], "an array or a list, with the target of each row of X")
    if hasattr(y, "to_numpy"):  # of any library of frames
        y = np.asarray(y)
    if getattr(getattr(y, "dtype", None), "kind", None) in ("m", "M"):
        missing = np.isnat(y)
    elif isinstance(y, np.ndarray) and y.dtype.kind == "f":
        missing = np.isnan(y)
    elif isinstance(y, list | tuple) or getattr(y, "dtype", None) == np.dtype(object):
        missing = np.vectorize(is_missing, [bool])(np.asarray(y, dtype=object))
    else:
        return y
    if missing.any():
        row = np.argwhere(np.atleast_1d(missing))[0, 0]
        raise ValueError(f"y contains NaN or None at row {row}; drop such rows.")
    return y


def is_missing(value: Any) -> bool:
    """Return whether a value is None, NaN, NaT, masked, or pandas' NA."""
    if isinstance(value, float | np.floating | np.datetime64 | np.timedelta64):
        return bool(value != value)
    return type(value).__name__ in GAP_TYPES
