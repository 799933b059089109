"""The member that sees only the blocks of features."""

from ..._gp import LinearTerm
from ._gaussian import Gaussian, Trial, best_trial
from ._member import Job

_FEWEST_NUMBERS = 50  # among fewer, the likelihood finds out which are idle
_RIDGES = (3.0, 1.0, 0.3, 0.1, 0.01)


class Blocks(Gaussian):
    """Where text or the pool says most, many other numbers only add their noise to a kernel."""

    def suits(self, job: Job) -> bool:
        return bool(job.data.layout.blocks and job.data.layout.numbers >= _FEWEST_NUMBERS)

    def learn(self, job: Job, needed: None) -> Trial:
        return best_trial(job, [tuple(LinearTerm.starts(job.data))], _RIDGES)
