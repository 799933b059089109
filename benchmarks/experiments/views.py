"""Multi-view data with and without noise views: accuracy, and each view's importance, in %."""

import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from numkern import MultipleKernelClassifier, RadiusMarginClassifier
from numkern.kernels import kernel_bank
from numkern.plotting import plot_importances

from ..report import row, table
from .study import split, spread, subplots

SETS = {"mfeat": (300, 3), "breast_tcga": (100, 10)}  # name: training rows, seeds
POWERS = {"uniform": np.inf, "MKL L1": 1, "MKL L2": 2}


def with_views(data, name, noisy, seed):
    """Return a split and its views. A noise view is a real one with its rows shuffled."""
    X, y, X_test, y_test = split(data, name, SETS[name][0], seed, 1000)
    with np.load(data / f"{name}.npz") as file:
        names, bounds = file["view_names"].tolist(), file["view_bounds"].tolist()
    assert bounds[-1][1] == X.shape[1], "a constant column was dropped, which shifts the views"
    views = {view: slice(*bound) for view, bound in zip(names, bounds, strict=True)}
    if noisy:
        random, width = np.random.default_rng(seed), X.shape[1]
        X, X_test = (
            np.hstack([Z, *(random.permutation(Z[:, columns]) for columns in views.values())])
            for Z in (X, X_test)
        )
        views |= {f"noise ({v})": slice(c.start + width, c.stop + width) for v, c in views.items()}
    return X, y, X_test, y_test, views


def measure(data, name, noisy, seed):
    X, y, X_test, y_test, views = with_views(data, name, noisy, seed)
    bank, costs = kernel_bank(views), np.array([1, 10, 100])
    grid = {"C": costs, "gamma": 4.0 ** np.arange(-3, 2) / X.shape[1]}
    models = {"SVC, searched": GridSearchCV(SVC(), grid, cv=3).fit(X, y)}
    for label, p in POWERS.items():
        grid = {"C": costs / len(bank) ** (1 - 1 / p)}  # undoes the sum of the starting weights
        search = GridSearchCV(MultipleKernelClassifier(bank, C=10, p=p), grid, cv=3)
        models[label] = search.fit(X, y).best_estimator_
    models["RKL"] = RadiusMarginClassifier(bank, C=10).fit(X, y)
    result = {label: 100 * model.score(X_test, y_test) for label, model in models.items()}
    for label in (*POWERS, "RKL"):
        shares = 100 * models[label].shares_.reshape(len(views), -1).sum(axis=1)
        result[f"{label} views"] = shares
    return result | {"names": list(views)}


def draw(study):
    figure, axes = subplots(1, 2, (8.5, 3.4))
    for ax, name in zip(axes, SETS, strict=True):
        X, y, _, _, views = with_views(study.data, name, True, 0)
        plot_importances(
            RadiusMarginClassifier(kernel_bank(views), C=10).fit(X, y), by="view", ax=ax
        )
        ax.set_title(name)
    study.save(figure, "importances")


def run(study):
    results = {
        (name, noisy): study.repeat(measure, name, noisy, seeds=seeds)
        for name, (_, seeds) in SETS.items()
        for noisy in (False, True)
    }
    labels = ("SVC, searched", *POWERS, "RKL")
    table("data", "noise views", *labels)
    for (name, noisy), result in results.items():
        row(name, "yes" if noisy else "no", *(spread(result[label]) for label in labels))
    for name in SETS:
        real = results[name, False]["names"][0]
        table(name, *real, "all noise")
        for label, noisy in (("RKL", False), ("RKL", True), ("MKL L1", True), ("MKL L2", True)):
            shares = results[name, noisy][f"{label} views"].T
            noise = spread(shares[len(real) :].sum(axis=0), 0) if noisy else ""
            cells = (spread(share, 0) for share in shares[: len(real)])
            row(label + ", with noise" * noisy, *cells, noise)
    if study.images:
        draw(study)
