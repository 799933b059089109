"""Does near-orthogonality help rare classes? Precision in percent, averaged over classes."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from numkern import KernelMetricLearner

from ..classifier import load
from ..report import row, table
from .claims import HEADINGS, cells, embeddings
from .study import standardise

# name: the most training rows of a class, and the count below which a class is rare.
SETS = {"shuttle": (400, 100), "abalone": (150, 50)}


def long_tailed_split(data, name, seed):
    """Halve each class of ten rows or more. Only frequent ones are cut, so that the tail stays."""
    (X, y), random = load(data, name), np.random.default_rng(seed)
    classes = [np.flatnonzero(y == c) for c in np.flatnonzero(np.bincount(y) >= 10)]
    chosen = [random.permutation(rows)[: 2 * SETS[name][0]] for rows in classes]
    train, test = (np.concatenate([rows[half::2] for rows in chosen]) for half in (0, 1))
    return standardise(X, y, train, test)


def class_precisions(embed, X, y, queries, y_query):
    """Return each class's precision at 10, or at its size if that is less, so that 100 is open."""
    nearest = NearestNeighbors(n_neighbors=10).fit(embed(X)).kneighbors(embed(queries))[1]
    hits, sizes = y[nearest] == y_query[:, None], np.bincount(y)
    return np.array([100 * hits[y_query == c, : sizes[c]].mean() for c in np.unique(y_query)])


def measure(data, name, seed):
    X, y, *test = long_tailed_split(data, name, seed)
    model = KernelMetricLearner(16, n_basis=200)
    found = embeddings(model, X, y, seed, lambda *inner: class_precisions(*inner).mean())
    scores = np.array([class_precisions(embed, X, y, *test) for embed in found.values()])
    rare = np.unique(y, return_counts=True)[1] < SETS[name][1]
    return {
        f"{rare.sum()} rare": scores[:, rare].mean(axis=1),
        f"{(~rare).sum()} frequent": scores[:, ~rare].mean(axis=1),
    }


def run(study):
    table("data", "classes", *HEADINGS)
    for name in SETS:
        for group, values in study.repeat(measure, name, seeds=5).items():
            row(name, group, *cells(values))
