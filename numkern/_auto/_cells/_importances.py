"""How much a fitted model depends on each of the user's columns."""

import numpy as np

from ..._blocks import blocks
from ..._typing import Array
from .._job import Job
from .._machine import Model
from .._training import TrainingSet

_PREDICTIONS = 2**13  # in all, which are shared among the columns
_FEWEST_PROBES = 16
_MOST_PROBES = 512


def column_effects(job: Job, model: Model, sample: TrainingSet, sources: Array) -> Array:
    """Return the summed squared change of a prediction when one column takes another point's value.

    `sources` says from which of the user's columns each of the points' columns comes.
    """
    used = np.unique(sources)
    count = np.clip(_PREDICTIONS // len(used), _FEWEST_PROBES, _MOST_PROBES)
    probes = job.rng.permutation(len(sample))[:count]
    points = sample.points[probes]
    donors = np.roll(points, 1, axis=0)
    predict = model.values(job.backend)
    before = predict(points)
    effects = np.zeros(job.source.shape[1])
    for part in blocks(len(used), job.backend.host.tile_rows(points.size, len(used))):
        swapped = [np.where(sources == column, donors, points) for column in used[part]]
        changes = predict(np.concatenate(swapped)).reshape(-1, *before.shape) - before
        effects[used[part]] = (changes**2).sum(axis=2) @ sample.mass[probes]
    return effects
