"""The member with a plain Gaussian kernel."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ..._gp import (
    Fit,
    LearnedKernel,
    LinearTerm,
    StationaryTerm,
    Term,
    TrainingSet,
    hinge_fit,
    ridge_fits,
)
from ..._typing import Array
from ...backends import Backend
from ._machine import Machine
from ._member import Fitted, Job, Member

_WIDTHS = (2.0, 0.7)  # in root mean squared distances: nearly polynomial, and local
_RIDGES = (1.0, 0.1, 0.01, 0.001)  # falling, so that each hinge fit starts from the last one's


class Trial(NamedTuple):
    """A kernel, its fit and its held-out loss."""

    kernel: LearnedKernel
    fit: Fit
    loss: float


class Gaussian(Member):
    """The width and the ridge are those of the best held-out predictions."""

    def learn(self, job: Job, needed: None) -> Trial:
        return best_trial(job, (_terms(job.data, width) for width in _WIDTHS), _RIDGES)

    def condition(self, job: Job, learned: Trial) -> Fitted:
        return Fitted(Machine(learned.kernel, learned.fit.coefficients), learned.fit.held_out)


def margin_fit(
    data: TrainingSet,
    K: Array,
    kernel: LearnedKernel,
    backend: Backend,
    active: Array | None = None,
) -> Fit:
    """Fit classes under the squared hinge, and numbers under the squared error.

    Groups get the squared error too, as only that has a formula for leaving one out.
    """
    if not data.has_hinge or data.groups is not None:
        return ridge_fits([data], K, kernel, backend)[0]
    active = np.ones(data.Y.shape, bool) if active is None else active
    return hinge_fit(data, K, kernel, active, backend)


def _terms(data: TrainingSet, width: float) -> tuple[Term, ...]:
    gaussian = [StationaryTerm.isotropic(data, True, width)] if data.layout.codes.stop else []
    return (*gaussian, *LinearTerm.starts(data))


def best_trial(job: Job, kernels: Iterable[tuple[Term, ...]], ridges: tuple[float, ...]) -> Trial:
    """Return the fit of the least held-out loss, among all kernels' terms under all ridges."""
    trials = (trial for terms in kernels for trial in _try_ridges(job, terms, ridges))
    return min(trials, key=lambda trial: trial.loss)


def _try_ridges(job: Job, terms: tuple[Term, ...], ridges: tuple[float, ...]) -> Iterator[Trial]:
    """Yield a trial of each ridge."""
    data = job.data
    K = LearnedKernel(terms, 0.0).gram(data.points[None], job.backend)
    active = np.ones(data.Y.shape, bool)
    for ridge in ridges:
        kernel = LearnedKernel(terms, ridge)
        fit = margin_fit(data, K, kernel, job.backend, active)
        yield Trial(kernel, fit, job.response.loss(data, fit.held_out[0]))
