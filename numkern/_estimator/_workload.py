"""The memory that a learner cannot do without."""

from dataclasses import dataclass

from .._memory import FLOAT, with_tasks
from .._operators import BLOCK_ROWS
from ..backends import Backend
from ._budget import reserve_with_threads

# While a basis is built: K, its factor and inverse, the values, their axes, and LAPACK's copies.
_BASIS_MATRICES = 7  # half of them stay
_ITERATES = 32  # matrices shaped like W: the past steps of L-BFGS, and the trials of both solvers
_TASK_COPIES = 3  # of a block's values, and of two sums shaped like W
_INDEX_VECTORS = 8  # with an entry for each row: their order, groups and labels, and copies


@dataclass(frozen=True)
class Workload:
    """The sizes on which a learner's memory depends."""

    rows: int
    basis: int  # functions in the basis
    functions: int  # to learn
    group: int  # the most rows that are worked on together
    shard_bytes: int  # the landmarks, which each running shard prepares
    task_bytes: int  # for evaluating the kernel
    held_bytes: int = 0  # on each machine, for the whole fit
    loss_bytes: int = 0  # on all machines together
    row_bytes: int = 0  # of the loss, for each row that is being worked on

    def reserve(self, backend: Backend, budget: int | None = None, machines: int = 1) -> int:
        """Return what is left of a machine's budget, or refuse the job."""
        n, m, count = self.rows, max(self.basis, self.functions), self.functions
        building = FLOAT * _BASIS_MATRICES * m**2

        def needed(threads: int) -> int:
            vectors = _ITERATES * count + threads * _TASK_COPIES * (min(n, BLOCK_ROWS) + 2 * count)
            loss = (FLOAT * _INDEX_VECTORS * n + self.loss_bytes) // machines
            loss += min(threads * self.group, n) * self.row_bytes
            held = self.held_bytes + min(threads, -(-n // self.group)) * self.shard_bytes
            solving = building // 2 + FLOAT * m * vectors + loss
            return with_tasks(held + max(building, solving), threads * self.task_bytes)

        purpose = f"Learning on {n} rows with a basis of {m} functions"
        return reserve_with_threads(backend, needed, purpose, budget)
