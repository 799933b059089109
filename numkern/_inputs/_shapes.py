"""Saying why X is no table, and how to make it one."""

from collections.abc import Iterator, Mapping, Set
from numbers import Number
from os import PathLike
from typing import Any

_VIEWS = (
    "Join the views with np.hstack. To learn which of them matter, name their columns in "
    "kernel_bank(views=...), and pass that as kernels= to a radius-margin estimator."
)


def shape_fault(X: Any) -> Exception | None:
    """Return an error for an X that has no rows of equal length, or more than two axes."""
    if hasattr(X, "to_frame") and len(X.shape) == 1:
        return ValueError(
            "X must be a table of rows and columns, but is a Series. Reshape your data: "
            "X.to_frame() if it is one column, or frame.iloc[[i]] for one row of a frame."
        )
    if hasattr(X, "shape"):  # first, as a sparse DOK matrix is also a dict
        return None if len(X.shape) == 2 else axes_fault(tuple(X.shape))
    if isinstance(X, Mapping):
        return TypeError(f"X must be one table, not a dict. {_dict_advice(X)}")
    if isinstance(X, list | tuple):
        return _list_fault(X)
    advice = "Pass an array or a DataFrame."
    message = f"X must be a table of rows and columns, got a {type(X).__name__}. {advice}"
    if isinstance(X, Iterator | Set | PathLike):
        return TypeError(message)
    return ValueError(message) if X is None or isinstance(X, str | Number) else None


def axes_fault(shape: tuple[int, ...]) -> ValueError:
    """Return the error for an X that has more or fewer axes than two."""
    if len(shape) > 2:
        stack = " For kernel matrices, pass kernels='precomputed'." if shape[0] == shape[1] else ""
        return ValueError(
            f"X must be one table, not an array of shape {shape}. For images or series, use "
            f"X.reshape(len(X), -1).{stack} For views: {_VIEWS}"
        )
    return ValueError(
        f"X must be a table of rows and columns, but has {len(shape)} dimension(s). Reshape your "
        "data: np.reshape(X, (-1, 1)) if it is one column, or np.reshape(X, (1, -1)) if one row."
    )


def _dict_advice(X: Mapping[Any, Any]) -> str:
    if any(map(_is_matrix, X.values())):
        return _VIEWS
    if all(map(_is_sequence, X.values())):
        return "For a dict of columns, pass pandas.DataFrame(X)."
    return "For one record, pass pandas.DataFrame([X])."


def _list_fault(X: list[Any] | tuple[Any, ...]) -> Exception | None:
    if not X:
        return ValueError("X has no rows (0 samples); it needs at least one.")
    if any(map(_is_matrix, X)):
        return ValueError(f"X must be one table, not a list of views. {_VIEWS}")
    if isinstance(X[0], Mapping):
        return TypeError("X is a list of dicts; pass pandas.DataFrame(X) in its place.")
    lengths = [len(row) if _is_sequence(row) else None for row in X]
    if all(length is None for length in lengths):
        strings = " For strings, give a kernel such as numkern.kernels.Spectrum."
        return ValueError(f"{axes_fault((len(X),))}{strings * isinstance(X[0], str)}")
    for row, length in enumerate(lengths):
        if length != lengths[0]:
            return ValueError(
                f"Rows 0 and {row} of X differ in length. Pad or cut the rows to one length, or "
                "use a kernel of your own that reads sequences."
            )
    return None


def _is_sequence(item: Any) -> bool:
    return isinstance(item, list | tuple | range) or getattr(item, "ndim", 0) > 0


def _is_matrix(item: Any) -> bool:
    if isinstance(item, list | tuple):
        return len(item) > 0 and all(map(_is_sequence, item))
    return bool(getattr(item, "ndim", 0) > 1)
