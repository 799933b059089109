"""Seconds to tune and fit each method of Table 1, on one fold's training rows."""

from functools import partial

from numkern import RadiusMarginClassifier
from numkern.kernels import kernel_bank

from ..report import row, table, timed
from .study import spread
from .table1 import GRID, PUBLISHED, folds, methods, searched_svc, validate


def tune(method, grid, X, y):
    return method(grid[validate(method, grid, X, y).argmax()]).fit(X, y)


def measure(data, name, seed):
    X, y, _, _ = folds(data, name, seed)[0]
    makers = methods(X)
    fits = {
        label: partial(tune, method, GRID[:6] if label == "RKL" else GRID, X, y)
        for label, method in makers.items()
    }
    fits["SVC, searched"] = partial(searched_svc().fit, X, y)
    result = {
        "bank, C = 10": timed(partial(RadiusMarginClassifier(kernel_bank(), C=10).fit, X, y))[1]
    }  # warms up too
    return {label: timed(fit, 1, warm=False)[1] for label, fit in fits.items()} | result


def run(study):
    results = {name: study.repeat(measure, name) for name in PUBLISHED}
    table("data", *results["heart"])
    for name, result in results.items():
        row(name, *(spread(times, 2) for times in result.values()))
