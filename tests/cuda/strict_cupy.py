"""The part of CuPy that numkern uses, on the host, and at least as strict as CuPy.

Under the simulator every array is NumPy's, which hides an array on the wrong side, a transfer in a
loop, and a leak. These arrays refuse to mix with NumPy's, and count their memory and their traffic.
"""

import operator
import weakref
from collections import Counter
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np

from tests.cuda import strict_dense
from tests.cuda import strict_memory as cuda

FUNCTIONS = [
    "add",
    "arange",
    "argsort",
    "ascontiguousarray",
    "broadcast_to",
    "column_stack",
    "concatenate",
    "cos",
    "diag",
    "exp",
    "eye",
    "hstack",
    "isfinite",
    "log",
    "maximum",
    "nonzero",
    "ones",
    "searchsorted",
    "sin",
    "sqrt",
    "stack",
    "subtract",
    "take",
    "tril",
    "vdot",
    "vstack",
    "where",
    "zeros",
]
LINALG = ["eigh", "inv", "norm", "solve"]
METHODS = [
    "all",
    "argmax",
    "astype",
    "clip",
    "copy",
    "diagonal",
    "max",
    "min",
    "mean",
    "ravel",
    "reshape",
    "sum",
    "swapaxes",
    "trace",
]

#: Bytes that went "up" and "down", and the numbers of "launches" and of "waits" for a result.
traffic = Counter()
_allocations = weakref.WeakValueDictionary()  # by the id of the NumPy array that owns the memory


class ndarray:
    __array_ufunc__ = None
    __hash__ = None

    def __init__(self, values):
        self.values = root = np.asarray(values)
        while isinstance(root.base, np.ndarray):
            root = root.base
        self._memory = _allocations.get(id(root)) or cuda.alloc(root.nbytes)
        _allocations[id(root)] = self._memory

    def __array__(self, *args, **kwargs):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __array_function__(self, *args):
        return NotImplemented

    def __reduce__(self):
        raise TypeError("A device array has reached a pickle.")

    @property
    def __cuda_array_interface__(self):
        return self.values.__array_interface__

    @property
    def T(self):
        return ndarray(self.values.T)

    @property
    def mT(self):
        return ndarray(self.values.mT)

    def __len__(self):
        return len(self.values)

    def __iter__(self):
        return (self[k] for k in range(len(self)))

    def __getitem__(self, index):
        return ndarray(self.values[_index(index)])

    def __setitem__(self, index, value):
        self.values[_index(index)] = _unwrap(value)

    def get(self):
        if not self.flags.c_contiguous:
            cuda.alloc(self.nbytes)  # CuPy first makes a contiguous copy on the device
        traffic.update(down=self.nbytes, waits=1)
        return self.values.copy()

    def set(self, array):
        assert (type(array), array.dtype, array.shape) == (np.ndarray, self.dtype, self.shape)
        traffic["up"] += self.nbytes
        self.values[...] = array


def _index(index):
    """CuPy takes indices from the host too."""
    parts = index if isinstance(index, tuple) else (index,)
    traffic["up"] += sum(part.nbytes for part in parts if isinstance(part, np.ndarray))
    return tuple(part.values if isinstance(part, ndarray) else part for part in parts)


def _unwrap(value):
    if isinstance(value, ndarray):
        return value.values
    if isinstance(value, list | tuple):
        return type(value)(map(_unwrap, value))
    if hasattr(value, "__len__") and not isinstance(value, str | np.dtype | type):
        raise TypeError(f"Unsupported type {type(value)}")
    return value


def _on_device(function):
    def call(*args, **kwargs):
        with np.errstate(all="ignore"):
            result = function(*_unwrap(args), **{k: _unwrap(v) for k, v in kwargs.items()})
        return tuple(map(ndarray, result)) if isinstance(result, tuple) else ndarray(result)

    return call


def _define(name, function):
    setattr(ndarray, name, function)


for name in ["shape", "ndim", "size", "dtype", "nbytes", "flags"]:
    _define(name, property(operator.attrgetter(f"values.{name}")))
for name in METHODS:
    _define(name, _on_device(getattr(np.ndarray, name)))
for name in ["add", "sub", "mul", "truediv", "pow", "matmul"]:
    for form in (f"__{name}__", f"__r{name}__", f"__i{name}__"):
        _define(form, _on_device(getattr(np.ndarray, form)))
for name in ["neg", "abs", "lt", "le", "gt", "ge", "eq", "ne"]:
    _define(f"__{name}__", _on_device(getattr(np.ndarray, f"__{name}__")))
_define("__matmul__", _on_device(strict_dense.matmul))
for kind in (bool, int, float):
    _define(f"__{kind.__name__}__", lambda self, kind=kind: kind(self.get()))
globals().update({name: _on_device(getattr(np, name)) for name in FUNCTIONS})
linalg = SimpleNamespace(**{name: _on_device(getattr(np.linalg, name)) for name in LINALG})


_errors = {"linalg": "ignore"}


@contextmanager
def _errstate(linalg):
    before, _errors["linalg"] = _errors["linalg"], linalg
    try:
        yield
    finally:
        _errors["linalg"] = before


def _cholesky(K):
    """Like CuPy's, it fails in silence unless told to raise."""
    traffic["factorisations"] += 1
    traffic["waits"] += _errors["linalg"] == "raise"  # to read the status
    try:
        return strict_dense.cholesky(K)
    except np.linalg.LinAlgError:
        if _errors["linalg"] == "raise":
            raise
        return np.full_like(K, np.nan)


linalg.cholesky = _on_device(_cholesky)
#: The modules of `cupyx`, by their names.
EXTENSIONS = {
    "cupyx": SimpleNamespace(errstate=_errstate),
    "cupyx.scipy.linalg": SimpleNamespace(
        solve_triangular=_on_device(strict_dense.solve_triangular)
    ),
}


def empty(shape, dtype=float):
    """Return an array whose unwritten entries spoil any result."""
    return ndarray(np.full(shape, np.nan if np.dtype(dtype).kind == "f" else 113, dtype))


def asarray(array):
    """View another library's array on the device, or copy one from the host."""
    if not hasattr(array, "__cuda_array_interface__"):
        return ndarray(np.array(array))
    if isinstance(array, ndarray):
        return array
    return ndarray(SimpleNamespace(__array_interface__=array.__cuda_array_interface__, of=array))
