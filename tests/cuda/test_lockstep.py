"""Tasks that take turns, so that their requests are served together. This needs no GPU."""

import threading
from contextlib import nullcontext
from functools import partial

import pytest

from numkern.backends.cuda._lockstep import ask, run_in_lockstep


def test_requests_gather_until_every_task_has_asked_or_ended():
    served = []

    def serve(requests):
        served.append(requests)
        return [request.upper() for request in requests]

    def task(word):
        return "".join(ask(letter, serve) for letter in word)

    tasks = [partial(task, word) for word in ("abc", "", "d", "ef")]
    assert run_in_lockstep(tasks, serve, nullcontext) == ["ABC", "", "D", "EF"]
    assert served == [["a", "d", "e"], ["b", "f"], ["c"]]
    assert task("gh") == "GH"


@pytest.mark.parametrize("failing", ["task", "serve"])
def test_an_error_ends_every_task(failing):
    ended = []

    def serve(requests):
        if failing == "serve" and requests[0] == 2:
            raise KeyboardInterrupt
        return requests

    def task(number):
        try:
            for step in range(10):
                if failing == "task" and (number, ask(step, serve)) == (1, 2):
                    raise KeyboardInterrupt
                ask(step, serve)
            pytest.fail("the task ran on")
        finally:
            ended.append(number)

    threads = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        run_in_lockstep([partial(task, number) for number in range(3)], serve, nullcontext)
    assert sorted(ended) == [0, 1, 2]
    assert threading.active_count() <= threads


def test_tasks_run_in_turn_where_no_thread_can_start(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't create new thread at interpreter shutdown")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    tasks = [partial(ask, number, list) for number in (5, 6)]
    assert run_in_lockstep(tasks, list, nullcontext) == [5, 6]
