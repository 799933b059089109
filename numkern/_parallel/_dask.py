"""Dask arrays as shards. Dask itself is optional, and imported only once such an array is seen.

Shards are persisted tasks, so Dask's own scheduler places them, and rebuilds those that a lost
worker held.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any
from uuid import uuid4

import numpy as np

from .._blocks import blocks
from .._typing import Array, Matrix
from ._shards import Selection, Shards, ShardTask, add_tuples

_FAN_IN = 8  # sums are added in a tree, so that no task holds more of them
#: Makes a worker's backend, which a task enters.
BackendFactory = Callable[[], Any]


def is_dask(X: Any) -> bool:
    """Return whether X is a Dask array, without importing Dask."""
    return type(X).__module__.startswith("dask.array")


def is_dask_frame(X: Any) -> bool:
    """Return whether X is a Dask DataFrame or Series, without importing Dask."""
    return type(X).__module__.startswith(("dask.dataframe", "dask_expr"))


def run_tasks(tasks: Iterable[Any]) -> Iterator[Any]:
    """Start all of some delayed tasks, and yield their results in order, as they come."""
    for task in import_module("dask").persist(*tasks):
        yield task.compute()


def delayed_blocks(X: Any) -> list[Any]:
    """Return the blocks of a Dask array, which may be persisted, as delayed values."""
    # Once Dask 2025.1 has optimised a persisted array's graph, tasks get keys in place of blocks.
    return list(X.to_delayed(optimize_graph=False).ravel())


def whole_rows(X: Any) -> Any:
    """Return a Dask array in blocks of whole rows, of known sizes."""
    if np.isnan(X.shape).any():
        X = X.copy().compute_chunk_sizes()
    return X.rechunk(dict.fromkeys(range(1, X.ndim), -1))


def take_rows(X: Any, index: Array) -> Array:
    """Fetch a few rows."""
    order = np.argsort(index)
    return np.asarray(X[index[order]].compute()[np.argsort(order)])


def map_rows(method: Callable[[Any, Array], Array], model: Any, X: Any, sample: Array) -> Any:
    """Return ``method(model, block)`` for every block, lazily. `sample` is one row's output."""
    X = X.rechunk(dict.fromkeys(range(1, X.ndim), -1))
    return X.map_blocks(
        partial(_apply, method, sample[:0]),
        _shared(model),
        drop_axis=list(range(sample.ndim, X.ndim)),
        new_axis=list(range(X.ndim, sample.ndim)) or None,
        chunks=(X.chunks[0], *sample.shape[1:]),
        meta=sample[:0],
    )


def map_partitions(method: Callable[[Any, Any], Array], model: Any, X: Any, sample: Array) -> Any:
    """Like `map_rows`, for a DataFrame. The lengths of the result's blocks are unknown."""
    arrays = import_module("dask.array")
    apply = delayed(partial(_apply, method, sample[:0]))
    shared = _shared(model)
    shape = (np.nan, *sample.shape[1:])
    parts = (apply(partition, shared) for partition in X.to_delayed())
    return arrays.concatenate([arrays.from_delayed(part, shape, sample.dtype) for part in parts])


def cluster_memory() -> list[int]:
    """Return each worker's memory limit, 0 where it has none; nothing without a cluster."""
    with suppress(ImportError, ValueError):
        from distributed import get_client

        # The scheduler may still list a worker that has just died.
        limits = get_client().run(_memory_limit, on_error="ignore")
        return [limit or 0 for limit in limits.values()]
    return []


@dataclass(frozen=True)
class DaskShards:
    """Implements `Shards` on whichever scheduler Dask is set to use, with one group in each."""

    values: Sequence[Any]
    sizes: Sequence[int]
    make_backend: BackendFactory

    @classmethod
    def split(
        cls,
        X: Any,
        groups: Sequence[Array],
        check: Callable[[Any], Matrix],
        make_backend: BackendFactory,
    ) -> Shards:
        """Deal the rows into `groups`, from worker to worker, where `check` validates them."""
        sizes = tuple(len(group) for group in groups)
        dealt = delayed_blocks(X[np.concatenate(groups)].rechunk((sizes, -1)))
        select = delayed(partial(_select, check))
        return cls([select(block) for block in dealt], sizes, make_backend)

    def derive(self, task: ShardTask, own: Sequence[Any], *common: Any) -> Shards:
        values = import_module("dask").persist(*self._tasks(task, dict(enumerate(own)), common))
        return DaskShards(values, self.sizes, self.make_backend)

    def sums(self, task: ShardTask, own: Mapping[int, Any], *common: Any) -> tuple[Any, ...]:
        parts = self._tasks(task, own, common)
        while len(parts) > 1:
            parts = [delayed(add_tuples)(parts[s]) for s in blocks(len(parts), _FAN_IN)]
        return tuple(parts[0].compute())

    def _tasks(self, task: ShardTask, own: Mapping[int, Any], common: tuple[Any, ...]) -> list[Any]:
        shared = _shared(common)
        return [
            delayed(partial(_run, self.make_backend, task, own[k]))(self.values[k], shared)
            for k in own
        ]


def delayed(function: Callable[..., Any]) -> Any:
    """Return `dask.delayed` of a function."""
    return import_module("dask").delayed(function)


def _shared(value: Any) -> Any:
    """Return a task that holds `value`, so that it travels once to each worker."""
    return delayed(partial(_identity, value))(dask_key_name=f"numkern-{uuid4().hex}")


def _identity(value: Any) -> Any:
    return value


def _apply(method: Callable[[Any, Array], Array], empty: Array, block: Array, model: Any) -> Array:
    return method(model, block) if block.shape[0] else empty


def _select(check: Callable[[Any], Matrix], block: Any) -> Selection:
    block = check(block)
    return Selection(block, np.arange(block.shape[0]))


def _run(make_backend: BackendFactory, task: ShardTask, own: Any, shard: Any, common: Any) -> Any:
    with make_backend() as backend:
        return task(shard, backend, {0: own}, *common)


def _memory_limit(dask_worker: Any) -> int | None:
    limit: int | None = dask_worker.memory_manager.memory_limit
    return limit
