"""From a job to the blend of its members."""

from dataclasses import replace

import numpy as np

from ..._inputs import distinct_rows
from .._job import Job, Outcome
from .._machine import Machine
from .._table import Views
from ._importances import column_effects
from ._members import fit_members


def fit_exactly(job: Job) -> Outcome:
    """Fit all points at once. The result does not depend on the order of the table's rows."""
    n = len(job.data)
    X = job.encoded(np.arange(n))
    by_value = distinct_rows(X, np.zeros(n, int), np.ones(n))[0]
    X = X[by_value]
    data = job.data.take(by_value)
    views = Views.learn(X, data.mass)
    data = replace(data, points=views(X))
    members = fit_members(data, job.judge, job.plan.at_once, job.backend, job.history)
    held_out = np.array([member.fit.held_out for member in members])
    shares = job.judge.shares(data, held_out)

    # A member of no share is dropped, but for the last, whose kernel also gives the spreads.
    used = [*np.flatnonzero(shares[:-1]), len(shares) - 1]
    kernels = tuple(members[k].kernel for k in used)
    coefficients = np.array([shares[k] * members[k].fit.coefficients.astype(float) for k in used])
    sources = job.encoding.sources[views.kept]
    effects = column_effects(data, members[-1], sources, job.source.shape[1], job.backend)
    model = Machine(data.points, kernels, coefficients)
    return Outcome(views, model, data, np.tensordot(shares, held_out, 1), effects)
