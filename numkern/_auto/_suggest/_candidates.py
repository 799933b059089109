"""Candidates as the model sees them, and as they differ among themselves.

A model that has seen a few rows is blind to much: to a column that has not varied yet, and to which
of its unseen levels a cell holds. So candidates also get coordinates of their own.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ..._blocks import spaced_rows
from ..._digests import row_digests
from ..._table import Encoding, Quantities, RawColumn, RawTable
from ..._typing import Array
from ...backends import Backend
from .._blend import Blend
from .._distribution import Distribution
from .._model import Model
from .._outcomes import Predicted

#: Candidates are near-copies if no number differs by this share of its range, and nothing else.
NEAR = 0.02
_MOST_SAMPLED = 4096
# On fewer points, the blend's shares are noise, and its Gaussian process alone chooses better.
_FEWEST_BLENDED = 100
_BLIND_VARIANCE = 0.3  # of a standardised target, if the model were blind to all columns
_BLIND_WIDTH = 0.3  # of a number's range, over which its effect changes
_TEXT_CODES = 2**40


class Candidates(NamedTuple):
    """Some rows. Two `coordinates` differ by a share of a number's range, or else by at least 1."""

    positions: Array
    points: Array
    values: Array  # the standardised outputs
    coordinates: Array
    is_blind: Array  # to each coordinate

    @classmethod
    def joined(cls, *parts: Self) -> Self:
        """Return the rows of all parts."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, index: Array) -> Self:
        """Return some of the rows."""
        return type(self)(*(field[index] for field in self))

    def near(self, row: int) -> Array:
        """Flag a row's near-copies."""
        return np.asarray((np.abs(self.coordinates - self.coordinates[row]) < NEAR).all(axis=1))

    def blind_covariance(self) -> Array:
        """Return that of the effects which the model cannot see, one for each coordinate."""
        covariance = np.zeros((len(self.positions),) * 2)
        for j in np.flatnonzero(self.is_blind.any(axis=0)):
            rows = np.flatnonzero(self.is_blind[:, j])
            own = self.coordinates[rows, j] / _BLIND_WIDTH
            covariance[np.ix_(rows, rows)] += np.exp(-(np.subtract.outer(own, own) ** 2))
        return _BLIND_VARIANCE / max(self.is_blind.shape[1], 1) * covariance


@dataclass(frozen=True)
class Reader:
    """The coordinates are the parsed columns, and then the `ignored` ones that may yet matter."""

    encoding: Encoding
    model: Model | None
    distribution: Distribution
    ignored: list[int]
    spans: Array  # of the coordinates

    @classmethod
    def for_table(
        cls, table: RawTable, encoding: Encoding, model: Model | None, distribution: Distribution
    ) -> Self:
        """Take the ranges from a sample of the candidates."""
        encoding = encoding.expecting_new_levels(encoding.encoders)
        if model is not None and len(model.points) < _FEWEST_BLENDED:
            model = replace(model, blends=tuple(map(_guide_alone, model.blends)))
        sample = table.rows(spaced_rows(len(table), _MOST_SAMPLED))
        others = set() if table.is_sparse else set(range(table.shape[1])) - set(encoding.columns)
        ignored = [j for j in sorted(others) if not _names_rows(sample.column(j))]
        values = np.column_stack([encoding.parse(sample), *(_numbers(sample, j) for j in ignored)])
        spans = np.fmax.reduce(values) - np.fmin.reduce(values)
        are_numbers = [isinstance(each, Quantities) for each in encoding.encoders.values()]
        are_numbers += [False] * (encoding.pool is not None) + [True] * len(ignored)
        return cls(
            encoding, model, distribution, ignored, np.where(are_numbers & (spans > 0), spans, 1)
        )

    def read(self, rows: RawTable, positions: Array, backend: Backend) -> Candidates:
        """Return a block of rows."""
        parsed = self.encoding.parse(rows)
        coordinates = np.column_stack([parsed, *(_numbers(rows, j) for j in self.ignored)])
        coordinates /= self.spans
        is_blind = np.isnan(coordinates)
        columns = [*self.encoding.encoders, *[-1] * (self.encoding.pool is not None), *self.ignored]
        for k in np.flatnonzero(is_blind.any(axis=0)):
            coordinates[is_blind[:, k], k] = _text_codes(rows.column(columns[k]))[is_blind[:, k]]
        seen = 0 if self.model is None else parsed.shape[1]
        is_blind[:, seen:] = True
        outputs = self.distribution.leading_outputs()
        if self.model is None:
            new = Predicted.familiar(parsed[:, :0], np.zeros((len(rows), len(outputs))))
        else:
            new = self.model.predict(self.model.point_map(rows, parsed), False, backend)
        new = self.distribution.noise.with_copies(new._replace(digests=row_digests(parsed)))
        return Candidates(positions, new.points, new.values[:, outputs], coordinates, is_blind)


def _guide_alone(blend: Blend) -> Blend:
    return replace(blend, predictors=(blend.guide,), shares=np.ones((len(blend.shares), 1)))


def _numbers(table: RawTable, j: int) -> Array:
    column = table.column(j)
    return column.by_row(column.cells) if column.is_numeric else np.full(len(table), np.nan)


def _text_codes(column: RawColumn) -> Array:
    texts, rows = column.texts
    return np.array([_TEXT_CODES + hash(text) % _TEXT_CODES for text in texts], float)[rows]


def _names_rows(column: RawColumn) -> bool:
    are_measured = column.is_numeric and (column.cells % 1).any()
    return not are_measured and len(column.texts.distinct) == len(column.present)
