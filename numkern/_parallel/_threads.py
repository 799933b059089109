"""A thread pool for serial compiled loops.

Numba's own threading layers crash after a fork or under user threads, and BLAS's spinning
workers would compete with ours. So each task is serial, and BLAS gets one thread meanwhile.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from typing import Any, Self, TypeVar

from threadpoolctl import ThreadpoolController

from .._share import all_cores, own_cores
from ._pool import Pool

T = TypeVar("T")
R = TypeVar("R")

# It scans the system, which takes longer than a small prediction.
_libraries = cache(ThreadpoolController)
# One for the whole process: on Python 3.11, collecting a threading.local can deadlock a sampling
# profiler, such as the one in every Dask worker.
_local = threading.local()
_QUEUED_PER_THREAD = 4  # bounds the memory of results that wait for their turn


def _one_blas_thread() -> Any:
    return _libraries().limit(limits=1, user_api="blas")


def _start_worker() -> None:
    _local.worker = True
    _one_blas_thread()


class _SerialBlas:
    """Holds a process-wide BLAS at one thread for as long as any pool is open.

    Overlapping fits end in any order, and threadpoolctl lets only the thread that set a limit lift
    it. So one thread of our own does both.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._limit = ExitStack()
        self._keeper = Pool(1)

    @contextmanager
    def held(self) -> Iterator[None]:
        try:
            with self._lock:
                self._users += 1
                if self._users == 1:
                    self._keeper.submit(
                        lambda: self._limit.enter_context(_one_blas_thread())
                    ).result()
            yield
        finally:
            with self._lock:
                self._users = max(self._users - 1, 0)
                if not self._users:
                    self._release()

    def _release(self) -> None:
        self._keeper.submit(self._limit.close).result()
        # A main thread may fork next, so it leaves no thread behind. Others, such as Dask's, come
        # back often, and starting threads under a profiler risks the deadlock named above.
        if threading.current_thread() is threading.main_thread():
            self._keeper.close()
            self._keeper = Pool(1)


_serial_blas = _SerialBlas()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_serial_blas.reset)


class Threads:
    """Runs tasks on `n_jobs` threads, up to `most`.

    None is this process's share of the cores, −1 is all of them, and −2 all but one.
    """

    def __init__(self, n_jobs: int | None, most: int) -> None:
        n_jobs = own_cores() if n_jobs is None else n_jobs
        self.workers = max(min(n_jobs if n_jobs > 0 else all_cores() + 1 + n_jobs, most), 1)
        self._closed = False

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(_serial_blas.held())
            stack.enter_context(_one_blas_thread())  # for a BLAS whose limit is per thread
            self._pool = Pool(self.workers, _start_worker)
            stack.callback(self._pool.close)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._closed = True
        self._cleanup.close()

    def map(self, task: Callable[[T], R], items: Iterable[T], nested: bool = False) -> Iterator[R]:
        """Yield ``task(item)`` in order. `Backend.map` explains `nested`."""
        work = list(items)
        few = len(work) < (2 * self.workers if nested else 2)
        if self.workers == 1 or few or hasattr(_local, "worker"):
            for item in work:
                if self._closed:  # after Ctrl-C, ends a long task at its next step
                    raise CancelledError
                yield task(item)
            return
        pending: deque[Future[R]] = deque()
        for item in work:
            pending.append(self._pool.submit(partial(task, item)))
            if len(pending) > _QUEUED_PER_THREAD * self.workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    def run(self, task: Callable[[T], object], items: Iterable[T]) -> None:
        deque(self.map(task, items), maxlen=0)


def map_in_batches(
    backend: Any, task: Callable[[T], R], items: Sequence[T], at_once: int
) -> Iterator[R]:
    """Like a backend's `map`, but with at most `at_once` tasks running, to bound their memory."""
    size = len(items) if at_once >= backend.workers else at_once
    for start in range(0, len(items), size):
        yield from backend.map(task, items[start : start + size])
