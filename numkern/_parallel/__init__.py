"""Running tasks: a thread pool, and shards of rows in this process or on Dask."""

from ._dask import (
    DaskShards,
    cluster_memory,
    delayed,
    delayed_blocks,
    is_dask,
    is_dask_frame,
    map_partitions,
    map_rows,
    run_tasks,
    take_rows,
    whole_rows,
)
from ._shards import LocalShards, Selection, Shards, add_tuples, cut_groups, largest_group
from ._threads import Threads, map_in_batches

__all__ = [
    "DaskShards",
    "LocalShards",
    "Selection",
    "Shards",
    "Threads",
    "add_tuples",
    "cluster_memory",
    "cut_groups",
    "delayed",
    "delayed_blocks",
    "is_dask",
    "is_dask_frame",
    "largest_group",
    "map_in_batches",
    "map_partitions",
    "map_rows",
    "run_tasks",
    "take_rows",
    "whole_rows",
]
