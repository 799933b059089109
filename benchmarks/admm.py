"""ADMM against L-BFGS."""

from functools import partial

import numpy as np

from numkern import KernelMetricLearner

from .report import row, table, timed, verdict
from .yardsticks import load


def admm(data):
    """Both solvers from one start, on 3000 fixed pairs of ionosphere with 50 landmarks.

    An exact basis separates the pairs. The objective then falls toward zero, where it has no
    relative accuracy to compare.
    """
    X, y = load(data, "ionosphere")
    pairs = np.random.default_rng(0).integers(len(y), size=(3000, 2))
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    table("divergence", "L-BFGS", "ADMM", "relative difference")
    met = True
    for name in ("frobenius", "logdet", "von_neumann"):
        results = []
        for solver in ("lbfgs", "admm"):
            model = KernelMetricLearner(
                4,
                regularizer=name,
                n_basis=50,
                solver=solver,
                tol=1e-8,
                max_iter=5000,
                random_state=0,
            )
            fit = partial(model.fit_pairs, X, pairs, y[pairs[:, 0]] == y[pairs[:, 1]])
            results.append(timed(fit, 1))
        difference = results[1][0].objective_ / results[0][0].objective_ - 1
        row(name, *(f"{m.objective_:.7f} in {t:.1f} s" for m, t in results), f"{difference:.0e}")
        met &= abs(difference) <= 1e-4
    return verdict("the same objective within 1e-4", met)
