"""ADMM against L-BFGS, from one start."""

import numpy as np
from sklearn.kernel_approximation import Nystroem

from numkern import KernelMetricLearner
from numkern._dictionary._atoms import CodeLoss
from numkern._history import History
from numkern._optim import Penalty
from numkern.regularizers import Frobenius, LogDet, VonNeumann
from numkern.solvers import gram_lasso

from .report import check, row, table
from .yardsticks import load

SEEDS = 4


def on_codes(X, regularizer, solver, seed):
    """Return the dictionary step's objective for 16 atoms, at the codes of a first dictionary."""
    features = Nystroem(n_components=50, random_state=seed).fit_transform(X)
    W = features[:16].T
    A = gram_lasso(W.T @ W, features @ W, 0.05)
    loss, penalty = (
        CodeLoss(A.T @ A / len(X), features.T @ A / len(X)),
        Penalty(regularizer, 0.01, solver),
    )
    W, _ = penalty.minimize(loss, W, lambda gradient: gradient, 1e-8, 5000, History())
    return penalty.add_to(loss)(W)[0]


def on_pairs(X, y, regularizer, solver, seed):
    """Return the metric learner's objective for 4 functions, on 3000 random pairs."""
    pairs = np.random.default_rng(0).integers(len(y), size=(3000, 2))
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    options = {"n_basis": 50, "tol": 1e-8, "max_iter": 5000, "random_state": seed}
    model = KernelMetricLearner(4, regularizer=regularizer, solver=solver, **options)
    return model.fit_pairs(X, pairs, y[pairs[:, 0]] == y[pairs[:, 1]]).objective_


def admm(data):
    """The two solvers' objectives on ionosphere with 50 landmarks, at tol=1e-8, over four seeds.

    They must agree on fixed codes. Fixed pairs have several local minima, and are only reported.
    """
    X, y = load(data, "ionosphere")
    table("fixed", "divergence", "seeds within 1e-4", "largest relative difference")
    worst = 0.0
    for name, solve, rows in [("codes", on_codes, [X]), ("pairs", on_pairs, [X, y])]:
        for regularizer in (Frobenius(), LogDet(), VonNeumann()):
            values = np.array(
                [[solve(*rows, regularizer, s, k) for k in range(SEEDS)] for s in ("lbfgs", "admm")]
            )
            differences = np.abs(values[1] / values[0] - 1)
            agreeing = f"{np.sum(differences <= 1e-4)} of {SEEDS}"
            row(name, type(regularizer).__name__, agreeing, f"{differences.max():.0e}")
            worst = max(worst, differences.max() * (name == "codes"))
    check(worst <= 1e-4, "the solvers reach different objectives on fixed codes")
