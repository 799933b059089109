"""The metric learner: retrieval and speed."""

from functools import partial

import numpy as np
from sklearn.neighbors import NeighborhoodComponentsAnalysis

from numkern import KernelMetricLearner

from .report import row, table, timed
from .yardsticks import precision_at_10, retrieval_split

FUNCTIONS = {"letter": 32, "pendigits": 16, "mfeat": 16}


def precision(model, X, y, queries, y_query):
    return precision_at_10(model.transform(X), y, model.transform(queries), y_query)


def retrieval(data):
    """Precision at 10 of the default metric learner, over five seeds."""
    table("data", "functions", "mean", "worst seed", "Euclidean")
    for name, count in FUNCTIONS.items():
        split = retrieval_split(data, name)
        models = [KernelMetricLearner(count, random_state=s).fit(*split[:2]) for s in range(5)]
        scores = [precision(model, *split) for model in models]
        plain = precision_at_10(*split)
        row(name, count, f"{np.mean(scores):.3f}", f"{min(scores):.3f}", f"{plain:.3f}")


def nca(data):
    """The fit on 5000 rows of letter, against scikit-learn's NCA at its defaults."""
    split = retrieval_split(data, "letter")
    model, ours = timed(partial(KernelMetricLearner(32, random_state=0).fit, *split[:2]))
    peer = NeighborhoodComponentsAnalysis(random_state=0)
    _, theirs = timed(partial(peer.fit, *split[:2]), 1, warm=False)
    table("method", "time", "precision at 10", "largest cosine")
    row("numkern", f"{ours:.2f} s", f"{precision(model, *split):.3f}", f"{model.coherence_:.3f}")
    row("NCA", f"{theirs:.1f} s", f"{precision(peer, *split):.3f}", "")
    print(f"\nIt is {theirs / ours:.0f} times as fast.")
