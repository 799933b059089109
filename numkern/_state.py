"""How a class declares what it saves: a tag, and fields whose types and shapes can be checked.

Tags and fields belong to the format of docs/file-format.md. They stay as they are when a class
moves or is renamed, and any change to them is a new format version.
"""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numpy as np
from scipy import sparse

C = TypeVar("C", bound=type)

Record: TypeAlias = dict[str, Any]


class Registry(dict[str, Any]):
    """The classes that a file may name in one place, by their tags."""

    def tagged(self, tag: str) -> Callable[[C], C]:
        """Enter a class. Its subclasses are not entered, as they hold code of their own."""

        def enter(cls: C) -> C:
            self[tag] = cls
            return cls

        return enter

    def tag_of(self, value: Any, description: str) -> str:
        """Return the tag of a value's class, or refuse to save what `description` says it is."""
        for tag, cls in self.items():
            if type(value) is cls:
                return tag
        raise TypeError(
            f"numkern.save stores no code, so it cannot save {description}. Use pickle instead."
        )


#: Each has the methods ``_state`` and ``_restore`` of `KernelEstimator`.
ESTIMATORS = Registry()
#: Kernels and regularisers, which their constructors' arguments describe in full.
PARAMETERS = Registry()


def require(condition: Any, name: str) -> None:
    """Refuse the field `name` unless `condition` holds."""
    if not condition:
        raise ValueError(f"{name} is invalid, or disagrees with the rest of the model")


def check_fields(record: Record, fields: Record, sizes: dict[str, int]) -> None:
    """Require each of `fields`, and add the lengths of their axes to `sizes`.

    A field is declared as a kind, with "?" if it may be None, and a name for each axis. Axes of
    one name must agree, and only one marked "*" may be empty. A dict declares a nested record,
    which may be None.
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
            require(size == sizes.setdefault(axis, size) and (size or axis[-1] == "*"), name)
        require(_KINDS[kind](entries), name)


def as_array(values: Any) -> Any:
    """Return an optional sequence of numbers in the form in which it is saved."""
    return None if values is None else np.array(values)


def as_tuple(array: Any) -> tuple[Any, ...] | None:
    """Undo `as_array`."""
    return None if array is None else tuple(array.tolist())


_KINDS = {
    "flag": lambda a: a.dtype.kind == "b",
    "index": lambda a: a.dtype.kind == "i" and (a >= 0).all(),
    "digest": lambda a: a.dtype == np.uint64,
    "figure": lambda a: a.dtype.kind in "iuf",  # may be infinite or NaN
    "real": lambda a: a.dtype.char in "fd" and np.isfinite(a).all(),
    "rows": lambda a: a.dtype.kind in "biuf" and np.isfinite(a).all(),
    "text": lambda a: all(isinstance(item, str) for item in a),
    "label": lambda a: a.dtype != object or all(map(np.isscalar, a)),
}
