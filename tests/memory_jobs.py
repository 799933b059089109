"""Random jobs for the memory limit, and the measure that they are held to."""

import re
import tracemalloc
from string import ascii_lowercase
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import is_regressor
from sklearn.metrics.pairwise import rbf_kernel

from numkern import (
    AutoKernelClassifier,
    AutoKernelRegressor,
    EnclosingBall,
    KernelDictionaryLearner,
    KernelMetricLearner,
    MultipleKernelClassifier,
    MultipleKernelRegressor,
    RadiusMarginClassifier,
    RadiusMarginRegressor,
)
from numkern.kernels import (
    RBF,
    AnisotropicRBF,
    Chi2,
    Laplacian,
    Linear,
    Matern,
    Polynomial,
    Spectrum,
    Tanimoto,
)

#: The fixed working space that docs/scale.md allows beside the limit.
ALLOWANCE = 12e6
ESTIMATORS = [
    RadiusMarginClassifier,
    MultipleKernelClassifier,
    RadiusMarginRegressor,
    MultipleKernelRegressor,
    EnclosingBall,
    KernelMetricLearner,
    KernelDictionaryLearner,
    AutoKernelClassifier,
    AutoKernelRegressor,
]
_ROW_METHODS = ["predict", "predict_proba", "predict_interval", "transform", "reconstruction_error"]
_NEW_ROWS = 20
_LEAST_LIMIT = 8e6  # under a smaller one, tiles of a few rows take long to trace
_STEPS = 3  # of a solver; its memory is at its largest by then


def traced(function, *arguments):
    """Return a call's result, and the most memory that it held."""
    tracemalloc.start()
    try:
        return function(*arguments), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def untraced(function, *arguments):
    """Like `traced`, for a call whose memory does not count."""
    return function(*arguments), 0


def held_to_limit(model, method, *arguments, measure=traced):
    """Call a method within the model's limit, or else within the one that its refusal names.

    Return the limit that was accepted.
    """

    def attempt():
        try:
            return getattr(model, method)(*arguments)
        except ValueError as error:
            if "memory_limit of at least" not in str(error):
                raise
            return error.with_traceback(None)

    result, peak = measure(attempt)
    if isinstance(result, ValueError):
        assert peak <= model.memory_limit + ALLOWANCE, f"{method} allocates before it refuses"
        named = re.search(r"at least (\S+) MB", str(result))[1]
        model.set_params(memory_limit=float(named) * 1e6)
        result, peak = measure(getattr(model, method), *arguments)
    # Some results are made from another array of their size, as labels are from scores.
    peak -= 2 * getattr(result, "nbytes", 0)
    assert peak <= model.memory_limit + ALLOWANCE, f"{method} exceeds the limit"
    return model.memory_limit


def sparse_rows(rows, columns, entries, rng):
    """Return CSR rows that each have about that many positive `entries`."""
    places = np.repeat(np.arange(rows), entries), rng.integers(columns, size=rows * entries)
    return sparse.csr_array((rng.random(rows * entries), places), (rows, columns))


class Job(NamedTuple):
    """An unfitted model with a limit, its data, and the limit for the calls after its fit."""

    model: Any
    X: Any
    y: np.ndarray
    later_limit: float


def draw_job(seed, size=1.0):
    """Return a job for each estimator in turn. The rows and their entries grow with `size`."""
    rng = np.random.default_rng(seed)
    estimator = ESTIMATORS[seed % len(ESTIMATORS)]
    if estimator in (AutoKernelClassifier, AutoKernelRegressor):
        X = _table(rng, 300 * size, 8000 * size, widest=400)
        model = estimator(cell_size=_pick(rng, "auto", 60, 250), random_state=0)
    elif estimator in (KernelMetricLearner, KernelDictionaryLearner):
        X = _rows(rng, 4000 * size, 1e6 * size)
        model = _learner(rng, estimator, X)
    else:
        X = _rows(rng, 1000 * size, 1e6 * size)
        model = _machine(rng, estimator, X)
    n = X.shape[0]
    signal = rng.normal(size=n) if X.ndim != 2 else X @ rng.normal(size=X.shape[1])
    classes = min(_pick(rng, 2, 2, 3, 12), n // 4)
    y = signal if is_regressor(model) else signal.argsort().argsort() * classes // n
    model.set_params(memory_limit=_between(rng, _LEAST_LIMIT, 4e7 * size), n_jobs=_pick(rng, 1, 2))
    return Job(model, X, y, _between(rng, _LEAST_LIMIT, 2e7))


def run_job(job, measure):
    """Hold the fit and each call after it to their limits."""
    held_to_limit(job.model, "fit", job.X, job.y, measure=measure)
    for call in _calls_after_fit(job):
        held_to_limit(job.model.set_params(memory_limit=job.later_limit), *call, measure=measure)


def _calls_after_fit(job):
    """Yield each other method of a fitted model with its arguments."""
    model, X, y, _ = job
    for method in _ROW_METHODS:
        if hasattr(model, method) and not (method == "reconstruction_error" and X.ndim == 3):
            yield method, X[:1]
            yield method, X[:_NEW_ROWS]
    if hasattr(model, "inverse_transform"):
        yield "inverse_transform", np.eye(2, len(model.gram_))
    if hasattr(model, "partial_fit"):
        yield "partial_fit", X, y


def _pick(rng, *options):
    return options[rng.integers(len(options))]


def _between(rng, low, high):
    return int(np.exp(rng.uniform(np.log(low), np.log(high))))


def _rows(rng, most_rows, most_entries):
    """Return a table, or now and then strings, or a stack of one precomputed kernel."""
    kind = rng.random()
    if kind > 0.2:
        return _table(rng, most_rows, most_entries)
    if kind > 0.1:
        rows = _between(rng, 40, most_rows / 2)
        alphabet = np.frombuffer(_pick(rng, b"ACGT", ascii_lowercase.encode()), "S1")
        letters = rng.choice(alphabet, (rows, _between(rng, 10, most_entries / rows / 2)))
        return np.array([row.tobytes().decode() for row in letters], object)
    points = rng.normal(size=(_between(rng, 200, 2 * most_entries**0.5), 5))
    return rbf_kernel(points)[:, :, None].astype(_pick(rng, np.float64, np.float32))


def _table(rng, most_rows, most_entries, widest=2**21):
    """Return dense or CSR rows without negative entries, which every kernel takes."""
    rows = _between(rng, 40, most_rows)
    entries = _between(rng, 3, min(most_entries / rows, widest))
    if rng.random() < 0.4:
        entries = entries // 4 + 2
        columns = _pick(rng, _between(rng, entries, widest), widest)
        return sparse_rows(rows, columns, entries, rng)
    if rng.random() < 0.5:  # a few wide rows take much memory, and little time
        rows = _between(rng, 30, 90)
        entries = int(min(4 * most_entries / rows, widest))
    X = 9 * rng.random((rows, entries))
    if rng.random() < 0.2:  # a code for a gap, which needs distances from differences
        X[::7, 0] = 1e6
    return X.astype(_pick(rng, np.float64, np.float64, np.float32, np.int32))


def _own_kernel(A, B):
    return A @ B.T


def _kernel(rng, X):
    if X.ndim != 2:
        return "precomputed" if X.ndim == 3 else Spectrum(_pick(rng, 2, 4, 8))
    width = X.shape[1]
    some = np.sort(rng.choice(width, min(width // 2 + 1, 20_000), replace=False)).tolist()
    columns = _pick(rng, None, None, None, some)
    return _pick(
        rng,
        RBF(_pick(rng, "scale", "median"), columns=columns),
        Matern(_pick(rng, 0.5, 1.5), columns=columns),
        Laplacian(columns=columns),
        Chi2(columns=columns),
        Tanimoto(columns=columns),
        Linear(columns=columns),
        Polynomial(2, 1 / width, columns=columns),
        RBF() * Laplacian(columns=columns) + Linear(),
        _own_kernel if width < 10_000 else Linear(),  # it gets dense rows, which take long
    )


def _learner(rng, estimator, X):
    model = estimator(
        _pick(rng, None, 4, 60),
        kernel=_kernel(rng, X),
        n_basis=_between(rng, 20, 600),
        max_iter=_STEPS,
        random_state=0,
    )
    if X.ndim != 2:
        return model
    if rng.random() < 0.3:
        basis = _pick(rng, "auto", "fourier") if X.shape[1] * model.n_basis < 1e7 else "auto"
        model.set_params(kernel=None, basis=basis)
    if estimator is KernelMetricLearner and X.shape[1] < 1000:
        model.set_params(open_set=_pick(rng, False, True, "auto"))
    return model


def _machine(rng, estimator, X):
    kernels = _kernel(rng, X)
    if estimator is EnclosingBall:
        if X.ndim == 2:
            kernels = _pick(rng, None, "auto", kernels, kernels)
        return estimator(kernels, nu=_pick(rng, 0.05, 0.9), tol=1e-3)
    if X.ndim == 2:
        few = [kernels, *(_kernel(rng, X) for _ in range(rng.integers(3)))]
        many = [RBF(width=w) for w in np.geomspace(0.3, 3, _between(rng, 20, 300)).tolist()]
        kernels = _pick(rng, None, few, few, few, many)
        if estimator in (RadiusMarginClassifier, RadiusMarginRegressor) and rng.random() < 0.15:
            kernels = [AnisotropicRBF()]
    return estimator(kernels, C=_pick(rng, 1, 1, 1, "auto"), max_iter=_STEPS, tol=0.02)
