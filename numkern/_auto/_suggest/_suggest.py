"""From a fitted regressor and a table of candidates to a batch."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from ..._blocks import blocks
from ..._checks import check_integer
from ..._memory import FLOAT, reserve
from ..._typing import Array
from .._function import Function
from .._reading import block_rows
from .._regressor import AutoKernelRegressor
from ._batches import Improvement, Information, fill_batch, utility
from ._candidates import Candidates, Reader
from ._shortlist import shortlist

_SIGNS = {"max": 1.0, "min": -1.0}
_PROMISING = 384  # candidates in the shortlist, beside those that are drawn by chance
_BY_CHANCE = 96
_OPTIMISMS = (0.3, 1.0, 2.0, 4.0)  # deviations above the mean, by which candidates are promising
_MOST_SCORES = 16
_DRAWS = 512
_MARGIN = 0.1  # of the origin below the worst targets, in deviations
_JITTER = 1e-8  # of a covariance's trace
_COPIES = 5  # of a covariance or of the draws


def suggest(
    model: AutoKernelRegressor,
    candidates: Any,
    n: int = 1,
    *,
    goal: str | list[str] = "max",
    pending: Any = None,
    random_state: Any = None,
) -> Array:
    """Return the positions of the n candidates to run next, as one batch without near-copies.

    Parameters
    ----------
    model : AutoKernelRegressor
        Fitted to the experiments so far.
    candidates : table
        With the model's columns. Leave out what must not be run, or run again.
    n : int, default=1
    goal : {"max", "min", "learn"}, or a list of the first two, default="max"
        "learn" picks the rows that teach the model most. For several targets, the batch seeks their
        Pareto front.
    pending : table, optional
        Rows that are running already, and have no results yet.
    random_state : int or RandomState, optional

    Returns
    -------
    ndarray of shape (n,)
    """
    if not isinstance(model, AutoKernelRegressor):
        raise TypeError(
            f"suggest needs an AutoKernelRegressor; got {type(model).__name__}. For two classes, "
            "fit one to 0 and 1."
        )
    table = model._read_new(candidates)
    if check_integer("n", n) > len(table):
        raise ValueError(f"n is {n}, but there are only {len(table)} candidates.")
    targets = len(model._standardiser.mean)
    signs = _signs(goal, targets)
    rng = check_random_state(random_state)
    reader = Reader.for_table(table, model._encoding, model._model, model._distribution)

    with model._backend(len(table)) as backend:
        function = model._function(backend)
        score, counts = _scoring(function, signs, n, rng)
        has_pending = pending is not None and np.shape(pending)[:1] != (0,)
        running = model._read_new(pending) if has_pending else None
        most = min(counts.sum(), len(table)) + len(running or ())
        needed = _COPIES * FLOAT * targets * most * max(most, _DRAWS)
        reserve(backend.host.budget, needed, f"A batch of {n}")

        width = len(reader.spans) + (model._model.point_map.layout.width if model._model else 0)
        parts = blocks(len(table), block_rows(width + len(counts), backend))
        read = (reader.read(table.rows(p), np.arange(p.start, p.stop), backend) for p in parts)
        rows = shortlist(read, score, counts)
        rows = rows.take(rng.permutation(len(rows.positions)))  # so that ties fall by chance
        if running is not None:
            rows = Candidates.joined(reader.read(running, np.full(len(running), -1), backend), rows)

        covariances, noises = function.covariances(rows.points)
        covariances += rows.blind_covariance()
        gain = (
            Information(covariances / noises[:, None, None])
            if signs is None
            else _improvement(function, rows.values, covariances, noises, signs, rng)
        )
        return np.asarray(rows.positions[fill_batch(gain, len(running or ()), n, rows.near)])


def _signs(goal: Any, targets: int) -> Array | None:
    """Return +1 for each target that should rise and −1 for the others, or None to learn."""
    if isinstance(goal, str) and goal == "learn":
        return None
    goals = list(goal) if isinstance(goal, list | tuple) else [goal] * targets
    if len(goals) != targets or not all(isinstance(own, str) and own in _SIGNS for own in goals):
        raise ValueError(
            f'goal must be "max", "min" or "learn", or a list with "max" or "min" for each of the '
            f"{targets} target(s); got {goal!r}."
        )
    return np.array([_SIGNS[own] for own in goals])


def _scoring(
    function: Function, signs: Array | None, n: int, rng: np.random.RandomState
) -> tuple[Callable[[Candidates], Array], Array]:
    """Return scores by which a candidate may enter the shortlist, and how many do by each."""
    targets = function.training.Y.shape[1]
    count = 1 if signs is None else min(len(_OPTIMISMS) * targets, _MOST_SCORES)
    directions = _directions(count, targets, rng)
    optimisms = np.resize(_OPTIMISMS, (count, 1))
    origin = 0 if signs is None else _origin(function, signs)

    def score(rows: Candidates) -> Array:
        deviations = np.sqrt(function.variances(rows.points))[:, None]
        if signs is None:
            scores = deviations.sum(axis=2)
        else:
            hopes = (signs * rows.values - origin)[:, None] + optimisms * deviations
            scores = utility(hopes, directions)
        chances = rng.random_sample((len(scores), 1))
        return np.hstack([scores + _JITTER * chances, chances])

    return score, np.array([*[(_PROMISING + n) // count] * count, _BY_CHANCE + n])


def _improvement(
    function: Function,
    values: Array,
    covariances: Array,
    noises: Array,
    signs: Array,
    rng: np.random.RandomState,
) -> Improvement:
    """The draws have noise, since they are to beat the best that was observed."""
    errors = np.empty((len(values), _DRAWS, len(signs)))
    for t, (covariance, noise) in enumerate(zip(covariances, noises, strict=True)):
        covariance[np.diag_indices(len(values))] += noise + _JITTER * covariance.trace()
        half = np.linalg.cholesky(covariance) @ rng.standard_normal((len(values), _DRAWS // 2))
        errors[..., t] = np.hstack([half, -half])
    origin = _origin(function, signs)
    observed = signs * function.observed - origin
    directions = _directions(_DRAWS, len(signs), rng)
    return Improvement(signs * values - origin, errors, observed, directions)


def _origin(function: Function, signs: Array) -> Array:
    return np.asarray((signs * function.observed).min(axis=0) - _MARGIN)


def _directions(count: int, targets: int, rng: np.random.RandomState) -> Array:
    """Return unit vectors of positive entries, drawn uniformly."""
    directions = np.abs(rng.standard_normal((count, targets)))
    return np.asarray(directions / np.linalg.norm(directions, axis=1, keepdims=True))
