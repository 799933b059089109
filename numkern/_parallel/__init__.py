"""Running tasks: a thread pool, and shards of rows in this process or on Dask."""

from ._dask import DaskShards, cluster_memory, is_dask, map_rows, take_rows, whole_rows
from ._shards import LocalShards, Selection, Shards, add_tuples, cut_groups, largest_group
from ._threads import Threads

__all__ = [
    "DaskShards",
    "LocalShards",
    "Selection",
    "Shards",
    "Threads",
    "add_tuples",
    "cluster_memory",
    "cut_groups",
    "is_dask",
    "largest_group",
    "map_rows",
    "take_rows",
    "whole_rows",
]
