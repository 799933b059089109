"""Setting memory aside for a job whose needs grow with its threads."""

from collections.abc import Callable

from .._memory import reserve, usable_memory
from ..backends import Backend


def reserve_with_threads(
    backend: Backend, needed: Callable[[int], int], purpose: str, budget: int | None = None
) -> int:
    """Like `reserve`, given the bytes `needed` by the number of threads.

    If there is no room for all threads, the backend keeps one. A larger limit allows more
    threads, so a refusal that counted them would name a size that is refused in its turn.
    """
    budget = backend.budget if budget is None else budget
    if needed(backend.workers) > usable_memory(budget):
        backend.workers = 1
    return reserve(budget, needed(backend.workers), purpose)
