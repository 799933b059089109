"""The memory that a learner cannot do without."""

from dataclasses import dataclass
from math import ceil

from .._memory import FLOAT, FLOAT_WITH_MARGIN
from .._operators import BLOCK_ROWS
from ..backends import Backend
from ._budget import reserve_with_threads

# While a basis is built: K, its factor and inverse, the values, their axes, and LAPACK's copies.
_BASIS_MATRICES = 7  # half of them stay
_ITERATES = 32  # matrices shaped like W: the past steps of L-BFGS, and the trials of both solvers
_TASK_COPIES = 3  # of a block's values, and of two sums shaped like W


@dataclass(frozen=True)
class Workload:
    """The sizes on which a learner's memory depends."""

    rows: int
    basis: int  # functions in the basis, which is padded to as many as are learned
    functions: int  # to learn
    group: int  # the most rows that are worked on together
    shard_bytes: int  # the landmarks, which each running shard prepares
    task_bytes: int  # for evaluating the kernel on each thread
    held_bytes: int = 0  # on each machine, for the whole fit
    loss_bytes: int = 0  # on all machines together
    row_bytes: int = 0  # of the loss, for each row that is being worked on
    ending_bytes: int = 0  # once the solver has ended

    def reserve(self, backend: Backend, budget: int | None = None, machines: int = 1) -> int:
        """Return what is left of a machine's budget, or refuse the job."""
        n, m, count = self.rows, self.basis, self.functions
        building = FLOAT * _BASIS_MATRICES * m**2
        solver = building // 2 + FLOAT * _ITERATES * m * count
        loss = (FLOAT_WITH_MARGIN * n + self.loss_bytes) // machines
        task = FLOAT * _TASK_COPIES * m * (min(n, BLOCK_ROWS) + 2 * count)

        def needed(threads: int) -> int:
            shards = min(threads, ceil(n / self.group))
            evaluating = shards * self.shard_bytes + threads * self.task_bytes
            running = threads * task + min(threads * self.group, n) * self.row_bytes
            stages = building, solver + loss + running, building // 2 + self.ending_bytes
            return self.held_bytes + evaluating + max(stages)

        purpose = f"Learning on {n} rows with a basis of {m} functions"
        return reserve_with_threads(backend, needed, purpose, budget)
