"""Table 1 of Gai et al.: five-fold accuracy in percent, by their protocol and on a wider grid."""

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.svm import SVC

from numkern import MultipleKernelClassifier, RadiusMarginClassifier
from numkern.kernels import Polynomial, kernel_bank

from ..classifier import load, paper_kernels
from ..report import row, table
from ..yardsticks import BANDWIDTHS, DEGREES
from .study import spread, standardise

COLUMNS = ("uniform", "MKL L1", "MKL L2", "RKL L1", "RKL L2", "RKL none")
PUBLISHED = {
    "ionosphere": (94.0, 92.9, 94.3, 95.7, 95.7, 95.7),
    "splice": (51.7, 79.5, 82.0, 86.5, 86.5, 86.3),
    "heart": (83.7, 84.1, 83.7, 84.1, 84.4, 84.8),
    "wdbc": (94.4, 97.0, 96.8, 97.4, 97.6, 97.6),
    "sonar": (76.5, 82.3, 85.2, 86.0, 86.0, 86.0),
}
GRID = (0.01, 0.1, 1, 10, 100, 1e3, 1e4, 1e5)
PAPER = 5  # the paper's grid is the start of GRID
NORMS = {"RKL L1": "l1", "RKL L2": "l2", "RKL none": None}


def folds(data, name, seed):
    X, y = load(data, name)
    parts = StratifiedKFold(5, shuffle=True, random_state=seed).split(X, y)
    return [standardise(X, y, train, test) for train, test in parts]


def methods(X):
    """Return each method as a function of C, on the paper's kernels at unit trace.

    The kernels here have trace n instead, and C is divided by n, which is the same problem.
    """
    n, kernels = len(X), paper_kernels(False)[: len(BANDWIDTHS)]
    for degree in DEGREES:
        factor = np.mean(((X**2).sum(axis=1) + 1) ** degree) ** (-1 / degree)
        kernels.append(Polynomial(degree, gamma=factor, coef0=factor))
    return {
        "uniform": lambda C: MultipleKernelClassifier(kernels, p=np.inf, C=C / n / len(kernels)),
        "MKL L1": lambda C: MultipleKernelClassifier(kernels, p=1, C=C / n),
        "MKL L2": lambda C: MultipleKernelClassifier(kernels, p=2, C=C / n),
        "RKL": lambda C: RadiusMarginClassifier(kernels, C=C),
    }


def validate(method, grid, X, y):
    """Return the three-fold accuracy at each C."""
    return np.array([cross_val_score(method(C), X, y, cv=3).mean() for C in grid])


def searched_svc():
    """Return an RBF `SVC` that searches C and the paper's ten bandwidths."""
    gammas = [1 / (2 * sigma**2) for sigma in BANDWIDTHS]
    return GridSearchCV(SVC(), {"C": GRID[1:6], "gamma": gammas}, cv=3)


def measure(data, name, fold, seed):
    X, y, *test = folds(data, name, seed)[fold]

    def accuracy(model):
        return 100 * model.fit(X, y).score(*test)

    result = {}
    for label, method in methods(X).items():
        # RKL's kernel has radius 1, so its C needs no factor n to reach a hard margin.
        scores = validate(method, GRID[:6] if label == "RKL" else GRID, X, y)
        narrow, wide = GRID[scores[:PAPER].argmax()], GRID[scores.argmax()]
        result[f"{label}, wide"], result[f"{label}, C"] = accuracy(method(wide)), narrow
        if label != "RKL":
            result[label] = result[f"{label}, wide"] if wide == narrow else accuracy(method(narrow))
            continue
        # The three norms share one optimum, so the faster solver chooses C for them all.
        model = method(narrow).set_params(solver="projected_gradient")
        result |= {key: accuracy(clone(model).set_params(norm=n)) for key, n in NORMS.items()}
    result["SVC, searched"] = accuracy(searched_svc())
    result["SVC()"], result["bank, C = 10"] = (
        accuracy(SVC()),
        accuracy(RadiusMarginClassifier(kernel_bank(), C=10)),
    )
    return result


def run(study):
    results = {}
    for name in PUBLISHED:
        each = [study.repeat(measure, name, fold) for fold in range(5)]
        results[name] = {key: np.mean([fold[key] for fold in each], axis=0) for key in each[0]}
    results["mean"] = {k: np.mean([r[k] for r in results.values()], axis=0) for k in each[0]}
    published = PUBLISHED | {"mean": np.mean(list(PUBLISHED.values()), axis=0)}

    table("data", *COLUMNS)
    for name, result in results.items():
        pairs = zip(COLUMNS, published[name], strict=True)
        row(name, *(f"{spread(result[key])} ({paper:.1f})" for key, paper in pairs))
    keys = [f"{label}, wide" for label in (*COLUMNS[:3], "RKL")]
    keys += ["SVC, searched", "SVC()", "bank, C = 10"]
    table("data", *(key.removesuffix(", wide") for key in keys))
    for name, result in results.items():
        row(name, *(spread(result[key]) for key in keys))
