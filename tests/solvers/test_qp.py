import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

from numkern import RadiusMarginClassifier
from numkern._optim._qp import QPSolution, solve_qp
from numkern.kernels import kernel_bank
from proofs_checks.oracles import solve_cone_program


@pytest.mark.parametrize("rank", [0, 2, 6])
def test_the_optimum_and_its_multipliers(rng, rank):
    R, c = rng.normal(size=(rank, 6)), rng.normal(size=6)
    A = np.vstack([rng.normal(size=(9, 6)), np.eye(6), -np.eye(6)])
    H, b = R.T @ R, rng.random(len(A))
    x, multipliers, converged = solve_qp(H, c, A, b)
    z = cp.Variable(6)
    program = cp.Problem(cp.Minimize(cp.quad_form(z, cp.psd_wrap(H)) / 2 + c @ z), [A @ z <= b])
    assert converged
    assert_allclose(x @ H @ x / 2 + c @ x, solve_cone_program(program), 1e-7)
    assert_allclose(H @ x + c + A.T @ multipliers, 0, atol=1e-9)
    assert_allclose(multipliers * (b - A @ x), 0, atol=1e-9)


def test_an_infeasible_program_is_reported():
    assert not solve_qp(np.eye(1), np.zeros(1), np.array([[1.0], [-1.0]]), -np.ones(2)).converged


@pytest.mark.parametrize("solver", ["newton", "projected_gradient"])
def test_failed_programs_leave_a_true_gap_and_a_warning(cancer, monkeypatch, solver):
    optimum = RadiusMarginClassifier(kernel_bank(), C=10, tol=1e-7).fit(*cancer).objective_

    def fail(H, c, A, b, box):
        return QPSolution(np.full(len(c), np.nan), np.full(len(b) + len(c), np.nan), False)

    monkeypatch.setattr("numkern._mkl._certificate.solve_qp", fail)
    with pytest.warns(ConvergenceWarning, match="quadratic programs were not solved"):
        model = RadiusMarginClassifier(kernel_bank(), C=10, solver=solver, max_iter=4).fit(*cancer)
    assert model.objective_ * (1 - model.duality_gap_) <= optimum <= model.objective_
