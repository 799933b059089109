"""Where a learner's rows and features go, within the memory that it has."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._inputs import Domain
from .._parallel import (
    DaskShards,
    LocalShards,
    Selection,
    Shards,
    cluster_memory,
    is_dask,
    take_rows,
)
from .._typing import Array, Matrix
from ..backends import Backend, on_gpu
from ._workload import Workload


@dataclass(frozen=True)
class LocalPlacement:
    """Holds rows that are in this process."""

    X: Matrix
    budget: int  # for stored features
    groups_per_shard: int = 1
    resident: bool = False  # whether X is copied to the device once, and not a span at a time

    def fetch(self, index: Array) -> Matrix:
        """Return a few rows."""
        return self.X[index]

    def sample(self, order: Array, size: int) -> tuple[Matrix, Array]:
        """Return rows in memory that include the first `size` in `order`, and their own order."""
        return self.X, order

    def deal(self, groups: list[Array], backend: Backend, remote: Callable[[], Backend]) -> Shards:
        """Return shards of `Selection`s. A cluster's workers make their backends with `remote`."""
        size = self.groups_per_shard
        place = backend.put if self.resident else lambda array: array
        X = self.X if on_gpu(self.X) else place(self.X)  # `put` would copy a strided one
        shards = [np.concatenate(groups[k : k + size]) for k in range(0, len(groups), size)]
        rows = [Selection(X, place(index)) for index in shards]
        return LocalShards(rows, [len(group) for group in groups], backend, size)


@dataclass(frozen=True)
class DaskPlacement:
    """Like `LocalPlacement`, for a Dask array, whose rows are checked as they are computed."""

    X: Matrix
    budget: int
    domain: Domain

    def fetch(self, index: Array) -> Matrix:
        return self.domain.check(take_rows(self.X, index))

    def sample(self, order: Array, size: int) -> tuple[Matrix, Array]:
        rows = self.fetch(order[:size])
        return rows, np.arange(rows.shape[0])

    def deal(self, groups: list[Array], backend: Backend, remote: Callable[[], Backend]) -> Shards:
        return DaskShards.split(self.X, groups, self.domain.check, remote)


Placement = LocalPlacement | DaskPlacement


def place_rows(
    X: Matrix, domain: Domain, work: Workload, backend: Backend, limited: bool
) -> Placement:
    """Place the rows, or refuse a job that does not fit. `limited` is a user's own limit."""
    is_cuda = backend.host is not backend
    if not is_dask(X):
        return (
            _on_gpu(X, domain, work, backend)
            if is_cuda
            else LocalPlacement(X, work.reserve(backend))
        )
    if is_cuda:
        raise ValueError(
            "device='cuda' fits rows in memory, not a Dask array. Pass X.compute() or a "
            "memory-mapped array, use partial_fit, or use device='cpu'."
        )
    limits = cluster_memory()
    machines = len(limits) or 1
    smallest = min(limits, default=0)
    budget = smallest // 2 if smallest and not limited else backend.budget
    return DaskPlacement(X, machines * work.reserve(backend, budget, machines), domain)


def _on_gpu(X: Matrix, domain: Domain, work: Workload, backend: Backend) -> LocalPlacement:
    n = X.shape[0]
    left = work.reserve(backend)
    # A shard's features are stored whole or not at all, so it takes at most a quarter.
    group_bytes = work.group * (work.row_bytes + np.float32().itemsize * work.basis)
    more_groups = min(left // 4 // group_bytes, backend.groups_per_shard - 1)
    left -= min(more_groups * work.group, n) * work.row_bytes
    if on_gpu(X):
        return LocalPlacement(X, left, 1 + more_groups, resident=True)
    resident = domain.suits_gpu(X) and X.nbytes <= left // 2
    return LocalPlacement(X, left - (X.nbytes if resident else 0), 1 + more_groups, resident)
