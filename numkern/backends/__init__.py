"""The compiled primitives, behind one interface. Only this package knows Numba or CUDA."""

from .._checks import check_jobs
from .._memory import memory_budget
from ._arrays import namespace, on_gpu, to_device_of, to_host
from ._interface import (
    EXP,
    MATERN_1_2,
    MATERN_3_2,
    MATERN_5_2,
    MAX_WORKING_SET,
    POWER,
    Backend,
    Cholesky,
    KernelMap,
    Pairs,
    RowTerms,
)
from .cpu import CPUBackend
from .cuda import NoGPUError, cuda_backend

__all__ = [
    "EXP",
    "MATERN_1_2",
    "MATERN_3_2",
    "MATERN_5_2",
    "MAX_WORKING_SET",
    "POWER",
    "Backend",
    "Cholesky",
    "KernelMap",
    "NoGPUError",
    "Pairs",
    "RowTerms",
    "get_backend",
    "namespace",
    "on_gpu",
    "to_device_of",
    "to_host",
]


def get_backend(
    device: str = "cpu", n_jobs: int | None = None, memory_limit: float | str | None = None
) -> Backend:
    """Return a backend for `device`, to be used in a ``with`` block."""
    check_jobs(n_jobs)
    if device == "cuda":
        return cuda_backend(n_jobs, memory_limit)
    if device != "cpu":
        raise ValueError(f"device must be 'cpu' or 'cuda', got {device!r}.")
    return CPUBackend(n_jobs, memory_budget(memory_limit))
