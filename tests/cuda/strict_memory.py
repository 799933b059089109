"""`cupy.cuda` for the stand-in: a driver and pools that count bytes as CuPy's would hold them.

A pool keeps freed blocks, splits the best fit, and can give back only blocks that are whole again.
"""

import threading
import weakref
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

#: The bytes that pools hold now, the most that they have, and the most that they could.
driver = SimpleNamespace(held=0, peak=0, capacity=2**33)
_current = threading.local()


class _Chunk:
    def __init__(self, size):
        self.size, self.free = size, True


class MemoryPool:
    def __init__(self):
        self._blocks, self._limit = [], 0  # each block is a list of chunks

    def set_limit(self, size):
        self._limit = size

    def get_limit(self):
        return self._limit

    def free_bytes(self):
        return sum(chunk.size for block in self._blocks for chunk in block if chunk.free)

    def used_bytes(self):
        return self._total() - self.free_bytes()

    def malloc(self, size):
        size = -(-size // 512) * 512
        fits = [(c, b) for b in self._blocks for c in b if c.free and c.size >= size]
        chunk, block = min(fits, key=lambda fit: fit[0].size) if fits else self._grow(size)
        chunk.free = False
        if chunk.size > size:
            block.insert(block.index(chunk) + 1, _Chunk(chunk.size - size))
            chunk.size = size
        return MemoryPointer(_PooledMemory(self, chunk, block), 0)

    def free_all_blocks(self):
        whole = [block for block in self._blocks if len(block) == 1 and block[0].free]
        self._blocks = [block for block in self._blocks if block not in whole]
        driver.held -= sum(block[0].size for block in whole)

    def _total(self):
        return sum(chunk.size for block in self._blocks for chunk in block)

    def _has_room(self, size):
        """A limit of 0 is none."""
        within_limit = not self._limit or self._total() + size <= self._limit
        return within_limit and driver.held + size <= driver.capacity

    def _grow(self, size):
        if not self._has_room(size):
            self.free_all_blocks()
        if not self._has_room(size):
            raise MemoryError(f"Out of memory allocating {size} bytes beside {self._total()}")
        driver.held += size
        driver.peak = max(driver.peak, driver.held)
        self._blocks.append([_Chunk(size)])
        return self._blocks[-1][0], self._blocks[-1]


class _PooledMemory:
    def __init__(self, pool, chunk, block):
        self._pool, self._chunk, self._block = weakref.ref(pool), chunk, block

    def __del__(self):
        if self._pool() is not None:
            block, self._chunk.free = self._block, True
            for k in range(len(block) - 1, 0, -1):
                if block[k].free and block[k - 1].free:
                    block[k - 1].size += block.pop(k).size


class MemoryPointer:
    ptr, device_id = 1, 0

    def __init__(self, mem, offset):
        self.mem = mem


def UnownedMemory(ptr, size, owner, device_id):
    return SimpleNamespace(owner=owner)


def alloc(size):
    """Allocate from the current allocator; memory from the default one is not counted."""
    allocator = getattr(_current, "allocator", None)
    return allocator(size) if allocator and size else MemoryPointer(None, 0)


@contextmanager
def using_allocator(allocator):
    before, _current.allocator = getattr(_current, "allocator", None), allocator
    try:
        yield
    finally:
        _current.allocator = before


def get_current_stream():
    return SimpleNamespace(synchronize=lambda: None)


class Device(nullcontext):
    id = 0

    def use(self):
        pass


Stream = SimpleNamespace(null=nullcontext())
runtime = SimpleNamespace(memGetInfo=lambda: (driver.capacity - driver.held, driver.capacity))
default_pool = MemoryPool()
