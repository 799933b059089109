"""Where a learner's rows and features go, within the memory that it has."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._memory import reserve
from .._typing import Array, Matrix
from ..backends import Backend, LocalShards, Selection, Shards
from ..kernels._families import check_rows
from ..kernels._features import BLOCK_ROWS
from ._lazy import is_dask


@dataclass(frozen=True)
class Job:
    """The sizes on which a learner's memory depends."""

    basis: int  # functions in the basis
    basis_floats: int  # that describe each of them
    functions: int  # to learn
    pairs: int
    group: int  # the most rows that pairs may join


@dataclass(frozen=True)
class Plan:
    """How to hold the rows of X."""

    budget: int  # for stored features
    groups_per_shard: int = 1
    resident: bool = False  # whether X is copied to the device once, and not a span at a time

    @classmethod
    def of(cls, X: Matrix, job: Job, backend: Backend, limited: bool) -> "Plan":
        """Return the plan, or refuse a job that does not fit. `limited` is a user's own limit."""
        budget = backend.budget
        machines = 1
        n = X.shape[0]
        m = job.basis
        gpu = backend.host is not backend
        if is_dask(X):
            from ..backends._dask import cluster_memory

            if gpu:
                raise ValueError(
                    "device='cuda' fits rows in memory, not a Dask array. Pass X.compute() or a "
                    "memory-mapped array, use partial_fit, or use device='cpu'."
                )
            limits = cluster_memory()
            machines = len(limits) or 1
            if not limited and limits and min(limits):
                budget = min(limits) // 2
        # Building the basis, or later holding it with the solver's iterates and the pairs. Mining
        # holds the pairs twice, and the rows being worked on need more for theirs.
        building = 56 * m * m + 24 * m * job.basis_floats
        held = 2 * backend.pair_bytes * job.pairs
        per_row = (44 * job.pairs + 2 * held) // n + 128 * job.functions if job.pairs else 0
        per_task = 6 * job.functions + 3 * min(n, BLOCK_ROWS)
        solving = (
            building // 2
            + 8 * m * (32 * job.functions + per_task * backend.workers)
            + (64 * n + held) // machines
            + min(backend.workers * job.group, n) * per_row
        )
        if gpu:  # a block of rows is sent whole, however wide
            solving += 24 * min(n, BLOCK_ROWS) * X.shape[1]
        purpose = f"Learning on {n} rows with a basis of {m} functions"
        left = reserve(budget, max(building, solving), purpose)
        if not gpu:
            return cls(machines * left)
        # A shard's features are stored whole or not at all, so it must stay a small part too.
        more = min(left // 4 // (job.group * (per_row + 4 * m)), backend.groups_per_shard - 1)
        left -= min(more * job.group, n) * per_row
        resident = not sparse.issparse(X) and X.nbytes <= left // 2
        return cls(left - (X.nbytes if resident else 0), 1 + more, resident)

    def deal(
        self, X: Matrix, groups: list[Array], backend: Backend, remote: Callable[[], Backend]
    ) -> Shards:
        """Return shards of `Selection`s. A cluster's workers make their backends with `remote`."""
        if is_dask(X):
            from ..backends._dask import DaskShards

            return DaskShards.split(X, groups, remote)
        size = self.groups_per_shard
        X = backend.put(X) if self.resident else X
        shards = [np.concatenate(groups[k : k + size]) for k in range(0, len(groups), size)]
        rows = [Selection(X, backend.put(index) if self.resident else index) for index in shards]
        return LocalShards(rows, [len(group) for group in groups], backend, size)


def fetch_rows(X: Matrix, index: Array) -> Matrix:
    """Return a few rows of X. Those of a Dask array have not been checked before."""
    if not is_dask(X):
        return X[index]
    from ..backends._dask import take_rows

    return check_rows(take_rows(X, index), "X")
