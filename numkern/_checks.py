"""Checks of arguments, with messages that name the argument and what it must be."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_array

from ._typing import Array
from ._warnings import warn

#: Costs and weights stay within this factor of 1, so that their squares and inverses are finite.
LARGEST_COST = 1e100


def check_number(name: str, value: Any, *, zero: bool = False, most: float = math.inf) -> float:
    """Return `value`, which must be finite and positive (or zero, if allowed) up to `most`."""
    wanted = "a non-negative" if zero else "a positive"
    limit = f" of at most {most:g}" if most < math.inf else ""
    message = f"{name} must be {wanted} finite number{limit}, got {value!r}."
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(message)
    number = float(value)
    if not (math.isfinite(number) and 0 <= number <= most) or (number == 0 and not zero):
        raise ValueError(message)
    return number


def check_integer(name: str, value: Any, least: int = 1) -> int:
    """Return `value`, which must be an integer of at least `least`."""
    message = f"{name} must be an integer of at least {least}, got {value!r}."
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(message)
    if int(value) < least:
        raise ValueError(message)
    return int(value)


def check_flag(name: str, value: Any) -> bool:
    """Return `value`, which must be True or False."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, got {value!r}.")
    return bool(value)


def check_choice(name: str, value: Any, choices: Collection[str | None]) -> None:
    """Require `value` to be one of `choices`."""
    if not (value is None or isinstance(value, str)) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def check_jobs(n_jobs: Any) -> None:
    """Require a number of threads in scikit-learn's notation."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or a non-zero integer, got {n_jobs!r}.")


def shape_of(value: Any) -> tuple[int, ...] | None:
    """Return the shape of what NumPy would make of a value, or None if it is ragged."""
    if hasattr(value, "shape"):
        return tuple(value.shape)
    try:
        return np.asarray(value).shape
    except ValueError:
        return None


def check_axes(name: str, value: Any, counts: Collection[int], wanted: str) -> None:
    """Require one of those numbers of axes. `wanted` follows "must be" in the error."""
    shape = shape_of(value)
    if shape is None or len(shape) not in counts:
        got = f"shape {shape}" if shape else f"one {type(value).__name__}"
        raise ValueError(
            f"{name} must be {wanted}; got {'rows of unequal length' if shape is None else got}."
        )
    warn_of_mask(name, value)


def warn_of_mask(name: str, value: Any) -> None:
    """Warn of a masked array, whose mask is lost when it is converted."""
    if np.ma.isMaskedArray(value) and np.ma.is_masked(value):
        warn(
            f"The mask of {name} is ignored, and the values under it are used. Fill them in with "
            "np.ma.filled, or drop those rows."
        )


def check_weights(sample_weight: Any, n: int) -> Array:
    """Return one non-negative weight for each of n rows."""
    if sample_weight is None:
        return np.ones(n)
    if np.isscalar(sample_weight):
        sample_weight = np.full(n, sample_weight)
    check_axes("sample_weight", sample_weight, [1], f"one number a row, of shape ({n},)")
    weights: Array = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
    )
    if weights.shape != (n,):
        raise ValueError(f"sample_weight must have shape ({n},), like X; got {weights.shape}.")
    if weights.min() < 0:
        raise ValueError("sample_weight must not be negative.")
    if not weights.any():
        raise ValueError("sample_weight is zero for every row; give some rows a positive weight.")
    if not 1 / LARGEST_COST <= weights.max() <= LARGEST_COST:
        raise ValueError(f"sample_weight peaks at {weights.max():g}; scale it to be nearer 1.")
    # Weights this small change no digit of a result, and their inverses may overflow.
    return np.where(weights > weights.max() / LARGEST_COST, weights, 0.0)


def check_signs(y: Any, costs: Array) -> tuple[Array, Array]:
    """Return the rows of positive cost and their labels, which must be both −1 and 1."""
    check_axes("y", y, [1], f"one label a row, of shape {costs.shape}")
    y = np.asarray(y)
    kept = np.flatnonzero(costs)
    if y.shape != costs.shape or set(y[kept].tolist()) != {-1, 1}:
        raise ValueError(f"y must have shape {costs.shape}, and hold both -1 and 1 and no more.")
    return kept, y[kept].astype(np.float64)


def check_square(name: str, matrix: Any) -> Array:
    """Return a finite square matrix in float64."""
    check_axes(name, matrix, [2], "one square matrix, such as a kernel's k(X), or a sum of those")
    square: Array = check_array(matrix, dtype=np.float64, order="C", input_name=name)
    if square.shape[0] != square.shape[1]:
        raise ValueError(f"{name} must be a square matrix, got shape {square.shape}.")
    return square


def check_number_or(name: str, value: Any, word: str, *, zero: bool = False) -> float | None:
    """Return a parameter that is a number, or None if it is `word`."""
    if not isinstance(value, str):
        return check_number(name, value, zero=zero)
    check_choice(f"{name}, if it is no number,", value, [word])
    return None
