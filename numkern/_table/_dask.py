"""Training rows in a Dask array or DataFrame. Dask is imported only once one of them is seen."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any, Self, TypeVar

import numpy as np

from .._blocks import blocks, stack_rows
from .._inputs import axes_fault
from .._parallel import (
    delayed,
    delayed_blocks,
    is_dask,
    run_tasks,
    whole_rows,
)
from .._typing import Array
from ..backends import Backend
from ._raw import RawTable, read_table
from ._sources import GroupTask, Points

T = TypeVar("T")


@dataclass(frozen=True)
class DaskSource:
    """Implements `Source`. Only a sample, and what tasks return, comes to this process."""

    partitions: Sequence[Any]  # delayed
    starts: Array  # of the partitions, and the end of the last one
    width: int
    names: list[Any] | None
    concatenate: Callable[[list[Any]], Any]
    make_backend: Callable[[], Backend]  # on a worker

    @classmethod
    def of(cls, X: Any, make_backend: Callable[[], Backend]) -> Self:
        """Find how long the partitions are."""
        if X.ndim != 2:
            raise axes_fault(X.shape)
        if is_dask(X):
            X = whole_rows(X)
            partitions = delayed_blocks(X)
            lengths = X.chunks[0]
            concatenate = import_module("dask.array.core").concatenate_lookup.dispatch(
                type(X._meta)
            )
        else:
            partitions = X.to_delayed()
            lengths = list(run_tasks(delayed(len)(part) for part in partitions))
            concatenate = import_module("dask.dataframe.dispatch").concat
        if not sum(lengths):
            raise ValueError("X has no rows (0 samples); it needs at least one.")
        names = None if is_dask(X) else list(X.columns)
        starts = np.cumsum([0, *lengths])
        return cls(partitions, starts, X.shape[1], names, concatenate, make_backend)

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.starts[-1]), self.width

    def take(self, rows: Array) -> RawTable:
        parts = run_tasks(delayed(_take)(part, own) for part, own in self._locate(rows))
        table = read_table(self.concatenate(list(parts)))
        return table.rows(slice(None))

    def map(self, task: Callable[[RawTable], T], rows: Array, size: int) -> Iterator[T]:
        each_block = delayed(partial(_each_block, task, size))
        for results in run_tasks(each_block(part, own) for part, own in self._locate(rows)):
            yield from results

    def points(self, task: Callable[[RawTable], Array], rows: Array, size: int) -> Points:
        arrays = import_module("dask.array")
        example = task(self.take(rows[:1]))
        stacked = delayed(partial(_stack_blocks, task, size))
        parts = [
            arrays.from_delayed(stacked(part, own), (len(own), *example.shape[1:]), example.dtype)
            for part, own in self._locate(rows)
        ]
        return _DaskPoints(arrays.concatenate(parts).persist(), size, self.make_backend)

    def _locate(self, rows: Array) -> Iterator[tuple[Any, Array]]:
        """Yield the partitions that hold any of the rows, and their positions there."""
        by_partition = np.split(rows, np.searchsorted(rows, self.starts[1:-1]))
        for part, start, own in zip(self.partitions, self.starts[:-1], by_partition, strict=True):
            if len(own):
                yield part, own - start


@dataclass(frozen=True)
class _DaskPoints:
    array: Any
    block_rows: int
    make_backend: Callable[[], Backend]

    def map_blocks(self, task: Callable[[Array], T]) -> Iterator[T]:
        each_slice = delayed(partial(_each_slice, task, self.block_rows))
        for results in run_tasks(map(each_slice, delayed_blocks(self.array))):
            yield from results

    def map_groups(
        self, task: GroupTask[T], groups: Sequence[Array], own: Sequence[Any], at_once: int
    ) -> Iterator[T]:
        """Dask deals the points out from worker to worker, and redoes what a lost one held."""
        dealt = self.array.shuffle([group.tolist() for group in groups], axis=0)
        parts = delayed_blocks(dealt.rechunk((tuple(map(len, groups)), -1)))
        return run_tasks(
            delayed(partial(_run, self.make_backend, task, argument))(part)
            for part, argument in zip(parts, own, strict=True)
        )

    def gather(self) -> Array:
        return stack_rows(run_tasks(delayed_blocks(self.array)), len(self.array))


def _take(partition: Any, rows: Array) -> Any:
    return getattr(partition, "iloc", partition)[rows]


def _each_block(task: Callable[[RawTable], T], size: int, partition: Any, rows: Array) -> list[T]:
    table = read_table(partition)
    return [task(table.rows(rows[part])) for part in blocks(len(rows), size)]


def _stack_blocks(task: Callable[[RawTable], Array], size: int, partition: Any, rows: Array) -> Any:
    return np.concatenate(_each_block(task, size, partition, rows))


def _each_slice(task: Callable[[Array], T], size: int, points: Array) -> list[T]:
    return [task(points[part]) for part in blocks(len(points), size)]


def _run(make_backend: Callable[[], Backend], task: GroupTask[T], own: Any, points: Array) -> T:
    with make_backend() as backend:
        return task([points], [own], backend)[0]
