"""The compiled primitives, behind one interface. Private: only this package knows Numba."""

from .._checks import check_jobs
from .._memory import memory_budget
from ._interface import EXP, MAX_WORKING_SET, POWER, Backend, KernelMap, Side
from ._shards import LocalShards, Selection, Shards, add_tuples
from .cpu import CPUBackend

__all__ = [
    "EXP",
    "MAX_WORKING_SET",
    "POWER",
    "Backend",
    "KernelMap",
    "LocalShards",
    "Selection",
    "Shards",
    "Side",
    "add_tuples",
    "get_backend",
]


def get_backend(
    device: str = "cpu", n_jobs: int | None = None, memory_limit: float | str | None = None
) -> Backend:
    """Return a backend for `device`, to be used in a ``with`` block."""
    check_jobs(n_jobs)
    if device == "cuda":
        raise ValueError("device='cuda' is not available in this version; use device='cpu'.")
    if device != "cpu":
        raise ValueError(f"device must be 'cpu' or 'cuda', got {device!r}.")
    return CPUBackend(n_jobs, memory_budget(memory_limit))
