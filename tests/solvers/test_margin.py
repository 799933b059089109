import numpy as np
import pytest
from numpy.testing import assert_allclose

from numkern.estimators._one_vs_one import make_tasks
from numkern.kernels import RBF, Polynomial
from numkern.kernels._gram import GramStack
from numkern.solvers._radius_margin import RadiusMargin


@pytest.mark.parametrize("squared", [False, True])
def test_the_hessian_is_the_second_derivative_along_the_constraint(backend, wine, squared):
    X, y = wine
    matrices = np.dstack([k(X) for k in (RBF(0.02), RBF(0.5), Polynomial(2))])
    stack = GramStack.precomputed(matrices, "abc", np.arange(len(y)), backend, 10**9)
    objective = RadiusMargin(stack, make_tasks(y, 3), np.full(len(y), 3.0), squared)
    point = objective.evaluate(np.ones(3), None, 1e-12)
    point = objective.evaluate(point.theta / point.r2, point, 1e-12)
    hessian, step = objective.hessian(point), 1e-4 * np.cross(point.v, point.gradient)
    step /= np.linalg.norm(step) * 1e4
    ahead, behind = (objective.evaluate(point.theta + s, point, 1e-13) for s in (step, -step))
    assert_allclose(ahead.value + behind.value - 2 * point.value, step @ hessian @ step, 0.02)
