"""Threads that take tasks for as long as Python runs any code.

`ThreadPoolExecutor` refuses them once the main thread has ended, while a server's threads or an
`atexit` function may still call a model.
"""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeVar

R = TypeVar("R")


class Pool:
    """Up to `size` threads, which start as tasks arrive, and each call `start` first."""

    def __init__(self, size: int, start: Callable[[], None] = lambda: None) -> None:
        self._size = size
        self._start = start
        self._threads: list[Thread] = []
        self._tasks: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()
        self._closed = False

    def submit(self, task: Callable[[], R]) -> Future[R]:
        """Queue a task, or run it at once if no thread can be had."""
        if len(self._threads) < self._size:
            thread = Thread(target=self._work, name="numkern", daemon=True)
            with suppress(RuntimeError):  # from Python 3.12 on, no thread starts in `atexit`
                thread.start()
                self._threads.append(thread)
        future: Future[R] = Future()
        if self._threads:
            self._tasks.put((future, task))
        else:
            future.set_result(task())
        return future

    def close(self) -> None:
        """Cancel the tasks that wait, and wait for those that run."""
        self._closed = True
        self._tasks.put(None)
        for thread in self._threads:
            thread.join()

    def _work(self) -> None:
        self._start()
        while (queued := self._tasks.get()) is not None:
            self._run(*queued)
            del queued  # or an idle thread would hold its last result
        self._tasks.put(None)  # for the next thread

    def _run(self, future: Future[R], task: Callable[[], R]) -> None:
        if self._closed:
            future.cancel()
            return
        try:
            future.set_result(task())
        except BaseException as error:
            future.set_exception(error)
