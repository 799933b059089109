"""The claims' way into the private parts of numkern. Arrays come and go on the host."""

from dataclasses import replace
from unittest import mock

import numpy as np

from numkern._auto._cells._leave_one_out import LeaveOneOut
from numkern._auto._cells._trend import Trend
from numkern._auto._evidence import Likelihood
from numkern._auto._kernel import Decay, LearnedKernel
from numkern._auto._ridge import JITTER, kernel_ridge
from numkern._auto._training import Rows, TrainingSet
from numkern._history import History
from numkern._mkl import RadiusObjective
from numkern._mkl._weights import learn_weights
from numkern._operators import GramStack
from numkern._optim import Penalty, margin_loss
from numkern._optim._admm import Splitting
from numkern.backends import get_backend, to_host
from numkern.solvers import gram_lasso

_BUDGET = 2**24


def splitting(**variables):
    """Return ADMM's variables: copy, A, g, P, Q, rho and eta."""
    return Splitting(**variables)


def coupling(state, W):
    """Return the Lagrangian without the loss and the regulariser, and its gradient in W."""
    with get_backend(n_jobs=1) as backend:
        value, gradient = moved(state, backend.put).coupling(backend.put(W))
        return value, to_host(gradient)


def copy_step(state, W):
    """Return the Ŵ that ADMM chooses."""
    with get_backend(n_jobs=1) as backend:
        state = moved(state, backend.put)
        state.update_copy(backend.put(W))
        return to_host(state.copy)


def moved(state, move):
    """Return ADMM's variables on the device to which `move` takes an array."""
    return replace(state, **{name: move(getattr(state, name)) for name in ("copy", *"AgPQ")})


def a_step(regularizer, strength, rho, P, Q, H):
    """Return the A that ADMM chooses."""
    state = Splitting(copy=None, A=None, g=None, P=P, Q=Q, rho=rho, eta=None)
    state.update_a(H, regularizer, strength)
    return state.A


def penalty_gradient(regularizer, W):
    """Return the gradient of D(WᵀW) in W, as the learners compute it."""
    return Penalty(regularizer, 1.0).add_to(lambda W: (0.0, 0.0))(W)[1]


def pair_distances(embedding, pairs):
    """Return squared distances from the compiled kernel."""
    with get_backend(n_jobs=1) as backend:
        held = backend.pairs(backend.put(np.array(pairs)), len(embedding))
        embedding = backend.put(np.ascontiguousarray(embedding))
        return to_host(backend.pair_distances(embedding, held.positions))


def pair_loss(distance, sign):
    """Return the paper's loss for one pair and its slope, from the compiled kernel."""
    with get_backend(n_jobs=1) as backend:
        pair = backend.put(np.array([distance], float)), backend.put(np.array([sign], np.int8))
        return backend.logistic(*pair, np.arange(2), 1.0, np.zeros(1), backend.xp.empty(1))[:2, 0]


def lasso(gram, correlations, alpha):
    """Return the codes of the public `gram_lasso`, wherever it ran."""
    return to_host(gram_lasso(gram, correlations, alpha, n_jobs=1))


def rough_model(problem, weights, tol):
    """Stop the inner solves at `tol`; return the reported objective, coefficients and intercept."""
    with get_backend(n_jobs=1) as backend:
        objective = _objective(problem, backend)
        point = objective.evaluate(weights / objective.scales, None, tol)
    (svm,) = point.svms
    return point.upper, svm.u / point.r2, svm.intercept


def warm_radius(problem, earlier, weights, tol):
    """Solve at `weights` from the solution at `earlier`; return r² from both sides, and β."""
    with get_backend(n_jobs=1) as backend:
        objective = _objective(problem, backend)
        start = objective.evaluate(earlier / objective.scales, None, tol)
        radius = objective.evaluate(weights / objective.scales, start, tol).radius
    return radius.lower, radius.upper, radius.ball.beta


def probe_scales(model, X, y, probe):
    """Fit `model`, but hand the scales' objective and start to `probe`, in place of L-BFGS."""

    def stay(objective, start, precondition):
        probe(objective, start)
        yield start, 0.0

    with mock.patch("numkern._mkl._feature_scales.lbfgs", side_effect=stay) as descent:
        model.fit(X, y)
    assert descent.called


def projected_gradient(problem, norm, tol):
    """Return the paper's solver's last iterate as it holds it, and as weights of the kernels."""
    with get_backend(n_jobs=1) as backend:
        objective = _objective(problem, backend)
        search = learn_weights(objective, "projected_gradient", norm, tol, 5000, History())
        return search.best.theta, objective.weights(search.best.theta)


def disturb_witness(model, change):
    """Apply `change` to each array of the dual variables that a model keeps for `verify`."""
    witness = model._witness
    arrays = {name: change(getattr(witness, name)) for name in ("duals", "beta", "center")}
    model._witness = replace(witness, **arrays)


def _objective(problem, backend):
    rows, names = np.arange(len(problem.y)), ["kernel"] * len(problem.features)
    stack = GramStack.precomputed(problem.grams, names, rows, backend, _BUDGET)
    loss = margin_loss(problem.loss).classifying(rows, 1.0 * problem.y, problem.costs)
    return RadiusObjective(stack, [loss])


def relative_jitter(points):
    """Return what a factorisation on that many points adds to the diagonal, as a share of it."""
    return JITTER * np.sqrt(points)


def learned_gram(process):
    """Return the learned kernel's matrix, from the compiled loops."""
    with get_backend(n_jobs=1) as backend:
        return to_host(_learned_kernel(process).gram(process.points[None], backend))[0]


def held_out_predictions(process):
    """Return the prediction for each row when it is left out, from a single fit."""
    with get_backend(n_jobs=1) as backend:
        return kernel_ridge(_training_set(process), _learned_kernel(process), backend).held_out


def criterion(name, process):
    """Return the value of "likelihood" or "leave-one-out", and its gradient in the logarithms."""
    data = _training_set(process)
    with get_backend(n_jobs=1) as backend:
        judge = (
            Likelihood(data, backend) if name == "likelihood" else LeaveOneOut([data], 1, backend)
        )
        value, by_shared, by_scale = judge(_learned_kernel(process))
    return value, np.append(by_shared, by_scale)


def trend_features(knots, X):
    """Return the ramps at X, of a trend whose knots are the rows given."""
    knots, X = (np.stack([A, A], axis=1) for A in (knots, X))
    return Trend.of_ramps(knots, -np.arange(X.shape[2]), knots.size).design(X)[:, 1:]


def _learned_kernel(process):
    amplitudes, ridge, scales = process.parameters()
    terms = (Decay(view, np.float32(scales[view]), amplitudes[view]) for view in (0, 1))
    return LearnedKernel(tuple(terms), ridge)


def _training_set(process):
    leaving = process.weights / np.bincount(process.point, process.weights)[process.point]
    rows = Rows(process.point, process.Y, process.weights, leaving)
    return replace(TrainingSet.of(rows, classes=False), points=process.points)
