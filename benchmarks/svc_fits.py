"""Times, in those of ``SVC(C=10)`` on the same rows."""

from functools import partial
from importlib.util import find_spec

import numpy as np
from sklearn.datasets import make_blobs
from sklearn.preprocessing import scale
from sklearn.svm import SVC

import numkern
from numkern.kernels import kernel_bank

from .report import row, table, timed
from .yardsticks import load

REPEATED_UP_TO = 3000  # rows; a larger fit is timed once


def published_training_rows(data, name, rows):
    with np.load(data / f"{name}.npz") as file:
        return scale(file["X"][:rows].astype(float)), file["y"][:rows]


def fits(data):
    """A certified fit of the bank at C = 10, and scikit-learn-intelex's SVC if it is installed."""
    jobs = [
        ("splice", *load(data, "splice", 1000)),
        ("spambase", *load(data, "spambase", 3000)),
        ("magic", *load(data, "magic", 3000)),
        ("magic", *load(data, "magic")),
        ("letter", *published_training_rows(data, "letter", 16_000)),
        ("shuttle", *published_training_rows(data, "shuttle", 43_500)),
        ("100 classes", *make_blobs(1000, 20, centers=100, cluster_std=4, random_state=0)),
    ]
    model = numkern.RadiusMarginClassifier(kernel_bank(), C=10)
    model.fit(*load(data, "letter", 500))  # loads the compiled code for several classes
    peers = {"`SVC`": SVC(C=10)}
    if find_spec("sklearnex"):  # it exists only for x86
        from sklearnex.svm import SVC as IntelSVC

        peers["intelex"] = IntelSVC(C=10)
    table("data", "rows", "numkern", *peers, *(f"cost in {peer} fits" for peer in peers))
    costs = []
    for name, X, y in jobs:
        small = len(y) <= REPEATED_UP_TO
        fitted = [model, *peers.values()]
        times = [timed(partial(m.fit, X, y), 5 if small else 1, small)[1] for m in fitted]
        costs.append(times[0] / times[1])
        shown = (f"{seconds:.2f} s" for seconds in times)
        row(name, len(y), *shown, *(f"{times[0] / theirs:.1f}" for theirs in times[1:]))
    real = costs[:-1]
    print(f"\nOn real data it costs {np.mean(real):.1f} `SVC` fits, and at most {max(real):.1f}.")


def one_row(data):
    """Predicting or transforming one row, after a fit on 2000 rows of magic."""
    X, y = load(data, "magic", 2000)
    _, peer = timed(partial(SVC(C=10).fit(X, y).predict, X[:1]), 501)
    table("estimator", "time", "in `SVC.predict`s")
    row("`SVC(C=10)`", f"{1e3 * peer:.2f} ms", "1.0")
    for name in (name for name in numkern.__all__ if name[0].isupper()):
        model = getattr(numkern, name)().fit(X, y)
        method = model.predict if hasattr(model, "predict") else model.transform
        _, seconds = timed(partial(method, X[:1]), 501)
        row(f"`{name}`", f"{1e3 * seconds:.2f} ms", f"{seconds / peer:.1f}")
