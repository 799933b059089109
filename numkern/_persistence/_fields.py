"""Checking a record's fields against their declared types and shapes."""

from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

Record: TypeAlias = dict[str, Any]


def require(condition: Any, name: str) -> None:
    """Refuse the field `name` unless `condition` holds."""
    if not condition:
        raise ValueError(f"{name} is invalid, or disagrees with the rest of the model")


def check_fields(record: Record, fields: Record, sizes: dict[str, int]) -> None:
    """Require each of `fields`, and add the lengths of their axes to `sizes`.

    A field is declared as a kind, with "?" if it may be None, and a name for each axis. Axes of
    one name must agree, and none is empty. A dict declares a nested record, which may be None.
    """
    for name, declared in fields.items():
        value = record[name]
        if isinstance(declared, dict):
            if value is not None:
                check_fields(value, declared, sizes)
            continue
        kind, *axes = declared.split()
        if value is None and kind.endswith("?"):
            continue
        kind = kind.removesuffix("?")
        if kind == "rows" and sparse.issparse(value):
            entries = value.data
        else:
            require(isinstance(value, np.ndarray if axes else int | float | np.generic), name)
            value = entries = np.asarray(value)
        require(value.ndim == len(axes), name)
        for axis, size in zip(axes, value.shape, strict=True):
            require(0 < size == sizes.setdefault(axis, size), name)
        require(_KINDS[kind](entries), name)


_KINDS = {
    "flag": lambda a: a.dtype.kind == "b",
    "index": lambda a: a.dtype.kind == "i" and a.min() >= 0,
    "figure": lambda a: a.dtype.kind in "iuf",  # may be infinite or NaN
    "real": lambda a: a.dtype.char in "fd" and np.isfinite(a).all(),
    "rows": lambda a: a.dtype.kind in "biuf" and np.isfinite(a).all(),
    "text": lambda a: all(isinstance(item, str) for item in a),
    "label": lambda a: a.dtype != object or all(map(np.isscalar, a)),
}
