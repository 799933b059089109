import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.svm import SVR

from numkern._history import History
from numkern._mkl import RadiusObjective
from numkern._mkl._one_vs_one import pair_losses
from numkern._mkl._weights import learn_weights
from numkern._operators import GramStack
from numkern._optim import Hinge, SquaredHinge
from numkern.kernels import RBF, Polynomial


@pytest.mark.parametrize("loss", [Hinge, SquaredHinge])
def test_the_hessian_is_the_second_derivative_along_the_constraint(backend, wine, loss):
    X, y = wine
    matrices = np.dstack([k(X) for k in (RBF(0.02), RBF(0.5), Polynomial(2))])
    stack = GramStack.precomputed(matrices, "abc", np.arange(len(y)), backend, 10**9)
    objective = RadiusObjective(stack, pair_losses(loss, y, np.full(len(y), 3.0)))
    point = objective.evaluate(np.ones(3), None, 1e-12)
    point = objective.evaluate(point.theta / point.r2, point, 1e-12)
    hessian, step = objective.hessian(point), 1e-4 * np.cross(point.v, point.gradient)
    step /= np.linalg.norm(step) * 1e4
    ahead, behind = (objective.evaluate(point.theta + s, point, 1e-13) for s in (step, -step))
    assert_allclose(ahead.value + behind.value - 2 * point.value, step @ hessian @ step, 0.02)


def test_regression_is_only_another_loss(backend, wine):
    X, y, n = wine[0][:, 1:], wine[0][:, 0], 178
    signs = np.repeat([1.0, -1.0], n)
    insensitive = Hinge(
        np.tile(np.arange(n), 2), signs, np.tile(y, 2) - 0.1 * signs, np.ones(2 * n)
    )

    matrices = np.dstack([k(X) for k in (RBF(0.02), RBF(0.5), Polynomial(2))])
    stack = GramStack.precomputed(matrices, "abc", np.arange(n), backend, 10**9)
    objective = RadiusObjective(stack, [insensitive])
    search = learn_weights(objective, "newton", None, 1e-7, 100, History())
    K = matrices @ objective.weights(search.best.theta / search.best.r2)
    (svm,), peer = search.best.svms, SVR(kernel="precomputed", tol=1e-9).fit(K, y)
    assert_allclose(K @ svm.u.reshape(2, n).sum(axis=0) + svm.intercept, peer.predict(K), atol=2e-3)
