"""What estimators share: input, an all-or-nothing fit, the memory limit, lazy output and saving."""

from ._base import Estimator
from ._budget import reserve_with_threads
from ._claim import Claim, ClassData, RealData, Witness
from ._conditional import only_if
from ._kernel_estimator import KernelEstimator, SupportEstimator, check_finite
from ._lazy import blockwise, partitionwise
from ._learner import STREAM_FIELDS, FunctionLearner
from ._outlying import FarRow, far_rows_of_stack
from ._placement import Placement
from ._raw_tables import EncodedRows, RawTables, is_raw_table
from ._training import EvaluatedRows, TrainingRows
from ._workload import Workload

__all__ = [
    "STREAM_FIELDS",
    "Claim",
    "ClassData",
    "EncodedRows",
    "Estimator",
    "EvaluatedRows",
    "FarRow",
    "FunctionLearner",
    "KernelEstimator",
    "Placement",
    "RawTables",
    "RealData",
    "SupportEstimator",
    "TrainingRows",
    "Witness",
    "Workload",
    "blockwise",
    "check_finite",
    "far_rows_of_stack",
    "is_raw_table",
    "only_if",
    "partitionwise",
    "reserve_with_threads",
]
