"""A whole table as one matrix, for kernels that need numbers."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from .._blocks import blocks, spaced_rows, stack_rows
from .._inputs import row_ranks
from .._state import Record, check_fields
from .._typing import Array, Matrix
from ._categories import Categories, OneHot
from ._encoder import Encoder
from ._encoding import Encoding
from ._raw import RawTable
from ._scaling import Scalings

_MOST_LEVELS = 128  # of a category; each takes a column, so rarer ones count as unseen
_SAMPLED_VALUES = 2_000_000  # from which the scalings are learned,
_FEWEST_SAMPLED = 512  # in at least this many rows
_BLOCK_VALUES = 2**15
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
        parsed = encoding.parse(table)
        ranks = row_ranks(np.c_[np.nan_to_num(parsed, nan=np.inf), np.zeros(len(parsed))])
        first = np.unique(ranks, return_index=True)[1]
        width = len(encoding.sources(encoding.encoders))
        sample = spaced_rows(len(first), max(_SAMPLED_VALUES // max(width, 1), _FEWEST_SAMPLED))
        X = encoding.expand(parsed[first[sample]], encoding.encoders)
        scalings = Scalings.learn(X, np.bincount(ranks, weights)[sample])
        constants = np.delete(X[0], scalings.kept) if for_outliers else None
        features = cls(encoding, scalings, not for_outliers, constants, None)
        if not table.is_sparse:
            return features
        return replace(features, origin=features._of(np.zeros((1, parsed.shape[1])))[0])

    @property
    def width(self) -> int:
        """At least 1, as a table of which no column is of use gets one of zeros."""
        return max(
            len(self.scalings.kept) + (0 if self.constants is None else len(self.constants)), 1
        )

    def __call__(self, table: RawTable) -> Matrix:
        """Return the features, which are sparse if the training table was."""
        parts = blocks(len(table), max(_BLOCK_VALUES // self.width, _FEWEST_SAMPLED))
        results = (self._of(self.encoding.parse(table.rows(part))) for part in parts)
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


def _numeric(encoder: Encoder) -> Encoder:
    if not isinstance(encoder, Categories):
        return encoder
    expects_new = encoder.expects_new_levels or len(encoder.levels) > _MOST_LEVELS
    return OneHot(encoder.levels[:_MOST_LEVELS], expects_new_levels=expects_new)
