"""Values as JSON: whatever JSON lacks becomes ``{tag: content}``, with a tag from a fixed set."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy import sparse

from .._state import PARAMETERS
from .._typing import Array, Matrix
from ._container import is_storable

_TWISTER_WORDS = 624


def encode(value: Any, arrays: dict[str, Array]) -> Any:
    """Return `value` as JSON data, and add the arrays to which that refers to `arrays`."""

    def each(*items: Any) -> list[Any]:
        return [encode(item, arrays) for item in items]

    match value:
        case np.ndarray() if value.dtype == object:
            return {"objects": [list(value.shape), each(*value.flat)]}
        case np.ndarray() | np.generic() if is_storable(value.dtype):
            name = f"{len(arrays)}.npy"
            arrays[name] = np.asarray(value)
            return {"array" if isinstance(value, np.ndarray) else "scalar": name}
        case float() if not math.isfinite(value):
            return {"float": str(value)}
        case None | int() | float() | str():
            return value
        case list():
            return each(*value)
        case tuple():
            return {"tuple": each(*value)}
        case slice() | range():
            return {type(value).__name__: each(value.start, value.stop, value.step)}
        case Mapping() if all(type(key) is str for key in value):
            return {"record": dict(zip(value, each(*value.values()), strict=True))}
        case Mapping():
            return {"mapping": [each(*pair) for pair in value.items()]}
        case sparse.csr_array() | sparse.csr_matrix():
            tag = "csr_array" if isinstance(value, sparse.csr_array) else "csr_matrix"
            return {tag: each(int(value.shape[1]), value.data, value.indices, value.indptr)}
        case np.random.RandomState() if value.get_state(False)["bit_generator"] == "MT19937":
            return {"random_state": each(*tuple(value.get_state())[1:])}
        case _ if hasattr(value, "to_numpy"):  # columns given as an Index or a Series
            return encode(value.to_numpy(), arrays)
    tag = PARAMETERS.tag_of(value, f"a model that holds a {type(value).__name__}")
    parameters = value.get_params(deep=False) if hasattr(value, "get_params") else {}
    return {tag: encode(parameters, arrays)}


def decode(node: Any, read: Callable[[str], Array]) -> Any:
    """Undo `encode`, given a function that returns an array by its name."""
    if isinstance(node, list):
        return [decode(item, read) for item in node]
    if not isinstance(node, dict):
        return node
    ((tag, content),) = node.items()
    if tag == "record":
        return {key: decode(item, read) for key, item in content.items()}
    match tag, decode(content, read):
        case "array", str(name):
            return read(name)
        case "scalar", str(name):
            return read(name).reshape(())[()]
        case "objects", [list(shape), list(items)]:
            return np.fromiter(items, object, len(items)).reshape(shape)
        case "float", "inf" | "-inf" | "nan" as text:
            return float(text)
        case "tuple", list(items):
            return tuple(items)
        case "slice", [start, stop, step]:
            return slice(start, stop, step)
        case "range", [start, stop, step]:
            return range(start, stop, step)
        case "mapping", list(pairs):
            return dict(pairs)
        case "csr_array" | "csr_matrix", [int(width), data, indices, starts]:
            cls = sparse.csr_array if tag == "csr_array" else sparse.csr_matrix
            return _csr(cls, width, data, indices, starts)
        # NumPy indexes the key with this position, unchecked.
        case "random_state", [key, int(at), has_normal, normal] if 0 <= at <= _TWISTER_WORDS:
            random = np.random.RandomState(0)
            random.set_state(("MT19937", key.reshape(_TWISTER_WORDS), at, has_normal, normal))
            return random
        case _, dict(parameters) if tag in PARAMETERS:
            return PARAMETERS[tag](**parameters)
    raise ValueError(f"a value tagged {tag[:40]!r} is unknown or malformed")


def _csr(cls: type, width: int, data: Array, indices: Array, starts: Array) -> Matrix:
    # SciPy's compiled loops trust the indices, and its own full check passes some bad ones.
    if not (
        indices.dtype.kind == starts.dtype.kind == "i"
        and data.shape == indices.shape == (starts[-1],)
        and starts[0] == 0
        and (starts[:-1] <= starts[1:]).all()
        and ((indices >= 0) & (indices < width)).all()
    ):
        raise ValueError("a sparse matrix has indices out of range")
    return cls((data, indices, starts), shape=(len(starts) - 1, width))
