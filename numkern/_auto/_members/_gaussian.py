"""The member with a plain Gaussian kernel."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..._gp import (
    Fit,
    LearnedKernel,
    LinearTerm,
    StationaryTerm,
    Term,
    TrainingSet,
    costly_under_ridge,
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


def margin_fits(
    data: TrainingSet, K: Array, kernels: Sequence[LearnedKernel], backend: Backend
) -> Iterator[Fit]:
    """Yield a fit for each kernel. They differ only in their ridge, and K is their matrix.

    Classes are fitted under the squared hinge, and numbers under the squared error. Groups get the
    squared error too, as only that has a formula for leaving one out.
    """
    if not data.has_hinge or data.groups is not None:
        return (ridge_fits([data], K.copy, kernel, backend)[0] for kernel in kernels)
    active = costly_under_ridge(data, K, kernels[0], backend)
    return (hinge_fit(data, K, kernel, active, backend) for kernel in kernels)


def _terms(data: TrainingSet, width: float) -> tuple[Term, ...]:
    gaussian = [StationaryTerm.isotropic(data, True, width)] if data.layout.codes.stop else []
    return (*gaussian, *LinearTerm.starts(data))


def best_trial(job: Job, kernels: Iterable[tuple[Term, ...]], ridges: tuple[float, ...]) -> Trial:
    """Return the fit of the least held-out loss, among all kernels' terms under all ridges."""
    trials = (trial for terms in kernels for trial in _try_ridges(job, terms, ridges))
    return min(trials, key=lambda trial: trial.loss)


def _try_ridges(job: Job, terms: tuple[Term, ...], ridges: tuple[float, ...]) -> Iterator[Trial]:
    """Yield a trial of each ridge, until the loss rises."""
    data = job.data
    kernels = [LearnedKernel(terms, ridge) for ridge in ridges]
    K = kernels[0].gram(data.points[None], job.backend)
    last_loss = np.inf
    for kernel, fit in zip(kernels, margin_fits(data, K, kernels, job.backend), strict=True):
        loss = job.response.loss(data, fit.held_out[0])
        if loss > last_loss:
            return
        last_loss = loss
        yield Trial(kernel, fit, loss)
