import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.svm import SVC

from numkern import MultipleKernelClassifier
from numkern.kernels import RBF, Laplacian, Linear, Polynomial
from proofs_checks.oracles import solve_cone_program
from tests import cone_programs

KERNELS = [RBF(0.01), RBF(0.2), Laplacian(0.05), Polynomial(2, 0.01), Linear(columns=[0, 1])]


def primal_optimum(matrices, signs, C, p, squared):
    """The block-norm form: min ½(Σ‖w_j‖^s)^(2/s) + loss, with s = 2p / (p + 1)."""
    roots = [cone_programs.root(K) for K in matrices]
    ws, b, lengths = [cp.Variable(len(R)) for R in roots], cp.Variable(), cp.Variable(len(roots))
    scores = sum(R.T @ w for R, w in zip(roots, ws, strict=True)) + b
    slacks = cp.pos(1 - cp.multiply(signs, scores))
    loss = cp.sum_squares(slacks) if squared else cp.sum(slacks)
    cost = cp.square(cp.pnorm(lengths, 2 / (1 + 1 / p))) / 2 + C * loss
    cones = [cp.norm(w) <= lengths[j] for j, w in enumerate(ws)]
    return solve_cone_program(cp.Problem(cp.Minimize(cost), cones))


@pytest.mark.filterwarnings("ignore:pnorm with p")  # these fractions are represented exactly
@pytest.mark.parametrize("p", [1, 1.125, 2, 4, np.inf])
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_the_global_optimum(cancer, p, loss):
    X, y = cancer[0][:60], cancer[1][:60]
    matrices = [kernel(X) for kernel in KERNELS]
    optimum = primal_optimum(matrices, 2 * y - 1, 1, p, loss != "hinge")
    model = MultipleKernelClassifier(KERNELS, C=1, p=p, loss=loss, tol=1e-5).fit(X, y)
    assert_allclose(model.objective_, optimum, 2e-5)
    assert model.history_["lower_bound"].max() <= optimum * (1 + 1e-7)
    assert_allclose([np.linalg.norm(model.weights_, p), model.shares_.sum()], 1)
    assert_allclose(model.kernel_(X), np.tensordot(model.weights_, matrices, 1), atol=1e-12)


def test_infinite_p_is_libsvm_on_the_plain_sum(wine):
    X, y = wine
    model, K = (
        MultipleKernelClassifier(KERNELS, C=10, p=np.inf).fit(X, y),
        sum(k(X) for k in KERNELS),
    )
    peer = SVC(kernel="precomputed", C=10, tol=1e-8).fit(K, y)
    assert_allclose(model.weights_, 1)
    assert_allclose(model.decision_function(X), peer.decision_function(K), atol=1e-3)


@pytest.mark.parametrize("size", [1e-30, 1e30])
def test_scaling_all_kernels_is_scaling_c(cancer, size):
    stack = np.dstack([kernel(cancer[0]) for kernel in KERNELS])
    model = MultipleKernelClassifier("precomputed", C=1, tol=1e-5)
    expected = model.fit(stack, cancer[1]).objective_
    model.set_params(C=1 / size).fit(size * stack, cancer[1])
    assert_allclose(size * model.objective_, expected, 2e-5)
