"""The member for spectra whose targets are not quite linear."""

from dataclasses import replace

import numpy as np

from ..._blocks import spaced_rows
from ..._gp import LinearTerm, ProjectedTerm, TrainingSet, rms_distance
from .._wide import is_spectrum
from ._gaussian import Gaussian, Trial, best_trial
from ._member import Job

_GLANCE = 512  # points, whose directions are found
# A direction's variance v becomes about v^(1 − this). Below the floor, a share of all, it is noise.
_WHITENING = 0.75
_FLOOR = 1e-4
_MOST_DIRECTIONS = 64
_WIDTHS = (5.0, 2.0)  # in root mean squared distances: both are nearly polynomial
_RIDGES = (0.1, 0.01, 1e-3, 1e-4, 1e-5)


class Whitened(Gaussian):
    """A Gaussian kernel that gives the faint directions more say.

    A plain distance between spectra sees little but their baselines.
    """

    def suits(self, job: Job) -> bool:
        return is_spectrum(job.data)

    def learn(self, job: Job, needed: None) -> Trial:
        whitened = _whitened(job.data)
        others = LinearTerm.starts(job.data)
        terms = (replace(whitened, metric=whitened.metric / width) for width in _WIDTHS)
        return best_trial(job, ((term, *others) for term in terms), _RIDGES)


def _whitened(data: TrainingSet) -> ProjectedTerm:
    """Return the term of width 1. The targets have no say in it."""
    term = ProjectedTerm.unmapped(data)
    X = term.inputs(data.points[spaced_rows(len(data), _GLANCE)]).astype(float)
    X -= X.mean(axis=0)
    _, sizes, directions = np.linalg.svd(X, full_matrices=False)
    shares = sizes[:_MOST_DIRECTIONS] ** 2 / (sizes @ sizes)
    metric = directions[:_MOST_DIRECTIONS].T * (shares + _FLOOR) ** (-_WHITENING / 2)
    return replace(term, metric=(metric / rms_distance(X @ metric)).astype(np.float32))
