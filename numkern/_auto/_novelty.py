"""Predicting a row that has a cell unlike any in training, which no held-out row can stand for.

A gap or a level that training hardly had could be anything. So the row is predicted with the cells
of some training points in its place, and the variance of those predictions is a doubt.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._gp import TrainingSet
from .._state import Record, check_fields, require
from .._table import Categories, Quantities, Worded
from .._typing import Array
from ._points import PointMap
from ._ranges import Ranges, ValuesAt

_FEWEST_EXAMPLES = 5  # of a gap, or of a level in one unit, if anything is to be learned of those
_ENOUGH_GAPS = 30  # to learn how much larger the errors are where a column has one
_UNEXPLAINED = 0.25  # of a column's effect, that stays in the errors if its gaps say nothing
_DONORS = 32
_SAMPLED = 4096  # points, whose quantiles the donors have


@dataclass(frozen=True)
class Novelty:
    """The ranges of the numbers, and the columns in which the unknown is a surprise."""

    ranges: Ranges
    #: For each column of the points, the parsed column whose NaN is a surprise, or else −1.
    surprises: Array
    gap_codes: Array  # for each of them, the level of a gap if that is a surprise too, or else NaN
    donors: Array

    @classmethod
    def learn(
        cls, ranges: Ranges, point_map: PointMap, data: TrainingSet, units: Array, unlearned: Array
    ) -> Self:
        """The points were held out in `units`. The parsed columns have `unlearned_gaps` or not."""
        encoders = point_map.encoding.encoders
        places = {j: place for place, j in enumerate(encoders)}
        codes = range(data.layout.width)[data.layout.codes]
        surprises = np.full(data.layout.width, -1)
        gap_codes = np.full(data.layout.width, np.nan)
        for k, j in enumerate(origin[0] for origin in point_map.origins()):
            encoder = encoders.get(j)
            if isinstance(encoder, Quantities) and unlearned[places[j]]:
                surprises[k] = places[j]
            # Wording is read whatever it holds.
            if isinstance(encoder, Categories) and (k in codes or not isinstance(encoder, Worded)):
                lone = _lone_levels(data.points[:, k].astype(int), units) if k in codes else 0
                surprises[k] = places[j] if lone < _FEWEST_EXAMPLES else -1
                gap_codes[k] = encoder.gap_code if unlearned[places[j]] else np.nan
        return cls(ranges, surprises, gap_codes, _donors(data.points[data.shuffled()[:_SAMPLED]]))

    def marked(self, points: Array, parsed: Array) -> Array:
        """Return the rows' points with NaN in the entries that come from a surprising cell."""
        cells = parsed[:, self.surprises]
        is_unknown = (np.isnan(cells) | (cells == self.gap_codes)) & (self.surprises >= 0)
        return np.where(is_unknown, np.float32(np.nan), points)

    def filled(self, points: Array) -> Array:
        """Return `marked` points with ordinary values for what is unknown."""
        return np.where(np.isnan(points), self.donors[0], points)

    def predict(self, values_at: ValuesAt, points: Array) -> tuple[Array, Array]:
        """Return the values and the doubts of `marked` points."""
        known = self.filled(points)
        values = self.ranges.continued(values_at, known, np.arange(len(points)))
        doubts = self.ranges.doubts(known)
        is_unknown = np.isnan(points)
        rows = np.flatnonzero(is_unknown.any(axis=1))
        if not len(rows):
            return values, doubts
        # A few rows at a time, so that their stand-ins take about the memory of all the points.
        size = len(points) // len(self.donors) + 1
        for some in np.split(rows, range(size, len(rows), size)):
            filled = np.concatenate(
                np.where(is_unknown[some, None], self.donors, points[some, None])
            )
            found = self.ranges.continued(values_at, filled, some.repeat(len(self.donors)))
            by_donor = found.reshape(len(some), len(self.donors), -1)
            values[some] = by_donor.mean(axis=1)
            doubts[some] += by_donor.var(axis=1)
        return values, doubts

    def state(self) -> Record:
        """Return the fields to save."""
        return self.ranges.state() | {name: getattr(self, name) for name in _FIELDS}

    @classmethod
    def restore(cls, saved: Record, point_map: PointMap, outputs: int) -> Self:
        """Undo `state`, for that many outputs."""
        check_fields(saved, _FIELDS, {"width": point_map.layout.width})
        parsed = range(-1, len(point_map.encoding.encoders))
        are_places = saved["surprises"].dtype.kind == "i" and np.isin(saved["surprises"], parsed)
        require(np.all(are_places), "surprises")
        ranges = Ranges.restore(saved, point_map.scalings, outputs)
        return cls(ranges, **{name: saved[name] for name in _FIELDS})


_FIELDS = {"surprises": "figure width", "gap_codes": "figure width", "donors": "real donors width"}


def unlearned_gaps(is_gap: Array, errors: Array, effects: Array) -> Array:
    """Flag the columns whose gaps are too few, unless those were predicted well all the same.

    `is_gap` and the held-out `errors` have a row for each of some points, and `effects` one for
    each column.
    """
    squares = (errors**2).sum(axis=1)
    counts = is_gap.sum(axis=0)
    at_gaps = squares @ is_gap / counts.clip(1)
    elsewhere = (squares.sum() - counts * at_gaps) / (len(squares) - counts).clip(1)
    say_nothing = at_gaps - elsewhere > _UNEXPLAINED * effects.sum(axis=1)
    # Other gaps add little to errors that are this large anyway.
    matter = at_gaps > 2 * elsewhere
    return np.asarray(
        (counts < _FEWEST_EXAMPLES) | ((counts < _ENOUGH_GAPS) & say_nothing & matter)
    )


def _donors(shuffled: Array) -> Array:
    """Return the first points, moved in each column to the quantiles of all that their ranks have.

    So the columns go together as they do in the table, and none is lopsided by chance.
    """
    ranks = shuffled[:_DONORS].argsort(axis=0, kind="stable").argsort(axis=0)
    places = (2 * ranks + 1) * len(shuffled) // (2 * len(ranks))
    return np.take_along_axis(np.sort(shuffled, axis=0), places, axis=0)


def _lone_levels(codes: Array, units: Array) -> int:
    """Return how many levels lie in one unit, and so were unseen while that was held out."""
    some_unit = np.empty(codes.max() + 1, int)
    some_unit[codes] = units
    return len(np.unique(codes)) - len(np.unique(codes[some_unit[codes] != units]))
