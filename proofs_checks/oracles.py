"""Slow, plain computations that share no code with numkern."""

import warnings
from contextlib import suppress
from itertools import combinations

import numpy as np

EPS = np.finfo(float).eps
#: The relative accuracy of a cone program: its 1e-8 residuals, times multipliers of up to ΣC_i.
CONE = 1e-5
# Near a cone's apex one setting may stall, by the luck of rounding. All have the same tolerances.
_ATTEMPTS = [
    {"equilibrate_enable": equilibrate, "max_step_fraction": fraction}
    for fraction in (0.99, 0.8, 0.5)
    for equilibrate in (False, True)
]


def largest_cosine(W):
    """Return the coherence of the columns of W."""
    units = [f / np.linalg.norm(f) for f in W.T if f.any()]
    return max((abs(f @ g) for f, g in combinations(units, 2)), default=0.0)


def least_eigenvalue(K):
    """Return the least eigenvalue of a matrix that must be symmetric up to rounding."""
    np.testing.assert_allclose(K, K.T, atol=1e-6 * np.abs(K).max())
    return np.linalg.eigvalsh(K)[0]


def learned_kernel(process):
    """Return 1 plus a Gaussian, a Laplace and two linear kernels. Codes count if they differ."""
    features = process.features.astype(float)
    dates = process.numbers[0, :, 0].astype(float)
    K = 1 + process.linear * features @ features.T + process.slope * np.outer(dates, dates)
    differ = process.codes[:, None] != process.codes
    for X, power, term in zip(process.numbers, (2, 1), process.stationary, strict=True):
        amplitude, of_numbers, of_codes = term
        gaps = np.dstack([np.abs(X[:, None] - X.astype(float)) * of_numbers, differ * of_codes])
        K += amplitude * np.exp(-(gaps**power).sum(axis=2))
    return K


def refitted_predictions(K, noise, Y, groups=None):
    """Return each row's prediction by a ridge fit on all the others, or on the other groups."""
    groups = np.arange(len(K)) if groups is None else groups
    predictions = []
    for row in range(len(K)):
        rest = groups != groups[row]
        system = K[np.ix_(rest, rest)] + np.diag(noise[rest])
        predictions.append(K[row, rest] @ np.linalg.solve(system, Y[rest]))
    return np.array(predictions)


def ball_bracket(K, beta):
    """Return bounds on the squared radius from below and above, given any β of the simplex."""
    distances = np.diag(K) - 2 * K @ beta + beta @ K @ beta
    return beta @ distances, distances.max()


def objective(problem, weights):
    """Return g(θ)."""
    joined = np.hstack([F * w**0.5 for F, w in zip(problem.features, weights, strict=True)])
    return _cone_program([joined], problem.y, problem.costs, problem.squared, None)


def optimum(problem):
    """Return the global minimum of g, as that of the SVM's value subject to r² ≤ 1."""
    return _cone_program(problem.features, problem.y, problem.costs, problem.squared, None)


def penalized_optimum(problem, C1, C2):
    """Return the minimum of Gai's problem (9): ½‖w‖² + C1·r² + C2·Σ weight_i·ξ_i²."""
    return _cone_program(problem.features, problem.y, problem.costs * C2 / problem.C, True, C1)


def regression_optimum(features, y, costs, epsilon):
    """Return the global minimum of g under the ε-insensitive loss."""
    return _cone_program(features, y, costs, False, None, epsilon)


def margin_regression_optimum(features, y, costs, epsilon):
    """Return that of the margin alone over the simplex: min ½(Σ‖w_j‖)² plus the loss."""
    import cvxpy as cp

    parts = [cp.Variable(F.shape[1]) for F in features]
    errors = np.hstack(features) @ cp.hstack(parts) + cp.Variable() - y
    norm = cp.square(sum(cp.norm(part) for part in parts))
    return solve_cone_program(
        cp.Problem(cp.Minimize(norm / 2 + costs @ cp.pos(cp.abs(errors) - epsilon)))
    )


def _cone_program(features, y, costs, squared, radius_price, epsilon=None):
    """Solve the primal over θ, the centre and the machines; numkern works on the dual."""
    import cvxpy as cp  # slow to import, and most claims do without it

    features = [_standardized(F) for F in features]
    theta = cp.Variable(len(features), nonneg=True)

    def function():
        """Return a function's values on the rows, and its squared norm under θ."""
        parts = [cp.Variable(F.shape[1]) for F in features]
        norm = sum(cp.quad_over_lin(part, theta[j]) for j, part in enumerate(parts))
        return np.hstack(features) @ cp.hstack(parts), norm

    r2 = 1 if radius_price is None else cp.Variable()
    total = 0 if radius_price is None else radius_price * r2
    inner, norm = function()
    diagonals = np.column_stack([(F**2).sum(axis=1) for F in features])
    enclosed = diagonals @ theta - 2 * inner + norm <= r2
    if epsilon is not None:
        values, norm = function()
        total += norm / 2 + costs @ cp.pos(cp.abs(values + cp.Variable() - y) - epsilon)
    for first, second in combinations(np.unique(y) if epsilon is None else [], 2):
        signs = 1.0 * (y == second) - (y == first)
        rows, (values, norm) = np.flatnonzero(signs), function()
        slacks = cp.pos(1 - cp.multiply(signs[rows], values[rows] + cp.Variable()))
        total += norm / 2 + costs[rows] @ (cp.square(slacks) if squared else slacks)
    return solve_cone_program(cp.Problem(cp.Minimize(total), [enclosed]))


def solve_cone_program(program):
    """Return the optimal value of a CVXPY problem, at Clarabel's full accuracy."""
    import cvxpy as cp

    for options in _ATTEMPTS:
        with suppress(cp.SolverError), warnings.catch_warnings(action="ignore"):
            program.solve(solver="CLARABEL", warm_start=False, **options)
            if program.status == "optimal":
                return program.solution.opt_val  # `value` could divide by a weight of zero
    raise RuntimeError("The oracle could not solve this case; numkern has not been judged on it.")


def _standardized(F):
    """Return features with the same distances up to a factor, which θ_j absorbs."""
    U, singular, _ = np.linalg.svd(F - F.mean(axis=0), full_matrices=False)
    singular *= len(F) ** 0.5 / np.linalg.norm(singular)
    return (U * singular)[:, singular > 1e-9]
