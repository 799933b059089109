"""The part of CuPy that numkern uses, on the host, and at least as strict as CuPy.

Under the simulator every array is NumPy's, which hides an array on the wrong side, a transfer in a
loop, and a leak. These arrays refuse to mix with NumPy's, and count their memory and their traffic.
"""

import operator
import threading
import weakref
from collections import Counter
from contextlib import contextmanager
from functools import wraps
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
    "dot",
    "exp",
    "eye",
    "full",
    "hstack",
    "isfinite",
    "lexsort",
    "log",
    "matmul",
    "maximum",
    "nonzero",
    "ones",
    "searchsorted",
    "sin",
    "sqrt",
    "stack",
    "subtract",
    "take",
    "tensordot",
    "tril",
    "vdot",
    "vstack",
    "where",
    "zeros",
]
METHODS = [
    "all",
    "any",
    "argmax",
    "astype",
    "clip",
    "copy",
    "cumsum",
    "diagonal",
    "max",
    "min",
    "mean",
    "ravel",
    "reshape",
    "sum",
    "swapaxes",
    "trace",
    "transpose",
]

VIEWS = ["broadcast_to", "diagonal", "ravel", "reshape", "swapaxes", "transpose"]
# CuPy reads a size or a status, or sorts through Thrust, and so waits.
WAITING = ["argsort", "eigh", "lexsort", "nonzero"]

#: Bytes that went "up" and "down"; and the numbers of "launches" of our kernels, of "calls" to
#: CuPy's, and of "waits" for a result.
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
        result = self.values[_index(index)]
        traffic["calls"] += not np.may_share_memory(result, self.values) and np.ndim(result) > 0
        return ndarray(result)

    def __setitem__(self, index, value):
        traffic["calls"] += 1
        self.values[_index(index)] = _unwrap(value)

    def get(self):
        if not self.flags.c_contiguous:
            cuda.alloc(self.nbytes)  # CuPy first makes a contiguous copy on the device
        traffic.update(down=self.nbytes, waits=1)
        return self.values.copy()

    def set(self, array):
        assert (type(array), array.dtype, array.shape) == (np.ndarray, self.dtype, self.shape)
        traffic.update(up=self.nbytes)
        self.values[...] = array


def _index(index):
    """CuPy takes indices from the host too, and waits for the count of a mask."""
    parts = index if isinstance(index, tuple) else (index,)
    for part in parts:
        if isinstance(part, np.ndarray | list):
            traffic.update(up=np.asarray(part).nbytes)
        if getattr(part, "dtype", None) == np.bool_:
            traffic["waits"] += 1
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
        traffic["calls"] += function.__name__ not in VIEWS
        traffic["waits"] += function.__name__ in WAITING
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


class _Errors(threading.local):
    linalg = "ignore"


_errors = _Errors()


@contextmanager
def _errstate(linalg):
    before, _errors.linalg = _errors.linalg, linalg
    try:
        yield
    finally:
        _errors.linalg = before


def _silent(function, garbage):
    """Like CuPy's linear algebra, return `garbage` on a failure, unless told to wait and raise."""

    @wraps(function)
    def call(*arrays):
        traffic["factorisations"] += function is strict_dense.cholesky
        traffic["waits"] += _errors.linalg == "raise"
        try:
            return function(*arrays)
        except np.linalg.LinAlgError:
            if _errors.linalg == "raise":
                raise
            return garbage(arrays[-1])

    return _on_device(call)


linalg = SimpleNamespace(
    cholesky=_silent(strict_dense.cholesky, np.ones_like),
    eigh=_silent(np.linalg.eigh, lambda A: (np.ones(len(A)), np.ones_like(A))),
    inv=_silent(np.linalg.inv, np.ones_like),
    norm=_on_device(np.linalg.norm),
    solve=_silent(np.linalg.solve, np.ones_like),
)
#: The modules of `cupyx`, by their names.
EXTENSIONS = {
    "cupyx": SimpleNamespace(errstate=_errstate),
    "cupyx.scipy.linalg": SimpleNamespace(
        solve_triangular=_on_device(strict_dense.solve_triangular)
    ),
}


def get_default_memory_pool():
    return cuda.default_pool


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
