"""Where the training rows are, and how work reaches them. Here they are in this process."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Protocol, TypeVar

from .._blocks import blocks, stack_rows
from .._parallel import map_in_batches
from .._typing import Array
from ..backends import Backend, cut_batches
from ._raw import RawTable

T = TypeVar("T")
#: Takes a batch of groups' points, what else each has, and a backend. Returns a result for each.
GroupTask = Callable[[Sequence[Array], Sequence[Any], Backend], list[T]]


class Points(Protocol):
    """The points of a table's distinct rows."""

    def map_blocks(self, task: Callable[[Array], T]) -> Iterator[T]:
        """Yield `task` of consecutive blocks."""

    def map_groups(
        self, task: GroupTask[T], groups: Sequence[Array], own: Sequence[Any], at_once: int
    ) -> Iterator[T]:
        """Yield the task's result for each group. A process works on `at_once` groups at most."""

    def gather(self) -> Array:
        """Return all of them."""


class Source(Protocol):
    """A table. `rows` are increasing positions in it, which are read `size` at a time."""

    @property
    def shape(self) -> tuple[int, int]: ...

    @property
    def names(self) -> list[Any] | None: ...

    def take(self, rows: Array) -> RawTable:
        """Return some rows."""

    def map(self, task: Callable[[RawTable], T], rows: Array, size: int) -> Iterator[T]:
        """Yield `task` of consecutive blocks of the rows."""

    def points(self, task: Callable[[RawTable], Array], rows: Array, size: int) -> Points:
        """Return the points that `task` makes of the rows."""


@dataclass(frozen=True)
class LocalSource:
    """Implements `Source` for a table in memory, or mapped to it."""

    table: RawTable
    backend: Backend

    @property
    def shape(self) -> tuple[int, int]:
        return self.table.shape

    @property
    def names(self) -> list[Any] | None:
        return self.table.names

    def take(self, rows: Array) -> RawTable:
        return self.table.rows(rows)

    def map(self, task: Callable[[RawTable], T], rows: Array, size: int) -> Iterator[T]:
        return (task(self.take(rows[part])) for part in blocks(len(rows), size))

    def points(self, task: Callable[[RawTable], Array], rows: Array, size: int) -> Points:
        return LocalPoints(stack_rows(self.map(task, rows, size), len(rows)), size, self.backend)


@dataclass(frozen=True)
class LocalPoints:
    """Implements `Points` for an array."""

    array: Array
    block_rows: int
    backend: Backend

    def map_blocks(self, task: Callable[[Array], T]) -> Iterator[T]:
        return (task(self.array[part]) for part in blocks(len(self.array), self.block_rows))

    def map_groups(
        self, task: GroupTask[T], groups: Sequence[Array], own: Sequence[Any], at_once: int
    ) -> Iterator[T]:
        def run(batch: slice) -> list[T]:
            return task([self.array[group] for group in groups[batch]], own[batch], self.backend)

        batches = cut_batches(len(groups), max(map(len, groups)), at_once, self.backend)
        return chain.from_iterable(map_in_batches(self.backend, run, batches, at_once))

    def gather(self) -> Array:
        return self.array
