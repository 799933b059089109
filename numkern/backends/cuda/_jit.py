"""The one import of ``numba.cuda``, the sizes of blocks, and kernels with fixed signatures.

Every kernel loops over its work with the stride of the grid, so any number of blocks is right.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np
from numba import config

from .._disk_cache import cache_on_disk
from .._scalars import portable

SIMULATED = bool(config.ENABLE_CUDASIM)


def _import_cuda() -> Any:
    # numba-cuda 0.30 overloads np.row_stack, which NumPy 2.5 lacks, when it first compiles.
    lent = not hasattr(np, "row_stack")
    if lent:
        vars(np)["row_stack"] = np.vstack
    try:
        module = import_module("numba.cuda")
        if lent and not SIMULATED and module.implementation == "NVIDIA":
            import_module("numba.cuda.np.arrayobj")
        return module
    finally:
        if lent:
            del vars(np)["row_stack"]


cuda = _import_cuda()
#: Declares a function that kernels call, and that uses `cuda` itself.
helper = cuda.jit(device=True)

#: Threads in a block. The simulator runs each as a Python thread, so it gets few.
WARP, BLOCK, WIDE = (4, 4, 4) if SIMULATED else (32, 256, 1024)
KERNELS: list["Kernel"] = []


@portable
def unsigned_range(start: int, stop: int, step: int) -> range:
    """Return a range whose members index an array without Numba's test for negative indices."""
    return range(np.uint64(start), np.uint64(stop), np.uint64(step))


class Kernel:
    """A kernel, compiled on first use for each precision. No other types ever reach it.

    The signature names each argument's type, such as ``int``, ``float`` or ``i8[2]`` for a
    C-ordered matrix of int64. ``real`` is float32 or float64, whichever the first such array is.
    """

    def __init__(self, function: Callable[..., None], threads: int, signature: str) -> None:
        self.function = function
        self.threads = threads
        self._words = signature.split()
        #: A block must fit, and need not share its registers: ptxas would spill them to fit more.
        self.bounds = threads, 1
        generic = [k for k, word in enumerate(self._words) if word.startswith("real")]
        self._decides = generic[0] if generic else None
        #: For each precision, each argument's dtype and number of dimensions.
        self.signatures = {
            real: [_parse(word.replace("real", real)) for word in self._words]
            for real in (["f4", "f8"] if generic else ["f8"])
        }
        self._compiled: dict[str, Any] = {}

    def bind(self, arguments: tuple[Any, ...]) -> tuple[str, list[Any]]:
        """Return the precision and the arguments, checked: Numba would read any bytes it got."""
        real = "f8" if self._decides is None else arguments[self._decides].dtype.str[1:]
        bound = []
        for k, (value, wanted) in enumerate(zip(arguments, self.signatures[real], strict=True)):
            if not wanted[1]:
                value = float(value) if wanted[0].kind == "f" else int(value)
            elif (value.dtype, value.ndim) != wanted or not value.flags.c_contiguous:
                raise TypeError(
                    f"Argument {k} of {self.function.__name__} must be a C-ordered "
                    f"{self._words[k]}, got {value.dtype} of shape {value.shape}."
                )
            bound.append(value)
        return real, bound

    def numba_types(self, real: str) -> tuple[Any, ...]:
        """Return the signature in Numba's terms."""
        scalars = [(getattr(cuda, dtype.name), ndim) for dtype, ndim in self.signatures[real]]
        return tuple(cuda.types.Array(kind, ndim, "C") if ndim else kind for kind, ndim in scalars)

    def compiled(self, real: str) -> Any:
        """Return the launchable kernel, from the disk cache where there can be one."""
        if real not in self._compiled:
            self._compiled[real] = self._compile(real)
        return self._compiled[real]

    def _compile(self, real: str) -> Any:
        # Without link-time optimisation, what runs is the PTX that the tests assemble.
        dispatcher = cuda.jit(self.function, launch_bounds=self.bounds, lto=False)
        cache_on_disk(dispatcher)
        dispatcher.compile(self.numba_types(real))
        # As `cuda.jit` does when it is given the signature: a launch then looks up no types.
        dispatcher._specialized = True
        dispatcher.disable_compile()
        return dispatcher


def kernel(threads: int, signature: str) -> Callable[[Callable[..., None]], Kernel]:
    """Declare a `Kernel` whose blocks have that many `threads`."""

    def declare(function: Callable[..., None]) -> Kernel:
        KERNELS.append(Kernel(function, threads, signature))
        return KERNELS[-1]

    return declare


def _parse(word: str) -> tuple[np.dtype[Any], int]:
    name, _, dimensions = word.rstrip("]").partition("[")
    return np.dtype({"int": "i8", "float": "f8"}.get(name, name)), int(dimensions or 0)
