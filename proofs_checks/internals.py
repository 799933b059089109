"""The claims' way into the private parts of numkern. Arrays come and go on the host."""

from dataclasses import replace
from unittest import mock

import numpy as np

from numkern._auto._members._trend._function import Ramps
from numkern._auto._noise import widened
from numkern._auto._shapley import Game, Sampler
from numkern._auto._suggest._batches import Information, fill_batch
from numkern._auto._warps import Warp
from numkern._gp import (
    Layout,
    LearnedKernel,
    LeaveOneOut,
    Likelihood,
    LinearTerm,
    Posterior,
    StationaryTerm,
    TrainingSet,
    kernel_ridge,
)
from numkern._gp._ridge import JITTER
from numkern._gp._time import SlopeTerm
from numkern._history import History
from numkern._holdout import Observations, Residuals, Shrinkage
from numkern._mkl import RadiusObjective
from numkern._mkl._one_vs_one import coupled_logits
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
    data = _training_set(process)
    with get_backend(n_jobs=1) as backend:
        return to_host(_learned_kernel(process).gram(data.points[None], backend))[0]


def held_out_predictions(process, groups):
    """Return each point's predictions when it is left out, with its group and alone, by one fit."""
    data = replace(_training_set(process), groups=groups)
    with get_backend(n_jobs=1) as backend:
        return kernel_ridge(data, _learned_kernel(process), backend).held_out


def criterion(name, process):
    """Return the value of "likelihood" or "leave-one-out", and its gradient in the logarithms."""
    data = _training_set(process)
    with get_backend(n_jobs=1) as backend:
        judge = (
            Likelihood(data, backend) if name == "likelihood" else LeaveOneOut([data], 1, backend)
        )
        return judge(_learned_kernel(process).terms, process.ridge)


def trend_features(knots, X):
    """Return the ramps at X, of a trend whose knots are the rows given."""
    ramps = Ramps.spread_over(knots, -np.arange(X.shape[1]), knots.size)
    values = np.empty((len(X), len(ramps)))
    ramps.fill(X, values)
    return values


def joined_probabilities(margins, factor):
    """Return the classes' probabilities, before they are scaled to sum to 1."""
    return np.exp(coupled_logits(margins, factor))


def copy_estimate(y, prior, within, between):
    """Return the estimate and the deviation of one more observation, at a point that has y."""
    shrinkage, rows = _one_point(y, within, between)
    estimate = shrinkage.estimates(rows, rows.Y, np.array([[prior]]))
    return estimate.item(), shrinkage.deviations(np.array([len(y)])).item()


def copy_errors(y, prior, within, between):
    """Return the standardised held-out error on each distinct value of y, in sorted order."""
    shrinkage, rows = _one_point(y, within, between)
    index, estimates, deviations = shrinkage.held_out(rows, rows.Y, np.array([[prior]]))
    return ((rows.Y[index] - estimates) / deviations)[:, 0]


def residuals(errors, weights, units):
    """Return held-out errors that have nothing to do with their predictions."""
    return Residuals.of(errors, np.zeros(len(errors)), weights, units)


def with_doubt(quantiles, median, variance, levels):
    """Return quantiles to which a normal variance has been added."""
    return widened(np.append(quantiles, median), np.array(variance), levels)


def warp(y, offset):
    """Return the warp of a target."""
    return Warp.of(y[:, None], 0, offset, np.ones(len(y)))


def posterior(process, known):
    """Return the covariance of the later points given so many first ones, and the scales."""
    data = _training_set(process)
    with get_backend(n_jobs=1) as backend:
        given = Posterior(data.take(np.arange(known)), _learned_kernel(process), backend)
        return given.covariance(data.points[known:]), given.scales


def informative_rows(covariances, pending, count):
    """Return the rows that goal="learn" takes after the pending ones, if none are near-copies."""
    rows = np.arange(covariances.shape[1])
    return fill_batch(Information(covariances.copy()), pending, count, lambda row: rows == row)


def sampled_shapley_values(function, point, background):
    """Return the estimate for each column of a point, and the base value."""
    game = Game(lambda X: function(X)[:, None], np.arange(len(point)), 4096)
    sampler = Sampler.of(game, background, np.ones(len(background)), np.ones(len(point)))
    return sampler.shapley_values(point)[:, 0], sampler.base_value.item()


def _one_point(y, within, between):
    rows = Observations.merge(np.zeros(len(y), int), y[:, None], np.ones(len(y)))
    return Shrinkage(np.array([within]), np.array([between])), rows


def _layout(process):
    return Layout(process.numbers.shape[2], (4,) * process.codes.shape[1], (3,))


def _learned_kernel(process):
    """Move terms whose parameters are all 1, as a search does."""
    layout = _layout(process)
    ones = np.ones(layout.numbers, np.float32), np.ones(len(layout.levels))
    starts = [StationaryTerm(layout, squared, *ones) for squared in (True, False)]
    factors = np.exp(process.logarithms[1:-2]).reshape(2, -1)
    terms = [term.moved(own) for term, own in zip(starts, factors, strict=True)]
    terms += [LinearTerm(layout, 0, process.linear), SlopeTerm(layout, 0, process.slope)]
    return LearnedKernel(tuple(terms), process.ridge)


def _training_set(process):
    points = np.hstack([*process.numbers, process.codes, process.features], dtype=np.float32)
    no_hinge = np.zeros(process.Y.shape, np.int8)
    return TrainingSet(points, _layout(process), process.Y, process.weights, no_hinge)
