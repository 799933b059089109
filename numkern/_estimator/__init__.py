"""What estimators share: input, an all-or-nothing fit, the memory plan, lazy output and saving."""

from ._base import Estimator
from ._folds import NO_FOLD, assign_folds
from ._kernel_estimator import KernelEstimator, SupportEstimator, check_finite
from ._lazy import blockwise, lazy_output
from ._learner import STREAM_FIELDS, FunctionLearner
from ._plan import NO_PAIRS, PairBytes, Plan
from ._training import TrainingRows

__all__ = [
    "NO_FOLD",
    "NO_PAIRS",
    "STREAM_FIELDS",
    "Estimator",
    "FunctionLearner",
    "KernelEstimator",
    "PairBytes",
    "Plan",
    "SupportEstimator",
    "TrainingRows",
    "assign_folds",
    "blockwise",
    "check_finite",
    "lazy_output",
]
