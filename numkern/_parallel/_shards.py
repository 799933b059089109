"""Groups of rows that are worked on apart, and that return only small sums."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from .._blocks import blocks
from .._typing import Array, Matrix

#: The most rows in a group. Work that joins rows stays within groups, and so is linear in the rows.
GROUP_ROWS = 8192

#: Takes a shard, a backend, a dict of arguments for its own groups, which count from 0 in each
#: shard, and the arguments common to all.
ShardTask = Callable[..., Any]


def cut_groups(order: Array) -> list[Array]:
    """Cut a list of rows into groups of nearly equal size."""
    return [order[part] for part in blocks(len(order), GROUP_ROWS)]


def largest_group(n: int) -> int:
    """Return a bound on the size of the groups of n rows."""
    return min(n, GROUP_ROWS)


@dataclass(frozen=True)
class Selection:
    """Some rows of X, which are copied only a block at a time."""

    X: Matrix
    index: Array

    def __getitem__(self, part: slice) -> Matrix:
        return self.X[self.index[part]]


class Shards(Protocol):
    """Immutable values, in this process or across a cluster, each for consecutive groups of rows.

    Results depend on the groups alone. A GPU gets many in one shard, to save launches.
    """

    @property
    def sizes(self) -> Sequence[int]:
        """The number of rows in each group."""

    def derive(self, task: ShardTask, own: Sequence[Any], *common: Any) -> "Shards":
        """Return the shards that `task` makes of these. They stay where they are."""

    def sums(self, task: ShardTask, own: Mapping[int, Any], *common: Any) -> tuple[Any, ...]:
        """Add up, term by term, the tuples that `task` returns for the groups named in `own`."""


@dataclass(frozen=True)
class LocalShards:
    """Implements `Shards` in this process."""

    values: Sequence[Any]
    sizes: Sequence[int]
    backend: Any  # runs the tasks with its `map`, and is passed to them
    groups_per_shard: int

    def derive(self, task: ShardTask, own: Sequence[Any], *common: Any) -> Shards:
        values = list(self._map(task, dict(enumerate(own)), common))
        return replace(self, values=values)

    def sums(self, task: ShardTask, own: Mapping[int, Any], *common: Any) -> tuple[Any, ...]:
        return add_tuples(self._map(task, own, common))

    def _map(self, task: ShardTask, own: Mapping[int, Any], common: tuple[Any, ...]) -> Any:
        backend = self.backend
        by_shard = defaultdict[int, dict[int, Any]](dict)
        for group, argument in own.items():
            shard, place = divmod(group, self.groups_per_shard)
            by_shard[shard][place] = argument
        return backend.map(
            lambda k: task(self.values[k], backend, by_shard[k], *common), by_shard, nested=True
        )


def add_tuples(tuples: Iterable[tuple[Any, ...]]) -> tuple[Any, ...]:
    """Add up at least one tuple, term by term and in order."""
    rest = iter(tuples)
    result = next(rest)
    for terms in rest:
        result = tuple(a + b for a, b in zip(result, terms, strict=True))
    return result
