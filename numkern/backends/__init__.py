"""The compiled primitives, behind one interface. Private: only this package knows Numba."""

from .._checks import check_jobs
from ._interface import EXP, MAX_WORKING_SET, POWER, Backend, KernelMap, Side
from .cpu import CPUBackend

__all__ = ["EXP", "MAX_WORKING_SET", "POWER", "Backend", "KernelMap", "Side", "get_backend"]


def get_backend(device: str = "cpu", n_jobs: int | None = None) -> Backend:
    """Return a backend for `device`, to be used in a ``with`` block."""
    check_jobs(n_jobs)
    if device == "cuda":
        raise ValueError("device='cuda' is not available in this version; use device='cpu'.")
    if device != "cpu":
        raise ValueError(f"device must be 'cpu' or 'cuda', got {device!r}.")
    return CPUBackend(n_jobs)
