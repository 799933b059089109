"""The AutoKernel estimators on small tables, by the protocol of `tables`."""

import numpy as np
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from numkern import AutoKernelClassifier, AutoKernelRegressor

from . import tables
from .report import row, table
from .tables import seconds

MODELS = {"clf": AutoKernelClassifier(n_jobs=1), "reg": AutoKernelRegressor(n_jobs=1)}


def warm_up():
    X = np.random.default_rng(0).normal(size=(60, 3))
    for model in MODELS.values():
        clone(model).fit(X, X[:, 0] > 0).predict(X)


def _beside_the_grid_search(task, data):
    """Print each table's errors, and the times, and return our results and the rivals'."""
    warm_up()
    with threadpool_limits(1):
        ours = tables.evaluate(MODELS[task], task, data)
        rivals = tables.rivals(task, data) | {"tuned": tables.evaluate(tables.tuned, task, data)}
    table("table", "numkern", *rivals)
    for name in sorted(ours):
        row(name, *(f"{100 * results[name]['error']:.1f}" for results in [ours, *rivals.values()]))
    own, search = seconds(ours), seconds(rivals["tuned"])
    print(f"\nSeconds: {own:.1f}, which is {own / search:.2f} of the search's {search:.1f}.")
    return ours, rivals


def _ratios(ours, rivals, key):
    theirs = {name: tables.column(results, key) for name, results in rivals.items()}
    theirs["best"] = tables.best(rivals, key)
    ratios = {name: tables.ratio(tables.column(ours, key), each) for name, each in theirs.items()}
    print(f"\n{key} /", ", ".join(f"{name}: {ratio:.3f}" for name, ratio in ratios.items()))


def small_classes(data):
    """`AutoKernelClassifier` against a tuned SVC, boosting and a forest, on one thread."""
    ours, rivals = _beside_the_grid_search("clf", data)
    _ratios(ours, rivals, "error")
    _ratios(ours, rivals, "log_loss")
    behind = tables.behind(*(tables.column(each, "error") for each in (ours, rivals["tuned"])))
    print(f"\nTables more than 2 points behind the tuned SVC: {behind}.")


def small_numbers(data):
    """`AutoKernelRegressor` against a tuned SVR, boosting and a forest, on one thread."""
    ours, rivals = _beside_the_grid_search("reg", data)
    _ratios(ours, rivals, "error")
    coverage = tables.column(ours, "coverage")
    print(f"\nThe 90% intervals cover {coverage.mean():.1%}, and at least {coverage.min():.1%}.")
