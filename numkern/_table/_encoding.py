"""A whole table as numbers, by what was settled on the training rows."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import numpy as np

from .._digests import row_digests
from .._inputs import dense
from .._state import Record, check_fields, require
from .._typing import Array
from ._categories import Categories
from ._column import RawColumn
from ._encoder import ENCODERS, Encoder
from ._kinds import choose_encoder, counts_rows, names_an_index, warn_of_ignored_text
from ._numbers import Numbers
from ._pool import Pool
from ._quantities import LARGEST, Quantities
from ._raw import RawTable
from ._text import Worded

_MOST = 0.75  # of some rows
_POOL = "pool"  # its kind, among the saved encoders

#: Takes the arguments of `choose_encoder`, and always finds one.
Chooser = Callable[[RawColumn, Array, bool], Encoder]


@dataclass(frozen=True)
class Encoding:
    """An encoder for each column that is of use, by its position.

    A table is parsed into one number for each of those, which the encoders then expand. The
    columns of a `pool` have no encoders, and one last number stands for them all.
    """

    encoders: dict[int, Encoder]
    pool: Pool | None = None
    # Whether the encoders take numbers as they are, so that all columns can be read at once.
    _is_plain: bool = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        is_plain = all(type(each) is Numbers and not each.unit for each in self.encoders.values())
        object.__setattr__(self, "_is_plain", is_plain)

    @classmethod
    def learn(
        cls,
        table: RawTable,
        weights: Array,
        counts: Array,
        categorical: Collection[int] = (),
        required: Mapping[int, Chooser] | None = None,
        keeps_constants: bool = False,
        reads_text: bool = False,
        pool: Pool | None = None,
    ) -> Self:
        """Learn from weighted rows, each of which stands for `counts` observations.

        The `required` columns have their own ways to an encoder, and are never ignored. A
        constant column may yet vary beyond a sample, or mark an outlier. Wording is ignored unless
        the caller `reads_text`.
        """
        required = required or {}
        choose = partial(choose_encoder, reads_text=reads_text)
        encoders: dict[int, Encoder] = {}
        pooled = np.empty(0, int) if pool is None else pool.columns
        for j in np.setdiff1d(np.arange(table.shape[1]), pooled).tolist():
            column = table.column(j)
            encoder = required.get(j, choose)(column, counts, j in categorical)
            if encoder is None:
                if len(column.cells):
                    warn_of_ignored_text(column)
                continue
            values = encoder.parse(column)
            if isinstance(encoder, Quantities):
                encoder = encoder.fitted(values, weights)
            varies = not np.isnan(values).all() and (keeps_constants or (values != values[0]).any())
            if varies or j in required:
                encoders[j] = encoder
        ignored = cls(encoders, pool)._row_numbers(table, counts) - required.keys()
        return cls({j: encoder for j, encoder in encoders.items() if j not in ignored}, pool)

    @property
    def columns(self) -> list[int]:
        """The positions of all the columns that are read."""
        return [*self.encoders, *([] if self.pool is None else self.pool.columns.tolist())]

    @property
    def worded(self) -> list[int]:
        """The positions of the columns whose wording is read."""
        return [j for j, encoder in self.encoders.items() if isinstance(encoder, Worded)]

    def unknown(self, table: RawTable) -> dict[int, list[str]]:
        """Return the texts that each encoder reads as no value."""
        return {j: encoder.unknown(table.column(j)) for j, encoder in self.encoders.items()}

    def including(self, unknown: Mapping[int, Collection[str]], names: list[object]) -> Self:
        """Return the encoding with a place for the `unknown` texts of more training rows."""
        wider = {j: self.encoders[j].including(unknown[j], names[j]) for j in unknown if unknown[j]}
        return replace(self, encoders=self.encoders | wider)

    def expecting_new_levels(self, columns: Collection[int]) -> Self:
        """Return the encoding that does not warn of new levels in those columns."""
        quiet = {
            j: replace(each, expects_new_levels=True)
            for j, each in self.encoders.items()
            if j in columns and isinstance(each, Categories)
        }
        return replace(self, encoders=self.encoders | quiet)

    def parse(self, table: RawTable) -> Array:
        """Return a column for each encoder. Equal rows, and only those, give equal numbers."""
        parsed = self._parse_columns(table)
        return parsed if self.pool is None else np.column_stack([parsed, self.pool.parse(table)])

    def gaps(self, parsed: Array) -> Array:
        """Flag the gaps among the encoders' parsed values of training rows."""
        codes = [getattr(encoder, "gap_code", np.nan) for encoder in self.encoders.values()]
        values = parsed[:, : len(codes)]
        return np.asarray(np.isnan(values) | (values == codes))

    def _parse_columns(self, table: RawTable) -> Array:
        numbers = table.numbers_at(np.array(list(self.encoders), int)) if self._is_plain else None
        if numbers is not None:
            parsed = dense(numbers).astype(float)
            if not (np.abs(parsed) > LARGEST).any():  # or else an encoder will name the column
                return parsed
        parsed = np.empty((len(table), len(self.encoders)), order="F")
        for k, (j, encoder) in enumerate(self.encoders.items()):
            parsed[:, k] = encoder.parse(table.column(j))
        return parsed

    def expand(self, parsed: Array, columns: Collection[int]) -> Array:
        """Return the finite columns of the encoders at some positions, in the table's order."""
        chosen = set(columns)
        encoders = [(k, each) for k, (j, each) in enumerate(self.encoders.items()) if j in chosen]
        if self._is_plain and not any(each.width > 1 for _, each in encoders):
            values = parsed[:, [k for k, _ in encoders]]
            if not np.isnan(values).any():
                return values
        parts = [encoder.expand(parsed[:, k]) for k, encoder in encoders]
        return np.hstack([np.empty((len(parsed), 0)), *parts])

    def sources(self, columns: Collection[int]) -> Array:
        """Return, for each column that `expand` gives, the position that it comes from."""
        ordered = np.array(sorted(columns), int)
        return ordered.repeat(np.array([self.encoders[j].width for j in ordered], int))

    def _row_numbers(self, table: RawTable, counts: Array) -> set[int]:
        """Return the positions of the columns that only number the rows."""
        names = table.names or [None] * table.shape[1]
        numeric = (j for j, encoder in self.encoders.items() if isinstance(encoder, Numbers))
        suspects = [j for j in numeric if names_an_index(names[j])]
        if not suspects:
            return set()
        parsed = self.parse(table)
        distinct = len(np.unique(row_digests(parsed)))
        values = dict(zip(self.encoders, parsed.T, strict=False))
        found = {j for j in suspects if counts_rows(str(names[j]), values[j], distinct)}
        # Where rows repeat, a number that alone tells them apart names a thing, such as a shop.
        others = np.delete(parsed, [k for k, j in enumerate(self.encoders) if j in found], axis=1)
        repeat = distinct < _MOST * counts.sum()
        return set() if repeat and len(np.unique(row_digests(others))) < _MOST * distinct else found

    def state(self) -> list[Record]:
        """Return a record for each encoder, and a last one for the pool if there is one."""
        records = [
            {"column": j, "kind": ENCODERS.tag_of(encoder, "this column"), **encoder.state()}
            for j, encoder in self.encoders.items()
        ]
        return records if self.pool is None else [*records, {"kind": _POOL, **self.pool.state()}]

    @classmethod
    def restore(cls, saved: list[Record], width: int) -> Self:
        """Undo `state`, for a table of `width` columns."""
        pool = None
        if saved and saved[-1]["kind"] == _POOL:
            pool = Pool.restore(saved[-1], width)
            saved = saved[:-1]
        for record in saved:
            check_fields(record, {"column": "index"}, {})
        columns = [record["column"] for record in saved]
        require((np.diff([*columns, width]) > 0).all(), "column")
        encoders = {record["column"]: ENCODERS[record["kind"]].restore(record) for record in saved}
        return cls(encoders, pool)
