"""Numba's CUDA simulator as a device, with its slowest and its unsafe parts stepped around."""

import sys
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from ..._memory import available_memory
from ..._typing import Array
from ._devices import Join
from ._jit import Kernel, cuda


class Simulator:
    """Implements `Device` under ``NUMBA_ENABLE_CUDASIM=1``, on NumPy arrays."""

    xp: Any = np
    number: int | None = None
    free_memory = staticmethod(available_memory)
    _one_launch = threading.Lock()

    def session(self, budget: int) -> AbstractContextManager[Join]:
        return nullcontext(nullcontext)

    def put(self, array: Array, dtype: Any = None) -> Array:
        return np.asarray(array, dtype, order="C")

    def keep(self, array: Array) -> Array:
        return self.put(array)

    def lasting(self) -> AbstractContextManager[object]:
        return nullcontext()

    def cholesky(self, K: Array) -> Array:
        return np.linalg.cholesky(K)

    def solve_lower(self, L: Array, B: Array, transposed: bool) -> Array:
        return np.linalg.solve(L.mT if transposed else L, B)

    def launch(self, kernel: Kernel, blocks: int, *arguments: Any) -> None:
        thread = _Thread(kernel.function, kernel.bind(arguments)[1])
        if not blocks:
            return
        with self._one_launch:
            interval = sys.getswitchinterval()
            try:
                cuda.jit(thread)[min(blocks, 2), kernel.threads]()
            finally:
                sys.setswitchinterval(interval)


class _Thread:
    """What each thread of a launch runs.

    It holds the arguments, which the simulator would wrap in arrays that are slow to index.
    """

    def __init__(self, function: Callable[..., None], arguments: list[Any]) -> None:
        self.__globals__ = function.__globals__  # where the simulator puts its own `cuda`
        self._function = function
        self._arguments = arguments
        self._shared: dict[int, Array] = {}

    def __call__(self) -> None:
        self.__globals__["cuda"].shared.array = self._shared_array
        self._function(*self._arguments)

    def _shared_array(self, shape: Any, dtype: Any) -> Array:
        """Return the caller's line's array. The simulator's own can give two threads one each."""
        # Barriers will follow, at which the simulator spins until Python switches threads.
        sys.setswitchinterval(1e-5)
        return self._shared.setdefault(sys._getframe(1).f_lineno, np.empty(shape, dtype))
