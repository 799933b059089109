"""The compiled primitives, behind one interface. Only this package knows Numba or CUDA."""

from .._checks import check_jobs
from .._memory import memory_budget
from ._arrays import namespace, on_gpu, to_device_of, to_host
from ._batches import cut_batches, padded
from ._interface import (
    EXP,
    MATERN_1_2,
    MATERN_3_2,
    MATERN_5_2,
    MAX_WORKING_SET,
    POWER,
    Backend,
    BlockProblems,
    Booster,
    BoostingRules,
    Cholesky,
    Distance,
    HostBackend,
    KernelMap,
    Pairs,
    RowTerms,
    SymmetricTrees,
)
from ._scalars import FAR
from .cpu import CPUBackend, InlineBackend
from .cuda import NoGPUError, cuda_backend, has_gpu

__all__ = [
    "EXP",
    "FAR",
    "MATERN_1_2",
    "MATERN_3_2",
    "MATERN_5_2",
    "MAX_WORKING_SET",
    "POWER",
    "Backend",
    "BlockProblems",
    "Booster",
    "BoostingRules",
    "Cholesky",
    "Distance",
    "HostBackend",
    "KernelMap",
    "NoGPUError",
    "Pairs",
    "RowTerms",
    "SymmetricTrees",
    "cut_batches",
    "get_backend",
    "has_gpu",
    "namespace",
    "on_gpu",
    "padded",
    "to_device_of",
    "to_host",
]

# Up to this many new rows are done sooner than threads start, or the free memory is read.
_FEW_ROWS = 8
_FEW_ROWS_BUDGET = 2**27  # in place of the free memory; it only sets the size of tiles


def get_backend(
    device: str = "cpu",
    n_jobs: int | None = None,
    memory_limit: float | str | None = None,
    rows: int | None = None,
) -> Backend:
    """Return a backend for `device`, to be used in a ``with`` block, for that many new `rows`."""
    check_jobs(n_jobs)
    if device == "cuda":
        return cuda_backend(n_jobs, memory_limit)
    if device != "cpu":
        raise ValueError(f"device must be 'cpu' or 'cuda', got {device!r}.")
    if rows is not None and rows <= _FEW_ROWS:
        limit = _FEW_ROWS_BUDGET if memory_limit is None else memory_limit
        return InlineBackend(memory_budget(limit))
    return CPUBackend(n_jobs, memory_budget(memory_limit))
