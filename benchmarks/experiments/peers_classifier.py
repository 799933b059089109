"""MKLpy's GRAM and EasyMKL on the paper's normalised bank: accuracy in percent, and seconds."""

from functools import partial

import numpy as np
import torch
from MKLpy.algorithms import GRAM, EasyMKL
from MKLpy.scheduler import ReduceOnWorsening
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from numkern import RadiusMarginClassifier

from ..classifier import paper_kernels
from ..report import row, table, timed
from ..yardsticks import reference_bank
from .study import split, spread

# GRAM solves two dense quadratic programs a step, which caps the rows and the steps.
ROWS = {"ionosphere": 200, "splice": 200, "heart": 180, "wdbc": 200, "sonar": 140}
PEERS = {"GRAM": lambda: GRAM(max_iter=100, scheduler=ReduceOnWorsening()), "EasyMKL": EasyMKL}


def fit_peer(make, X, y):
    """Return the peer's kernel weights, and an SVM with a searched C on their mix."""
    bank = reference_bank(X)
    weights = np.asarray(make().combine_kernels(list(torch.tensor(bank)), torch.tensor(y)).weights)
    search = GridSearchCV(SVC(kernel="precomputed"), {"C": [0.1, 1, 10, 100, 1000]}, cv=3)
    return weights, search.fit(np.tensordot(weights, bank, 1), y)


def measure(data, name, seed):
    X, y, X_test, y_test = split(data, name, ROWS[name], seed, 400)
    model, time = timed(partial(RadiusMarginClassifier(paper_kernels(True), C=10).fit, X, y), 1)
    result = {"numkern": (100 * model.score(X_test, y_test), time)}
    cross = reference_bank(np.vstack([X, X_test]))[:, len(X) :, : len(X)]
    for label, make in PEERS.items():
        (weights, svm), time = timed(partial(fit_peer, make, X, y), 1, warm=False)
        result[label] = (100 * svm.score(np.tensordot(weights, cross, 1), y_test), time)
    return result


def run(study):
    labels = ("numkern", *PEERS)
    table("data", *labels, *(f"{label}, s" for label in labels))
    for name, rows in ROWS.items():
        results = study.repeat(measure, name).values()
        row(f"{name}, {rows}", *(spread(r[:, k], k + 1) for k in (0, 1) for r in results))
