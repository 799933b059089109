"""The optimisers. They see a Gram matrix as an operator, and know no estimator or kernel family."""

from ._ball import Ball, BallDual, ball_caps
from ._curvature import inverse_form
from ._lasso import Coder, Lasso, MatchingPursuit
from ._lbfgs import Objective, inner, lbfgs
from ._losses import Hinge, MarginLoss, SquaredHinge, margin_loss
from ._near_orthogonal import Penalty
from ._qp import solve_qp
from ._svm import SVMDual, SVMSolution
from ._svm_batch import SVMBatch

__all__ = [
    "Ball",
    "BallDual",
    "Coder",
    "Hinge",
    "Lasso",
    "MarginLoss",
    "MatchingPursuit",
    "Objective",
    "Penalty",
    "SVMBatch",
    "SVMDual",
    "SVMSolution",
    "SquaredHinge",
    "ball_caps",
    "inner",
    "inverse_form",
    "lbfgs",
    "margin_loss",
    "solve_qp",
]
