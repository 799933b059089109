import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from numkern import MultipleKernelRegressor, RadiusMarginClassifier
from numkern._mkl import RadiusObjective
from numkern._mkl._one_vs_one import pair_losses
from numkern._mkl._svms import BatchedSVMs, Mix, SeparateSVMs, make_svms
from numkern._mkl._weights import _sample_of
from numkern._operators import GramStack
from numkern._optim import Hinge, SquaredHinge
from numkern.backends import get_backend
from numkern.kernels import RBF, Polynomial, kernel_bank
from tests.helpers import fixed_kernels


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


@pytest.mark.parametrize("loss", [Hinge, SquaredHinge])
@pytest.mark.parametrize("C", [0.05, 3.0, 1e12])
def test_a_batch_of_small_svms_is_those_svms(backend, digits, rng, loss, C):
    X, y = digits[0][:90], digits[1][:90]
    matrices = np.dstack([k(X).round(4) for k in (RBF(1e-3), Polynomial(1, normalize=True))])
    stack = GramStack.precomputed(matrices, "ab", np.arange(90), backend, 10**9, repair=True)
    losses = pair_losses(loss, y, C * rng.uniform(0.5, 2, 90))
    assert isinstance(make_svms(stack, losses, 10**9)[0], BatchedSVMs)
    assert isinstance(make_svms(stack, losses, 10**5)[0], SeparateSVMs)
    assert stack.jitter[1] > 0

    mix, results = Mix(np.array([1.0, 2.0]), 3.0, 0.7), []
    batched, gram = make_svms(stack, losses, 10**9)
    gram.reweight(mix.weights)
    for solver in (batched, SeparateSVMs(stack, losses, 10**9)):
        svms, q, slopes = solver.solve(mix, None, 1e-10)
        assert max(svm.gap for svm in svms) < 1e-9
        results.append([[svm.primal for svm in svms], q, solver.hessian(mix, svms, slopes)])
    for batched, separate in zip(*results, strict=True):
        assert_allclose(batched, separate, 1e-3)


@pytest.mark.parametrize(
    "model", [RadiusMarginClassifier(kernel_bank(), C=10), MultipleKernelRegressor(C=1)]
)
def test_a_start_from_a_sample_reaches_the_same_optimum_sooner(digits, model, monkeypatch):
    X, y = digits[0][:500], digits[1][:500] % 2
    y[0] = 2  # a class that the sample could miss
    plain = clone(model).fit(X, y)
    monkeypatch.setattr("numkern._mkl._weights._SAMPLED_FROM", 400)
    started = clone(model).fit(X, y)
    assert_allclose(started.objective_, plain.objective_, 1e-3)
    assert started.history_["objective"][0] < 0.9 * plain.history_["objective"][0]


def test_a_sample_keeps_the_rows_of_a_rare_class(backend, rng):
    y = rng.permutation(np.repeat([0, 1, 2], [2000, 400, 20]))
    X = rng.normal(size=(len(y), 2))
    stack = GramStack.of(fixed_kernels([RBF(0.1), RBF(1)], X, backend), "ab", X, backend, 10**9)
    sample = _sample_of(RadiusObjective(stack, pair_losses(Hinge, y, np.ones(len(y)))))
    assert len(sample.stack) < len(y) / 3
    assert np.count_nonzero(sample.losses[-1].signs < 0) == 20


def test_a_sample_of_many_svms_gives_nearly_their_hessian(digits, monkeypatch):
    X, y = digits[0][:400], digits[1][:400]
    matrices = np.dstack([RBF("median", width)(X) for width in (0.5, 2)])
    with get_backend() as backend:
        stack = GramStack.precomputed(matrices, "ab", np.arange(400), backend, 10**9)
        svms = SeparateSVMs(stack, pair_losses(Hinge, y, np.full(400, 10.0)), 10**8)
        mix = Mix(np.ones(2), 4.0, 1.0)
        solved = svms.solve(mix, None, 1e-3)
        whole = svms.hessian(mix, solved.svms, solved.slopes)
        monkeypatch.setattr("numkern._mkl._svms._HESSIAN_SVMS", 15)
        sampled = svms.hessian(mix, solved.svms, solved.slopes)
    assert 0 < np.abs(sampled / whole - 1).max() < 0.15
