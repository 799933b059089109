"""How much a fitted blend depends on each of the user's columns."""

from itertools import groupby

import numpy as np

from .._blocks import blocks
from .._typing import Array
from ._blend import Blend
from ._members import Job
from ._members._linear import LinearFunction

# The predictions that are shared among the columns: a few for each point, up to a limit.
_PREDICTIONS_PER_POINT = 4
_MOST_PREDICTIONS = 2**13
_FEWEST_PROBES = 16
_MOST_PROBES = 512
# On a wide table, this many columns are measured alone, and the less relevant in as many bundles.
_MOST_ALONE = 128


def column_effects(blend: Blend, job: Job, origins: list[tuple[int, ...]], width: int) -> Array:
    """Return the variance that each of the user's `width` columns gives each predicted target.

    That is half the mean squared change when the column takes another point's value. `origins`
    says from which columns each column of the points comes.
    """
    # A block repeats its origin, which may be too long to hash for each of its features.
    runs = [(origin, len(list(run))) for origin, run in groupby(origins)]
    inputs = sorted({origin for origin, _ in runs})
    numbers = {origin: k for k, origin in enumerate(inputs)}
    input_of = np.repeat([numbers[origin] for origin, _ in runs], [count for _, count in runs])
    bundle_of = _bundles(np.bincount(input_of, _squared_rates(blend)))
    changes = _changes(blend, job, bundle_of[input_of]) / np.bincount(bundle_of)[:, None]
    effects = np.zeros((width, changes.shape[1]))
    for columns, change in zip(inputs, changes[bundle_of], strict=True):
        effects[list(columns)] += change / len(columns) / 2
    return effects


def _squared_rates(blend: Blend) -> Array:
    """Return about how fast the blend changes with each column of the points, squared."""
    squares = blend.guide.kernel.relevance() ** 2
    for share, member in zip(blend.shares[0], blend.predictors, strict=True):
        if isinstance(member, LinearFunction):  # it finds columns that the guide overlooks
            squares[member.layout.smooth] += ((share * member.coefficients) ** 2).sum(axis=1)
    return squares


def _bundles(relevance: Array) -> Array:
    """Return a bundle for each input, which it shares only with inputs of like relevance."""
    rank = np.argsort(np.argsort(-relevance, kind="stable"))
    per_bundle = max((len(rank) - _MOST_ALONE) / _MOST_ALONE, 1)
    return np.minimum(rank, _MOST_ALONE + (rank - _MOST_ALONE).clip(0) // per_bundle).astype(int)


def _changes(blend: Blend, job: Job, bundle_of: Array) -> Array:
    """Return the mean squared change for each bundle and target, given each column's bundle."""
    bundles = bundle_of.max() + 1
    predictions = min(_PREDICTIONS_PER_POINT * len(job.data), _MOST_PREDICTIONS)
    count = np.clip(predictions // bundles, _FEWEST_PROBES, _MOST_PROBES)
    probes = job.data.shuffled()[:count]
    points = job.data.points[probes]
    donors = np.roll(points, 1, axis=0)
    weights = job.data.mass[probes] / job.data.mass[probes].sum()
    changes = np.empty((bundles, job.data.Y.shape[1]))
    floats = len(points) * (points.shape[1] + job.data.Y.shape[1])
    for part in blocks(bundles, job.backend.host.tile_rows(2 * floats, bundles)):
        swapped = [np.where(bundle_of == k, donors, points) for k in range(part.start, part.stop)]
        values = blend.values(np.concatenate([points, *swapped]), 0, job.backend)
        before, *after = np.split(values, 1 + len(swapped))
        changes[part] = weights @ (np.array(after) - before) ** 2
    return changes
