"""The GPU memory of one job."""

import weakref
from typing import Any

# What each array borrows, until its `_Borrower` dies. Held here, the garbage collector cannot end a
# pool before its blocks; and the callback is a builtin, which cannot swallow a Ctrl-C.
_loans: dict[Any, tuple["JobPool", Any]] = {}


class _Borrower:
    pass


class JobPool:
    """A CuPy pool with a limit, whose memory goes back to the driver with its last array.

    Arrays outlive a job's ``with`` block, in local variables or a traceback, and CuPy never frees
    the blocks of a pool that is dropped before they are. So every array keeps this object alive.
    """

    def __init__(self, cupy: Any, limit: int) -> None:
        cuda = cupy.cuda
        self._cuda = cuda
        self._default_pool = cupy.get_default_memory_pool()
        self._pool = cuda.MemoryPool()
        self._pool.set_limit(size=limit)
        weakref.finalize(self, _empty, self._pool, cuda.Device())

    def malloc(self, size: int) -> Any:
        """Allocate, for ``cupy.cuda.using_allocator``."""
        try:
            pointer = self._pool.malloc(size)
        except MemoryError:
            self._default_pool.free_all_blocks()  # which the budget counted as free
            pointer = self._pool.malloc(size)
        if not size:
            return pointer
        borrower = _Borrower()
        # A tuple lets go of its last item first, so the block is back before the pool is emptied.
        _loans[weakref.ref(borrower, _loans.pop)] = self, pointer
        memory = self._cuda.UnownedMemory(pointer.ptr, size, borrower, pointer.device_id)
        return self._cuda.MemoryPointer(memory, 0)

    def trim(self) -> None:
        """Hand back the blocks that no array uses."""
        self._pool.free_all_blocks()


def _empty(pool: Any, device: Any) -> None:
    with device:
        pool.free_all_blocks()
