"""Times, in those of ``SVC(C=10)`` on the same rows."""

from functools import partial

import numpy as np
from sklearn.datasets import make_blobs
from sklearn.svm import SVC
from sklearnex.svm import SVC as IntelSVC

import numkern
from numkern.kernels import kernel_bank

from .report import row, table, timed, verdict
from .scale import published_split
from .yardsticks import load

REPEATED_UP_TO = 3000  # rows; a larger fit is timed once


def fits(data):
    """A certified fit of the bank at C = 10, and scikit-learn-intelex's SVC."""
    jobs = [
        ("splice", *load(data, "splice", 1000)),
        ("spambase", *load(data, "spambase", 3000)),
        ("magic", *load(data, "magic", 3000)),
        ("magic", *load(data, "magic")),
        ("letter", *published_split(data, "letter", 16_000)[:2]),
        ("shuttle", *published_split(data, "shuttle", 43_500)[:2]),
        ("100 classes", *make_blobs(1000, 20, centers=100, cluster_std=4, random_state=0)),
    ]
    models = [numkern.RadiusMarginClassifier(kernel_bank(), C=10), SVC(C=10), IntelSVC(C=10)]
    models[0].fit(*load(data, "letter", 500))  # loads the compiled code for several classes
    table("data", "rows", "numkern", "`SVC`", "intelex", "cost in `SVC` fits", "in intelex's")
    costs = []
    for name, X, y in jobs:
        small = len(y) <= REPEATED_UP_TO
        times = [timed(partial(m.fit, X, y), 5 if small else 1, small)[1] for m in models]
        costs.append(times[0] / times[1])
        shown = (f"{seconds:.2f} s" for seconds in times)
        row(name, len(y), *shown, f"{costs[-1]:.1f}", f"{times[0] / times[2]:.1f}")
    *real, many = costs
    met = np.mean(real) <= 3 and max(real) <= 5
    real_met = verdict(f"a mean of 3 ({np.mean(real):.1f}) and none above 5 on real data", met)
    return verdict("15 on 100 classes", many <= 15) and real_met


def one_row(data):
    """Predicting or transforming one row, after a fit on 2000 rows of magic."""
    X, y = load(data, "magic", 2000)
    _, peer = timed(partial(SVC(C=10).fit(X, y).predict, X[:1]), 501)
    table("estimator", "time", "in `SVC.predict`s")
    row("`SVC(C=10)`", f"{1e3 * peer:.2f} ms", "1.0")
    worst = 0
    for name in (name for name in numkern.__all__ if name[0].isupper()):
        model = getattr(numkern, name)().fit(X, y)
        method = model.predict if hasattr(model, "predict") else model.transform
        _, seconds = timed(partial(method, X[:1]), 501)
        row(f"`{name}`", f"{1e3 * seconds:.2f} ms", f"{seconds / peer:.1f}")
        worst = max(worst, seconds / peer)
    return verdict("at most 3 for every estimator", worst <= 3)
