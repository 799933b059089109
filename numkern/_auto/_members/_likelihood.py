"""The member whose kernel maximises the marginal likelihood."""

import numpy as np

from ..._gp import KernelSearch, LearnedKernel, Likelihood, for_search, kernel_ridge, time_terms
from ._machine import Machine
from ._member import Fitted, Job, Member

_MOST_SEARCHED = 3000  # points on which the likelihood is maximised; the fit then uses all


class MostLikely(Member):
    """A Gaussian process with every kind of term, and a scale for each column in each."""

    relearns = True

    def learn(self, job: Job, needed: None) -> LearnedKernel:
        data = for_search(job.data.take(np.flatnonzero(job.data.shuffled() < _MOST_SEARCHED)))
        search = KernelSearch(data, time_terms(data))
        return search.run(Likelihood(data, job.backend), job.history)

    def condition(self, job: Job, learned: LearnedKernel) -> Fitted:
        fit = kernel_ridge(job.data, learned, job.backend)
        return Fitted(Machine(learned, fit.coefficients), fit.held_out)
