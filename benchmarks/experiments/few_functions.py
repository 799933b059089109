"""Do near-orthogonal functions need fewer for the same result? Precision at 10, in percent."""

from numkern import KernelMetricLearner

from ..report import row, table
from .claims import HEADINGS, cells, embeddings, precision
from .study import split

COUNTS = {"letter": (2, 4, 8, 16, 32), "pendigits": (2, 4, 8, 16)}


def measure(data, name, count, seed):
    X, y, *test = split(data, name, 1000, seed, 1000)
    found = embeddings(KernelMetricLearner(count, n_basis=200), X, y, seed)
    return {"test": [precision(embed, X, y, *test) for embed in found.values()]}


def run(study):
    table("data", "functions", *HEADINGS)
    for name, counts in COUNTS.items():
        for count in counts:
            row(name, count, *cells(study.repeat(measure, name, count)["test"]))
