"""NCA, and Nystroem with LDA: precision at 10 in percent, and the seconds of one fit."""

from functools import partial

import numpy as np
from scipy.spatial.distance import pdist
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.kernel_approximation import Nystroem
from sklearn.neighbors import NeighborhoodComponentsAnalysis
from sklearn.pipeline import make_pipeline

from numkern import KernelMetricLearner

from ..report import row, table, timed
from .claims import hold_out, precision
from .study import split, spread

ROWS, LANDMARKS = {"letter": 1500, "pendigits": 1500, "mfeat": 1000, "spambase": 1000}, 500
LABELS = ("numkern", "NCA", "Nystroem + LDA")


def default_gamma(X):
    """Return the gamma of the learners' default kernel, so that the peers can share it."""
    return 1 / (0.8**2 * np.median(pdist(X, "sqeuclidean")))


def tuned_lda(X, y, seed):
    """Return the unfitted pipeline whose shrinkage does best on held-out training rows."""
    inner, gamma = hold_out(X, y, seed), default_gamma(X)
    models = [
        make_pipeline(
            Nystroem(gamma=gamma, n_components=LANDMARKS, random_state=seed),
            LinearDiscriminantAnalysis(solver="eigen", shrinkage=shrinkage),
        )
        for shrinkage in (0.001, 0.03, 0.5)
    ]
    return max(models, key=lambda model: precision(model.fit(*inner[:2]).transform, *inner))


def measure(data, name, seed):
    X, y, *test = split(data, name, ROWS[name], seed)
    ours = KernelMetricLearner(open_set=False, n_basis=LANDMARKS, random_state=seed).fit(
        X, y
    )  # warms up
    nca = NeighborhoodComponentsAnalysis(min(len(ours.gram_), X.shape[1]), random_state=seed)
    result = {"Euclidean": precision(np.asarray, X, y, *test)}
    for label, model in zip(LABELS, (ours, nca, tuned_lda(X, y, seed)), strict=True):
        result[f"{label}, s"] = timed(partial(model.fit, X, y), 1, warm=False)[1]
        result[label] = precision(model.transform, X, y, *test)
    return result


def run(study):
    digits = dict.fromkeys(("Euclidean", *LABELS), 1) | {f"{label}, s": 2 for label in LABELS}
    table("data", *digits)
    for name, rows in ROWS.items():
        result = study.repeat(measure, name)
        row(f"{name}, {rows}", *(spread(result[key], d) for key, d in digits.items()))
