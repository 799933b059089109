"""Telling arrays on the host from arrays on a GPU, and moving them."""

import sys
from importlib import import_module
from typing import Any

import numpy as np

from .._blocks import blocks, stack_rows
from .._typing import Array, Matrix

_PIECE = 2**22  # bytes


def on_gpu(array: Any) -> bool:
    """Return whether `array` lies in GPU memory, without importing anything."""
    return hasattr(array, "__cuda_array_interface__")


def namespace(array: Matrix) -> Any:
    """Return the module whose functions take `array`: CuPy or NumPy."""
    return _cupy() if on_gpu(array) else np


def to_host(array: Any) -> Any:
    """Return a NumPy copy of any library's GPU array, and anything else as it is."""
    if not on_gpu(array):
        return array
    array = _cupy().asarray(array)
    if array.flags.c_contiguous:
        return array.get()
    # CuPy would first copy all of it on the GPU.
    parts = blocks(len(array), max(_PIECE * len(array) // array.nbytes, 1))
    return stack_rows((array[part].get() for part in parts), len(array))


def to_gpu(array: Array, dtype: Any = None) -> Array:
    """Return a C-ordered CuPy array, which is `array` itself if that is one."""
    cupy = _cupy()
    if on_gpu(array):
        return array.astype(dtype or array.dtype, order="C", copy=False)
    array = np.asarray(array, dtype, order="C")
    # Unlike cupy.asarray, this leaves no pinned copy behind in a process-wide pool.
    out = cupy.empty(array.shape, array.dtype)
    out.set(array)
    return out


def to_device_of(array: Array, other: Matrix) -> Array:
    """Return `array` on the device that holds `other`."""
    return to_gpu(array) if on_gpu(other) else to_host(array)


def _cupy() -> Any:
    try:
        return sys.modules.get("cupy") or import_module("cupy")
    except ImportError as error:
        raise TypeError(
            "Reading an array on a GPU needs CuPy. Install numkern's extra cuda12 or cuda13, or "
            "pass a NumPy array."
        ) from error
