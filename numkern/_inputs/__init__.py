"""What users pass as X and y: checking it, and naming the place at fault."""

from ._columns import ColumnIndex, Columns
from ._distinct import distinct_rows, row_ranks
from ._domains import DOMAINS, Domain, KernelValues, Objects, Table
from ._labels import (
    GAP_TYPES,
    check_real_targets,
    check_targets,
    class_factors,
    encode_classes,
    is_missing,
    warn_of_lost_classes,
)
from ._matrices import (
    as_stack,
    canonical,
    dense,
    on_columns,
    row_floats,
    squared_lengths,
    take_columns,
    with_values,
)
from ._reads import Reads
from ._shapes import axes_fault, shape_fault

__all__ = [
    "DOMAINS",
    "GAP_TYPES",
    "ColumnIndex",
    "Columns",
    "Domain",
    "KernelValues",
    "Objects",
    "Reads",
    "Table",
    "as_stack",
    "axes_fault",
    "canonical",
    "check_real_targets",
    "check_targets",
    "class_factors",
    "dense",
    "distinct_rows",
    "encode_classes",
    "is_missing",
    "on_columns",
    "row_floats",
    "row_ranks",
    "shape_fault",
    "squared_lengths",
    "take_columns",
    "warn_of_lost_classes",
    "with_values",
]
