"""Kernels with fixed parameters, and the operators that the solvers see them through.

A `FixedKernel` is a `Link` on top of a `Pairwise` quantity. A `KernelSet` evaluates several a tile
at a time. On that rest the Gram operators of the training rows, and the bases of the learners.
"""

from ._basis import (
    Functions,
    InputColumns,
    Landmarks,
    orthonormal_basis,
    recover_basis,
    row_blocks,
    values_at,
)
from ._blank_sample import BlankSample
from ._column_values import ColumnValues
from ._combinations import ElementwiseProduct, WeightedSum
from ._consistency import check_consistent
from ._distances import ChiSquared, Manhattan
from ._evaluation import KernelSet, evaluating_bytes, prepared_bytes
from ._features import BLOCK_ROWS, Features, Layout, map_runs
from ._fixed import FixedKernel
from ._fourier import FourierFeatures
from ._gram import CHECKED_ROWS, GramStack, check_overflow
from ._inner_products import InnerProduct
from ._links import MAX_DEGREE, Exponential, MaternLink, Power
from ._mixture import FittedKernel, Mixture, PrecomputedMixture, map_blocks, restore_kernel
from ._pairwise import OnColumns, float64_bytes
from ._reference import reference_bytes
from ._row_cache import GramOperator, RepeatedRows, RowCache
from ._sample import Sample
from ._spectrum import KmerCosine
from ._tanimoto import MinMaxRatio
from ._user import UserFunction, diagonal_of
from ._whole_matrix import WholeMatrix

__all__ = [
    "BLOCK_ROWS",
    "CHECKED_ROWS",
    "MAX_DEGREE",
    "BlankSample",
    "ChiSquared",
    "ColumnValues",
    "ElementwiseProduct",
    "Exponential",
    "Features",
    "FittedKernel",
    "FixedKernel",
    "FourierFeatures",
    "Functions",
    "GramOperator",
    "GramStack",
    "InnerProduct",
    "InputColumns",
    "KernelSet",
    "KmerCosine",
    "Landmarks",
    "Layout",
    "Manhattan",
    "MaternLink",
    "MinMaxRatio",
    "Mixture",
    "OnColumns",
    "Power",
    "PrecomputedMixture",
    "RepeatedRows",
    "RowCache",
    "Sample",
    "UserFunction",
    "WeightedSum",
    "WholeMatrix",
    "check_consistent",
    "check_overflow",
    "diagonal_of",
    "evaluating_bytes",
    "float64_bytes",
    "map_blocks",
    "map_runs",
    "orthonormal_basis",
    "prepared_bytes",
    "recover_basis",
    "reference_bytes",
    "restore_kernel",
    "row_blocks",
    "values_at",
]
