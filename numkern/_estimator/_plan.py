"""Where a learner's rows and features go, within the memory that it has."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._inputs import Domain
from .._memory import FLOAT, reserve
from .._operators import Features, basis_bytes
from .._optim import Penalty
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
from ..backends import Backend

_INDEX_VECTORS = 8  # with an entry for each row: their order, groups and labels, and copies


class PairBytes(NamedTuple):
    """The memory of a loss that joins rows."""

    held: int  # in all, for the whole fit
    per_row: int  # for each row that is being worked on


NO_PAIRS = PairBytes(0, 0)


@dataclass(frozen=True)
class Workload:
    """The sizes on which a learner's memory depends."""

    basis: int  # functions in the basis
    basis_floats: int  # that describe each of them
    functions: int  # to learn
    pairs: PairBytes
    group: int  # the most rows that are worked on together

    def needed_bytes(self, n: int, workers: int, machines: int) -> int:
        """Return the memory to build the basis, or later to hold it and solve, if that is more."""
        building = basis_bytes(self.basis, self.basis_floats)
        solving = (
            building // 2
            + Penalty.solver_bytes(self.basis, self.functions)
            + workers * Features.task_bytes(n, self.basis, self.functions)
            + (FLOAT * _INDEX_VECTORS * n + self.pairs.held) // machines
            + min(workers * self.group, n) * self.pairs.per_row
        )
        return max(building, solving)

    def purpose(self, n: int) -> str:
        return f"Learning on {n} rows with a basis of {self.basis} functions"


@dataclass(frozen=True)
class LocalPlan:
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
        X = place(self.X)
        shards = [np.concatenate(groups[k : k + size]) for k in range(0, len(groups), size)]
        rows = [Selection(X, place(index)) for index in shards]
        return LocalShards(rows, [len(group) for group in groups], backend, size)


@dataclass(frozen=True)
class DaskPlan:
    """Like `LocalPlan`, for a Dask array, whose rows are checked only when they are computed."""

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


Plan = LocalPlan | DaskPlan


def make_plan(X: Matrix, domain: Domain, work: Workload, backend: Backend, limited: bool) -> Plan:
    """Return the plan, or refuse a job that does not fit. `limited` is a user's own limit."""
    on_gpu = backend.host is not backend
    if not is_dask(X):
        return _on_gpu(X, domain, work, backend) if on_gpu else _on_host(X, work, backend)
    if on_gpu:
        raise ValueError(
            "device='cuda' fits rows in memory, not a Dask array. Pass X.compute() or a "
            "memory-mapped array, use partial_fit, or use device='cpu'."
        )
    n = X.shape[0]
    limits = cluster_memory()
    machines = len(limits) or 1
    smallest = min(limits, default=0)
    budget = smallest // 2 if smallest and not limited else backend.budget
    left = reserve(budget, work.needed_bytes(n, backend.workers, machines), work.purpose(n))
    return DaskPlan(X, machines * left, domain)


def _on_host(X: Matrix, work: Workload, backend: Backend) -> LocalPlan:
    n = X.shape[0]
    needed = work.needed_bytes(n, backend.workers, machines=1)
    return LocalPlan(X, reserve(backend.budget, needed, work.purpose(n)))


def _on_gpu(X: Matrix, domain: Domain, work: Workload, backend: Backend) -> LocalPlan:
    n = X.shape[0]
    needed = work.needed_bytes(n, backend.workers, machines=1) + Features.sending_bytes(X)
    left = reserve(backend.budget, needed, work.purpose(n))
    # A shard's features are stored whole or not at all, so it takes at most a quarter.
    group_bytes = work.group * (work.pairs.per_row + np.float32().itemsize * work.basis)
    more_groups = min(left // 4 // group_bytes, backend.groups_per_shard - 1)
    left -= min(more_groups * work.group, n) * work.pairs.per_row
    resident = domain.suits_gpu(X) and X.nbytes <= left // 2
    return LocalPlan(X, left - (X.nbytes if resident else 0), 1 + more_groups, resident)
