"""The solvers behind the estimators, as plain functions on arrays."""

from ._functions import (
    ADMMResult,
    BallResult,
    SVMResult,
    gram_lasso,
    solve_admm,
    solve_ball,
    solve_svm,
)

__all__ = [
    "ADMMResult",
    "BallResult",
    "SVMResult",
    "gram_lasso",
    "solve_admm",
    "solve_ball",
    "solve_svm",
]
