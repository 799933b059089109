"""Does near-orthogonality reduce overfitting? Precision at 10 in percent, with 16 functions."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from numkern import KernelMetricLearner

from ..report import row, table
from .claims import HEADINGS, PAPER_LOSS, cells, embeddings, precision
from .study import split

ROWS = {"letter": 520, "pendigits": 200, "mfeat": 200, "spambase": 200, "splice": 200, "sonar": 100}
CASES = [*((name, False) for name in ROWS), ("pendigits", True), ("spambase", True)]


def own_precision(embedding, y):
    nearest = NearestNeighbors(n_neighbors=10).fit(embedding).kneighbors(return_distance=False)
    return 100 * (y[nearest] == y[:, None]).mean()


def measure(data, name, paper_loss, seed):
    X, y, *test = split(data, name, ROWS[name], seed, 1000)
    model = KernelMetricLearner(16, **(PAPER_LOSS if paper_loss else {}))
    found = embeddings(model, X, y, seed).values()
    new = np.array([precision(embed, X, y, *test) for embed in found])
    return {"test": new, "training − test": [own_precision(e(X), y) for e in found] - new}


def run(study):
    results = {case: study.repeat(measure, *case, seeds=5) for case in CASES}
    for key in ("test", "training − test"):
        table(key, *HEADINGS)
        for (name, paper_loss), result in results.items():
            row(f"{name}, {ROWS[name]}" + ", paper's loss" * paper_loss, *cells(result[key]))
