"""Running several fits so that their solves share launches.

Each task is a coroutine on a thread of its own. Only one thread runs at a time, in a fixed order,
so the results repeat and nothing needs a lock.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager
from queue import SimpleQueue
from typing import Any

#: Answers the requests that have gathered, in their order.
Serve = Callable[[list[Any]], list[Any]]

_CANCEL = object()


class _Coroutine(threading.Thread):
    def __init__(self, task: Callable[[], Any], context: AbstractContextManager[None]) -> None:
        super().__init__(name="numkern", daemon=True)
        self.request: Any = None
        self.result: Any = None
        self._task = task
        self._surroundings = context
        self._answers: SimpleQueue[Any] = SimpleQueue()
        self._pauses: SimpleQueue[BaseException | bool] = SimpleQueue()

    def run(self) -> None:
        try:
            self._await_answer()
            with self._surroundings:
                self.result = self._task()
        except BaseException as error:
            self._pauses.put(error)
        else:
            self._pauses.put(False)

    def ask(self, request: Any) -> Any:
        """On its own thread: pause until the request is answered."""
        self.request = request
        self._pauses.put(True)
        return self._await_answer()

    def resume(self, answer: Any) -> bool:
        """On the caller's thread: let it run, and return whether it has asked again."""
        self._answers.put(answer)
        pause = self._pauses.get()
        if isinstance(pause, BaseException):
            raise pause
        return pause

    def cancel(self) -> None:
        """End it at its next request, if it has not ended."""
        self._answers.put(_CANCEL)
        if self.is_alive():
            self.join()

    def _await_answer(self) -> Any:
        answer = self._answers.get()
        if answer is _CANCEL:
            raise CancelledError
        return answer


def run_in_lockstep(
    tasks: Sequence[Callable[[], Any]],
    serve: Serve,
    context: Callable[[], AbstractContextManager[None]],
) -> list[Any]:
    """Return the tasks' results. Once all that still run have called `ask`, `serve` answers."""
    coroutines = [_Coroutine(task, context()) for task in tasks]
    try:
        if not _start(coroutines):
            return [task() for task in tasks]
        waiting = [coroutine for coroutine in coroutines if coroutine.resume(None)]
        while waiting:
            answers = serve([coroutine.request for coroutine in waiting])
            pairs = zip(waiting, answers, strict=True)
            waiting = [coroutine for coroutine, answer in pairs if coroutine.resume(answer)]
    finally:
        for coroutine in coroutines:
            coroutine.cancel()
    return [coroutine.result for coroutine in coroutines]


def _start(threads: Sequence[threading.Thread]) -> bool:
    """Return whether all could start. From Python 3.12, none can once the main thread has ended."""
    try:
        for thread in threads:
            thread.start()
    except RuntimeError:
        return False
    return True


def ask(request: Any, serve: Serve) -> Any:
    """Return the answer to a request: at once, or in a lockstep together with the other tasks'."""
    thread = threading.current_thread()
    return thread.ask(request) if isinstance(thread, _Coroutine) else serve([request])[0]
