"""A column that a kernel reads as it is, such as one of sequences or of graphs."""

import pickle
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any, Self

import numpy as np

from .._state import Record
from .._typing import Array
from ._column import RawColumn
from ._encoder import ENCODERS, Encoder

_DIGEST_BYTES = 6  # which a float holds exactly


@ENCODERS.tagged("verbatim")
@dataclass(frozen=True)
class Verbatim(Encoder):
    """Tells only which cells are equal, and expands to no column."""

    is_text: bool

    @property
    def width(self) -> int:
        return 0

    def objects(self, column: RawColumn) -> Array:
        """Return an object for each row. A gap in a column of text is the empty text."""
        if self.is_text:
            texts, rows = column.texts
            return np.asarray(np.array(texts, object)[rows])
        if not column.present.all():
            row = np.argmin(column.present)
            raise column.error(f"has a gap at row {row}, which its kernel cannot read")
        return column.cells.astype(object)

    def parse(self, column: RawColumn) -> Array:
        return np.fromiter(map(_digest, self.objects(column)), float)

    def expand(self, values: Array) -> Array:
        return np.empty((len(values), 0))

    def state(self) -> Record:
        return {}

    @classmethod
    def restore(cls, saved: Record) -> Self:
        """Undo `state`. Of all objects, only strings are read by a kernel that can be saved."""
        return cls(is_text=True)


def text_digests(texts: Iterable[str]) -> Array:
    """Return a float for each text, which is equal only for equal ones."""
    return np.fromiter(map(_digest, texts), float)


def _digest(cell: Any) -> int:
    content = cell.encode(errors="surrogatepass") if isinstance(cell, str) else pickle.dumps(cell)
    return int.from_bytes(blake2b(content, digest_size=_DIGEST_BYTES).digest())
