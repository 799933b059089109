"""A whole table as one matrix, for kernels that need numbers."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from .._blocks import blocks, stack_rows
from .._digests import row_digests
from .._state import Record, check_fields
from .._typing import Array, Matrix
from ._categories import Categories, OneHot
from ._encoder import Encoder
from ._encoding import Encoding
from ._raw import RawTable
from ._scaling import Scalings

_MOST_LEVELS = 128  # of a category; each takes a column, so rarer ones count as unseen
_BLOCK_VALUES = 2**17
_FEWEST_ROWS = 16  # in a block, each of which pays some Python for each column
_NEW_VALUE = 3.0  # deviations, that a change in a constant column counts as


@dataclass(frozen=True)
class TableFeatures:
    """Scaled numbers and 0/1 columns, in float32.

    The rounding to float32 keeps a change of units from changing a fit.
    """

    encoding: Encoding
    scalings: Scalings
    is_ranked: bool
    #: The value of each encoded column that did not vary, if a change in it is to be flagged.
    constants: Array | None
    #: The features of a row of zeros, if those are subtracted so that sparse rows stay sparse.
    origin: Array | None

    @classmethod
    def learn(cls, table: RawTable, weights: Array, counts: Array, for_outliers: bool) -> Self:
        """Learn from rows of positive weight, each of which stands for `counts` observations.

        Ranks and clips would hide outliers, and so would ignoring the columns that were constant.
        """
        learned = Encoding.learn(table, weights, counts, keeps_constants=for_outliers)
        encoding = Encoding({j: _numeric(encoder) for j, encoder in learned.encoders.items()})
        digests = np.concatenate([row_digests(parsed) for parsed in _parsed(encoding, table)])
        _, first, point = np.unique(digests, return_index=True, return_inverse=True)
        encoders = encoding.encoders.items()
        columns = (x for j, e in encoders for x in e.expand(e.parse(table.column(j))[first]).T)
        scalings = Scalings.learn(columns, np.bincount(point, weights))
        one_row = encoding.expand(encoding.parse(table.rows(slice(1))), encoding.encoders)[0]
        constants = np.delete(one_row, scalings.kept) if for_outliers else None
        features = cls(encoding, scalings, not for_outliers, constants, None)
        if not table.is_sparse:
            return features
        return replace(features, origin=features._of(np.zeros((1, len(encoders))))[0])

    @property
    def width(self) -> int:
        """At least 1, as a table of which no column is of use gets one of zeros."""
        return max(
            len(self.scalings.kept) + (0 if self.constants is None else len(self.constants)), 1
        )

    def __call__(self, table: RawTable) -> Matrix:
        """Return the features, which are sparse if the training table was."""
        results = map(self._of, _parsed(self.encoding, table))
        if self.origin is None:
            return stack_rows(results, len(table))
        return sparse.vstack([sparse.csr_array(X - self.origin) for X in results], format="csr")

    def _of(self, parsed: Array) -> Array:
        X = self.encoding.expand(parsed, self.encoding.encoders)
        features = self.scalings(X)[1] if self.is_ranked else self.scalings.unclipped(X)
        if self.constants is not None:
            changed = np.delete(X, self.scalings.kept, axis=1) != self.constants
            features = np.hstack([features, _NEW_VALUE * changed])
        return features.astype(np.float32) if features.shape[1] else np.zeros((len(X), 1), "f")

    def state(self) -> Record:
        """Return the fields to save."""
        own = {"is_ranked": self.is_ranked, "constants": self.constants, "origin": self.origin}
        return own | {"encoders": self.encoding.state(), "scalings": self.scalings.state()}

    @classmethod
    def restore(cls, saved: Record, columns: int) -> Self:
        """Undo `state`, for a table of that many columns."""
        encoding = Encoding.restore(saved["encoders"], columns)
        encoded = len(encoding.sources(encoding.encoders))
        scalings = Scalings.restore(saved["scalings"], encoded)
        declared = {"is_ranked": "flag", "constants": "real? constants*"}
        check_fields(saved, declared, {"constants*": encoded - len(scalings.kept)})
        features = cls(encoding, scalings, saved["is_ranked"], saved["constants"], saved["origin"])
        check_fields(saved, {"origin": "real? width"}, {"width": features.width})
        return features


def _parsed(encoding: Encoding, table: RawTable) -> Iterator[Array]:
    """Yield the table a block of rows at a time."""
    width = table.shape[1] + sum(encoder.width for encoder in encoding.encoders.values())
    parts = blocks(len(table), max(_BLOCK_VALUES // width, _FEWEST_ROWS))
    return (encoding.parse(table.rows(part)) for part in parts)


def _numeric(encoder: Encoder) -> Encoder:
    if not isinstance(encoder, Categories):
        return encoder
    expects_new = encoder.expects_new_levels or len(encoder.levels) > _MOST_LEVELS
    return OneHot(encoder.levels[:_MOST_LEVELS], expects_new_levels=expects_new)
