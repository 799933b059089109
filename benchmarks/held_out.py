"""What held-out folds choose: C, the views that matter, and the ball's threshold."""

import warnings

import numpy as np
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from numkern import (
    EnclosingBall,
    MultipleKernelClassifier,
    MultipleKernelRegressor,
    RadiusMarginClassifier,
    RadiusMarginRegressor,
)
from numkern.kernels import kernel_bank

from . import tables
from .report import row, table
from .tables import seconds
from .yardsticks import load

NOISE_COLUMNS = 50
NU = 0.05


def compare(task, data, models):
    """Print the models' errors on the raw tables; return their results and the tuned SVM's."""
    results = dict(tables.rivals(task, data))
    with threadpool_limits(1):
        results["tuned"] = tuned = tables.evaluate(tables.tuned, task, data)
        for name, model in models.items():
            for path in tables.files(data, task)[:3]:  # compiles
                tables.measure(clone(model), task, *next(tables.splits(path, task)))
            results[name] = tables.evaluate(model, task, data)
    table("method", "mean error", "error / tuned SVM's", "most points behind it", "time / its")
    for name, result in results.items():
        errors = tables.column(result, "error")
        behind = 100 * (errors - tables.column(tuned, "error")).max()
        time = f"{seconds(result) / seconds(tuned):.2f}" if name in models else ""
        row(name, f"{errors.mean():.1%}", f"{ratio(result, tuned):.3f}", f"{behind:.1f}", time)
    return results, tuned


def ratio(ours, theirs, key="error"):
    return tables.ratio(tables.column(ours, key), tables.column(theirs, key))


def untuned(data):
    """The classifiers on the small tables, beside what a user would fit."""
    models = {
        "radius-margin": RadiusMarginClassifier(n_jobs=1),
        "margin only": MultipleKernelClassifier(n_jobs=1),
    }
    results, tuned = compare("clf", data, models)
    ours = results["radius-margin"]
    print(f"\nLog loss / tuned SVC's: {ratio(ours, tuned, 'log_loss'):.3f}")


def regression(data):
    """The regressors on the small tables, beside what a user would fit."""
    models = {
        "radius-margin": RadiusMarginRegressor(n_jobs=1),
        "margin only": MultipleKernelRegressor(n_jobs=1),
    }
    compare("reg", data, models)


def noise(data):
    """The share of a view of 50 Gaussian columns: the largest over three draws of them."""
    table("data", "rows", "`shares_`", "`importances_`", "`view_importances_`")
    for name, rows in [("heart", None), ("magic", 500), ("spambase", 1000)]:
        X, y = load(data, name, rows)
        bank = kernel_bank({"real": slice(X.shape[1]), "noise": slice(X.shape[1], None)})
        shares = []
        for seed in range(3):
            both = np.hstack([X, np.random.default_rng(seed).normal(size=(len(y), NOISE_COLUMNS))])
            model = RadiusMarginClassifier(bank).fit(both, y)
            by_kernel = [own[len(bank) // 2 :].sum() for own in (model.shares_, model.importances_)]
            shares.append([*by_kernel, model.view_importances_["noise"]])
        largest = np.max(shares, axis=0)
        row(name, len(y), *(f"{share:.0%}" for share in largest))


def novelty_split(path):
    """Return standardised rows of the largest class to fit, more of them, and other classes'."""
    with np.load(path) as file:
        X, y = file["X"].astype(float), np.unique(file["y"], return_inverse=True)[1]
    random, usual = np.random.default_rng(1), y == np.bincount(y).argmax()
    normal, odd = random.permutation(X[usual]), random.permutation(X[~usual])
    n = min(len(normal) // 2, tables.TRAINING_ROWS)
    scaler = StandardScaler().fit(normal[:n])
    return map(scaler.transform, (normal[:n], normal[n : n + 1000], odd[:1000]))


def outliers(data):
    """Each classification table's largest class is normal, and its other rows are outliers."""
    models = {
        "`LocalOutlierFactor`": LocalOutlierFactor(novelty=True, contamination=NU),
        "`EnclosingBall()`": EnclosingBall(nu=NU),
    }
    figures = {name: [] for name in models}
    for path in tables.files(data, "clf"):
        X, normal, odd = novelty_split(path)
        truth = np.repeat([1, 0], [len(normal), len(odd)])
        for name, model in models.items():
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # of equal rows
                scores = model.fit(X).decision_function(np.vstack([normal, odd]))
            figures[name].append([roc_auc_score(truth, scores), np.mean(scores[truth == 1] < 0)])
    table("method", "mean AUC", "new normal rows flagged", "least", "most")
    for name, values in figures.items():
        aucs, flagged = np.transpose(values)
        shares = (f"{share:.1%}" for share in (flagged.mean(), flagged.min(), flagged.max()))
        row(name, f"{aucs.mean():.3f}", *shares)
