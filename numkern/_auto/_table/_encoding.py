"""A whole table as finite numbers."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._inputs import distinct_rows
from ..._state import Record, check_fields, require
from ..._typing import Array
from ._encoders import ENCODERS, Categories, Encoder, choose_encoder, warn_of_lost_levels
from ._raw import RawTable

#: The copies of a row that exist while it is encoded and scaled, or sorted.
ENCODING_COPIES = 8


@dataclass(frozen=True)
class Encoding:
    """An encoder for each column that is of use, by its position."""

    encoders: dict[int, Encoder]

    @classmethod
    def learn(
        cls,
        table: RawTable,
        Y: Array,
        weights: Array,
        categorical: Collection[int],
        is_sample: bool,
    ) -> Self:
        """Learn from the distinct labelled rows, so that a weight is a number of repeats."""
        columns = map(table.column, range(table.shape[1]))
        chosen = {
            j: choose_encoder(column, j in categorical, is_sample)
            for j, column in enumerate(columns)
        }
        encoders = {j: encoder for j, encoder in chosen.items() if encoder is not None}
        parsed = np.empty((len(table), len(encoders) + Y.shape[1]))
        parsed[:, len(encoders) :] = Y
        for k, (j, encoder) in enumerate(encoders.items()):
            parsed[:, k] = encoder.parse(table.column(j))
        parsed[np.isnan(parsed)] = np.nan  # one NaN, as bits are compared
        rows, weights = distinct_rows(parsed, np.zeros(len(table), int), weights)
        fitted = {j: encoders[j].fitted(parsed[rows, k], weights) for k, j in enumerate(encoders)}
        for j, encoder in encoders.items():
            if isinstance(encoder, Categories):
                warn_of_lost_levels(table.column(j), fitted[j])
        return cls({j: encoder for j, encoder in fitted.items() if encoder})

    @property
    def sources(self) -> Array:
        """For each encoded column, the position of the user's column that it comes from."""
        widths = [encoder.width for encoder in self.encoders.values()]
        return np.repeat(np.array(list(self.encoders), int), np.array(widths, int))

    def encode(self, table: RawTable) -> Array:
        """Return the encoded columns side by side."""
        parts = [coder.expand(coder.parse(table.column(j))) for j, coder in self.encoders.items()]
        return np.hstack([np.empty((len(table), 0)), *parts])

    def state(self) -> list[Record]:
        """Return a record for each encoder."""
        return [
            {"column": j, "kind": ENCODERS.tag_of(encoder, "this column"), **encoder.state()}
            for j, encoder in self.encoders.items()
        ]

    @classmethod
    def restore(cls, saved: list[Record], width: int) -> Self:
        """Undo `state`, for a table of `width` columns."""
        for record in saved:
            check_fields(record, {"column": "index"}, {})
            require(record["column"] < width, "column")
        return cls({record["column"]: ENCODERS[record["kind"]].restore(record) for record in saved})
