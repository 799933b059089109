"""A stand-in for a GPU, fast enough for the tests' real sizes.

The arrays are `strict_cupy`'s. Each kernel's own source is compiled for the CPU, with Numba's
typing and with bounds checks, and runs as one block of one thread. That shows nothing about threads
or speed.
"""

import sys
from collections import defaultdict
from functools import cache
from types import ModuleType

import numba
import numpy as np

from numkern.backends.cpu._jit import count_bits
from tests.cuda import strict_cupy
from tests.cuda.rebind import rebind

_OPTIONS = {"boundscheck": True, "error_model": "numpy", "no_cfunc_wrapper": True}
# Python never calls a helper, and a wrapper can take longer to compile than the helper itself.
_compile = numba.njit(**_OPTIONS, no_cpython_wrapper=True)


def _module(**members):
    """Numba reads a module's attributes as constants."""
    module = ModuleType("cuda")
    vars(module).update(members)
    return module


@_compile
def _raise_to(array, index, value):
    array[index] = max(array[index], value)


@_compile
def _add_to(array, index, value):
    array[index] += value


_NAMES = {
    "cuda": _module(
        threadIdx=_module(x=0),
        blockIdx=_module(x=0),
        gridDim=_module(x=1),
        shared=_module(array=_compile(lambda shape, dtype: np.full(shape, 113, dtype))),
        atomic=_module(max=_raise_to, add=_add_to),
        popc=_compile(lambda word: count_bits(word)),
        syncthreads=_compile(lambda: None),
        syncthreads_or=_compile(lambda vote: vote),
    ),
    **dict.fromkeys(["WARP", "BLOCK", "WIDE"], 1),
}


@cache
def _helper(function):
    """Return a helper that is compiled once for all the kernels that call it."""
    return _compile(rebind(function, _NAMES, _helper))


@cache
def _compiled(kernel, real):
    function = numba.njit(**_OPTIONS)(rebind(kernel.function, _NAMES, _helper))

    def launch(*arguments):
        assert not any(isinstance(a, np.ndarray) for a in arguments), "a host array in a launch"
        strict_cupy.traffic["launches"] += 1
        function(*(getattr(a, "values", a) for a in arguments))

    return defaultdict(lambda: launch)  # for any grid


def install(patch):
    """Make device="cuda" use the stand-in."""
    patch.setitem(sys.modules, "cupy", strict_cupy)
    for name, module in strict_cupy.EXTENSIONS.items():
        patch.setitem(sys.modules, name, module)
    patch.setattr("numkern.backends.cuda._require_gpu", lambda: None)
    patch.setattr("numkern.backends.cuda._jit.Kernel.compiled", _compiled)
