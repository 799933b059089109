"""What every encoder of a column does.

scikit-learn's encoders and imputers take no weights, and could be saved only by pickle.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import Self

from .._state import Record, Registry, require
from .._typing import Array
from ._column import RawColumn

ENCODERS = Registry()


class Encoder(ABC):
    """Reads a column as one number a row. Its class is in `ENCODERS`, and has `restore`."""

    @abstractmethod
    def parse(self, column: RawColumn) -> Array:
        """Return a number for each row, equal only for equal values; NaN is none that it knows."""

    @abstractmethod
    def expand(self, values: Array) -> Array:
        """Return finite columns for some parsed values."""

    @abstractmethod
    def state(self) -> Record:
        """Return the fields to save."""

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of those columns."""

    @property
    def is_coded(self) -> bool:
        """Whether they hold codes, which have no order and no distance."""
        return False

    def unknown(self, column: RawColumn) -> list[str]:
        """Return the texts of a column that this reads as no value."""
        return []

    def including(self, texts: Collection[str], name: object) -> Self:
        """Return the encoder with a place for the `unknown` texts of training rows."""
        return self


class AmbiguousColumn(Exception):
    """A column holds numbers or dates, but in no single spelling. The text follows its name."""


def saved_strings(saved: Record, name: str) -> tuple[str, ...]:
    """Return a field that must be a list of texts."""
    require(isinstance(saved[name], list) and all(type(item) is str for item in saved[name]), name)
    return tuple(saved[name])


def quoted(texts: Collection[str], most: int = 3) -> str:
    """Return a few of some texts, for a message."""
    return ", ".join(repr(text[:40]) for text in sorted(texts)[:most])
