"""What held-out folds choose: C, the views that matter, and the ball's threshold."""

import warnings

import numpy as np
from scipy.stats import gmean
from sklearn.compose import TransformedTargetRegressor
from sklearn.metrics import recall_score, roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from numkern import (
    EnclosingBall,
    MultipleKernelRegressor,
    RadiusMarginClassifier,
    RadiusMarginRegressor,
)
from numkern.kernels import Laplacian, kernel_bank

from . import tables
from .report import row, table, verdict
from .yardsticks import load

NOISE_COLUMNS = 50
NU = 0.05


def compare(task, data, models):
    """Print the models' errors on the standardised tables; return their ratios and times."""
    rivals = tables.rivals(task, data)
    results = dict(rivals)
    for name, model in models.items():
        pipeline = make_pipeline(StandardScaler(), model)
        tables.measure(pipeline, task, *next(tables.splits(tables.files(data, task)[0], task)))
        results[name] = tables.evaluate(pipeline, task, data)
    tuned = tables.column(rivals["tuned"], "error")
    ratios = {}
    table("method", "mean error", "error / tuned SVM's", "tables 2 points behind it")
    for name, result in results.items():
        errors = tables.column(result, "error")
        ratios[name] = tables.ratio(errors, tuned)
        row(name, f"{errors.mean():.1%}", f"{ratios[name]:.3f}", tables.behind(errors, tuned))
    return ratios, {name: tables.column(results[name], "seconds") for name in models}


def untuned(data):
    """The classifier on the standardised small tables, beside what a user would fit."""
    models = {
        "`SVC()`": SVC(),
        "C = 10": RadiusMarginClassifier(),
        "auto": RadiusMarginClassifier(C="auto"),
        "auto, with a Laplacian": RadiusMarginClassifier([*kernel_bank(), Laplacian()], C="auto"),
    }
    ratios, seconds = compare("clf", data, models)
    costs = seconds["auto"] / seconds["C = 10"]
    measured = f"{gmean(costs):.1f}, from {min(costs):.1f} to {max(costs):.1f}"
    quick = verdict(f"auto in at most five plain fits ({measured})", gmean(costs) <= 5)
    return verdict("at most 1.06 of the tuned SVC's error", ratios["auto"] <= 1.06) and quick


def regression(data):
    """The regressors on the standardised small tables, beside what a user would fit."""
    models = {
        "`SVR()`": TransformedTargetRegressor(SVR(), transformer=StandardScaler()),
        "radius-margin": RadiusMarginRegressor(),
        "margin only": MultipleKernelRegressor(),
        "radius-margin, `kernel_bank()` alone": RadiusMarginRegressor(kernel_bank()),
    }
    ratios, _ = compare("reg", data, models)
    worse = max(ratios["radius-margin"], ratios["margin only"])
    return verdict("at most the tuned SVR's error", worse <= 1)


def noise(data):
    """The share of a view of 50 Gaussian columns: the largest over three draws of them."""
    table("data", "rows", "`importances_` at C = 10", "at C = auto", "`view_importances_`")
    met = True
    for name, rows in [("heart", None), ("magic", 500), ("spambase", 1000)]:
        X, y = load(data, name, rows)
        bank = kernel_bank({"real": slice(X.shape[1]), "noise": slice(X.shape[1], None)})
        shares = []
        for seed in range(3):
            both = np.hstack([X, np.random.default_rng(seed).normal(size=(len(y), NOISE_COLUMNS))])
            plain, model = (RadiusMarginClassifier(bank, C=C).fit(both, y) for C in (10, "auto"))
            weights = [m.importances_[len(bank) // 2 :].sum() for m in (plain, model)]
            shares.append([*weights, model.view_importances_["noise"]])
        largest = np.max(shares, axis=0)
        row(name, len(y), *(f"{share:.0%}" for share in largest))
        met &= largest[-1] < 0.1
    return verdict("under 10% of `view_importances_`", met)


def costs(data):
    """What C changes, with up to 2000 rows split in half. Recall is under balanced weights."""
    values = [0.3, 10, 1e4, "auto"]
    table("data", "figure", *(f"C = {C}" for C in values), "`SVC()`")
    for folder, name in [(data, "spambase"), (data, "magic"), (data / "tables", "clf_credit_data")]:
        X, y = load(folder, name, 2000)
        X, X_test, y, y_test = train_test_split(X, y, test_size=0.5, stratify=y, random_state=0)
        models = [RadiusMarginClassifier(C=C) for C in values] + [SVC()]
        row(name, "accuracy", *(f"{m.fit(X, y).score(X_test, y_test):.2f}" for m in models))
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            predicted = [
                m.set_params(class_weight="balanced").fit(X, y).predict(X_test) for m in models
            ]
        recalls = [recall_score(y_test, p, pos_label=np.bincount(y).argmin()) for p in predicted]
        row(name, "rare class's recall", *(f"{recall:.2f}" for recall in recalls))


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
        '`EnclosingBall("auto")`': EnclosingBall("auto", nu=NU),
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
    peer, _, ours = (np.mean(values, axis=0) for values in figures.values())
    met = ours[0] >= peer[0] and abs(ours[1] - NU) <= 0.02
    return verdict("the AUC of LocalOutlierFactor, flagging nu ± 0.02", met)
