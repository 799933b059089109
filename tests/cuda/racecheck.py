"""Runs kernels while recording who touches what between barriers.

The simulator lets a race pass whenever its threads happen to run in a lucky order. This reports
races in any order, and also barriers that not all threads reach, negative indices, and reads of
shared memory that nobody wrote.
"""

import inspect
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from types import SimpleNamespace

import numpy as np

from tests.cuda.rebind import rebind

_own = threading.local()


class Traced:
    """An array that reports every access by its entry's address."""

    def __init__(self, values, addresses, launch):
        self._values, self._addresses, self._launch = values, addresses, launch
        self.shape, self.dtype = values.shape, values.dtype

    def __len__(self):
        return len(self._values)

    def __getitem__(self, index):
        if np.ndim(self._addresses[index]):
            return Traced(self._values[index], self._addresses[index], self._launch)
        self._touch(index, "read")
        return self._values[index]

    def __setitem__(self, index, value):
        self._touch(index, "write")
        self._values[index] = value

    def raise_to(self, index, value):
        self._touch(index, "atomic")
        with self._launch.lock:
            self._values[index] = max(self._values[index], value)

    def add_to(self, index, value):
        assert self.dtype.kind == "i", "an atomic sum of floats does not repeat"
        self._touch(index, "atomic")
        with self._launch.lock:
            self._values[index] += value

    def _touch(self, index, kind):
        assert np.min(index) >= 0, f"negative index {index}"
        self._launch.touch(int(self._addresses[index]), kind)


class Launch:
    """One launch, and the `cuda` that its kernel sees. Shared memory has negative addresses."""

    def __init__(self, blocks):
        self.gridDim, self.lock = SimpleNamespace(x=blocks), threading.Lock()
        self.atomic = SimpleNamespace(max=Traced.raise_to, add=Traced.add_to)
        self.shared = self
        self._accesses, self._allocations = defaultdict(set), count(1)

    @property
    def threadIdx(self):
        return _own

    def run(self, function, threads, arguments):
        function = rebind(function, {"cuda": self})
        arguments = [
            self._trace(a, a.ctypes.data) if isinstance(a, np.ndarray) else a for a in arguments
        ]

        def thread(x):
            _own.x = x
            try:
                function(*arguments)
                self._wait("the end", 0)
            except threading.BrokenBarrierError:
                pass  # another thread has the error
            except BaseException:
                self._barrier.abort()
                raise

        for block in range(self.gridDim.x):
            self.blockIdx, self._phase = SimpleNamespace(x=block), 0
            self._arrays, self._waiting = {}, []
            self._barrier = threading.Barrier(threads, self._release)
            with ThreadPoolExecutor(threads) as pool:
                list(pool.map(thread, range(threads)))

    def touch(self, address, kind):
        access = self.blockIdx.x, self._phase, _own.x, kind
        with self.lock:
            earlier = self._accesses[address]
            assert address >= 0 or earlier or kind == "write", "shared memory read before a write"
            for block, phase, x, other in earlier:
                ordered = block == access[0] and (phase < self._phase or x == _own.x)
                assert ordered or kind == other != "write", f"a race of a {other} and a {kind}"
            # Of earlier phases, only the kinds of access can still matter, to later blocks.
            self._accesses[address] = {
                (b, p, t, k) if (b, p) == access[:2] else (b, -1, -1, k) for b, p, t, k in earlier
            } | {access}

    def array(self, shape, dtype):
        with self.lock:
            fresh = self._trace(np.empty(shape, dtype), -next(self._allocations) << 32)
            return self._arrays.setdefault(inspect.currentframe().f_back.f_lineno, fresh)

    @staticmethod
    def popc(word):
        return int(word).bit_count()

    def syncthreads(self):
        self._wait(inspect.currentframe().f_back.f_lineno, 0)

    def syncthreads_or(self, vote):
        return self._wait(inspect.currentframe().f_back.f_lineno, vote)

    def _wait(self, line, vote):
        self._waiting.append((line, vote))
        self._barrier.wait()
        return self._verdict

    def _release(self):
        lines, votes = zip(*self._waiting, strict=True)
        assert len(set(lines)) == 1, f"threads wait at different barriers: {lines}"
        self._phase, self._verdict, self._waiting = self._phase + 1, any(votes), []

    def _trace(self, values, start):
        addresses = start + values.itemsize * np.arange(values.size).reshape(values.shape)
        return Traced(values, addresses, self)


def install(patch):
    """Take over the simulator's launches."""

    def launch(device, kernel, blocks, *arguments):
        Launch(min(blocks, 2)).run(kernel.function, kernel.threads, kernel.bind(arguments)[1])

    patch.setattr("numkern.backends.cuda._simulator.Simulator.launch", launch)
