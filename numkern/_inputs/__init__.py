"""What users pass as X and y: checking it, and naming the place at fault."""

from ._columns import ColumnIndex, Columns
from ._distinct import distinct_rows, row_ranks, sorting_bytes
from ._domains import DOMAINS, Domain, KernelValues, Objects, Table
from ._labels import check_real_targets, check_targets, class_factors, encode_classes
from ._matrices import canonical, dense, on_columns, row_floats, squared_lengths, with_values
from ._reads import Reads

__all__ = [
    "DOMAINS",
    "ColumnIndex",
    "Columns",
    "Domain",
    "KernelValues",
    "Objects",
    "Reads",
    "Table",
    "canonical",
    "check_real_targets",
    "check_targets",
    "class_factors",
    "dense",
    "distinct_rows",
    "encode_classes",
    "on_columns",
    "row_floats",
    "row_ranks",
    "sorting_bytes",
    "squared_lengths",
    "with_values",
]
