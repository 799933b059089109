"""Where CUDA kernels run and their arrays live: what any device offers, and a GPU through CuPy."""

import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from importlib import import_module
from typing import Any, Protocol

from ..._typing import Array
from .._arrays import to_gpu
from ._jit import Kernel
from ._pool import JobPool

# Numba warns of fewer blocks than the first; those without work end at once.
_FEWEST_BLOCKS = 128
_MOST_BLOCKS = 2**20
_FIXED_BYTES = 12 * 10**6  # of working space, which memory_limit leaves out on every device

#: Returns the context in which another thread takes part in a session.
Join = Callable[[], AbstractContextManager[None]]

#: The copies of `GPU.keep`, by their GPU's number and the id of their array on the host.
_kept: dict[tuple[int | None, int], Array] = {}


class Device(Protocol):
    """What differs between a GPU and the simulator."""

    xp: Any
    #: As `Backend.gpu`.
    number: int | None

    def free_memory(self) -> int:
        """Return the bytes that could still be allocated."""

    def session(self, budget: int) -> AbstractContextManager[Join]:
        """Return the context in which a job allocates and launches."""

    def put(self, array: Array, dtype: Any = None) -> Array:
        """Return a C-ordered array on the device, without a copy if it is one."""

    def keep(self, array: Array) -> Array:
        """As `Backend.keep`."""

    def lasting(self) -> AbstractContextManager[object]:
        """As `Backend.lasting`."""

    def launch(self, kernel: Kernel, blocks: int, *arguments: Any) -> None:
        """Run a kernel that has work for that many blocks."""

    def cholesky(self, K: Array) -> Array:
        """Return the lower factor of K, from its lower triangle, or raise NumPy's LinAlgError.

        K may be a batch, which fails as a whole.
        """

    def solve_lower(self, L: Array, B: Array, transposed: bool) -> Array:
        """Return L⁻¹B, or L⁻ᵀB, for a lower triangular L or a batch of them."""


class GPU:
    """Implements `Device` on CuPy's current device."""

    put = staticmethod(to_gpu)

    def __init__(self) -> None:
        self.xp = import_module("cupy")
        self.number: int | None = self.xp.cuda.Device().id

    def free_memory(self) -> int:
        """The idle blocks of CuPy's own pool count as free, and its limit holds for us too."""
        pool = self.xp.get_default_memory_pool()
        free = self.xp.cuda.runtime.memGetInfo()[0] + pool.free_bytes()
        limit = pool.get_limit()  # from CUPY_GPU_MEMORY_LIMIT or `set_limit`, or else 0
        return int(min(free, max(limit - pool.used_bytes(), 0)) if limit else free)

    @contextmanager
    def session(self, budget: int) -> Iterator[Join]:
        cuda = self.xp.cuda
        # Numba launches on the null stream, so CuPy must too, once the caller's input is ready.
        cuda.get_current_stream().synchronize()
        pool = JobPool(self.xp, min(budget + _FIXED_BYTES, max(self.free_memory(), 1)))
        join = partial(self._on_thread, cuda.Device(), pool)
        try:
            with join():
                yield join
        except MemoryError as error:
            error.add_note(f"The job had a memory_limit of {budget / 1e6:.0f} MB on the GPU.")
            raise
        finally:
            pool.trim()

    def keep(self, array: Array) -> Array:
        key = self.number, id(array)
        if key not in _kept:
            with self.lasting():
                _kept[key] = to_gpu(array)
            weakref.finalize(array, _kept.pop, key, None)
        return _kept[key]

    @contextmanager
    def lasting(self) -> Iterator[None]:
        """Give each array a block of its own. Cut from a large idle one, it would pin that."""
        pool = JobPool(self.xp, max(self.free_memory(), 1))

        def malloc(size: int) -> Any:
            pool.trim()
            return pool.malloc(size)

        try:
            with self.xp.cuda.using_allocator(malloc):
                yield
        finally:
            pool.trim()

    @contextmanager
    def _on_thread(self, device: Any, pool: JobPool) -> Iterator[None]:
        """Apply the settings that CuPy keeps for each thread."""
        cuda = self.xp.cuda
        device.use()
        loud = import_module("cupyx").errstate(linalg="raise")  # otherwise it fails in silence
        with cuda.Stream.null, cuda.using_allocator(pool.malloc), loud:
            yield

    def launch(self, kernel: Kernel, blocks: int, *arguments: Any) -> None:
        real, bound = kernel.bind(arguments)
        if blocks:
            grid = min(max(blocks, _FEWEST_BLOCKS), _MOST_BLOCKS)
            kernel.compiled(real)[grid, kernel.threads](*bound)

    def cholesky(self, K: Array) -> Array:
        factor: Array = self.xp.linalg.cholesky(K)
        return factor

    def solve_lower(self, L: Array, B: Array, transposed: bool) -> Array:
        linalg = import_module("cupyx.scipy.linalg")
        if L.ndim == 2:  # CuPy copies a single matrix, unless it is in Fortran's order
            return linalg.solve_triangular(L.T, B, trans=int(not transposed), lower=False)
        return linalg.solve_triangular(L, B, trans=int(transposed), lower=True)
