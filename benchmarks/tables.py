"""The accuracy yardstick: small real tables, fixed splits, and what a user would fit instead.

Nothing here imports numkern. A task is "clf" or "reg". Models get the columns as they are stored.
"""

import json
import time

import numpy as np
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.model_selection import GridSearchCV, KFold, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

NOT_TABLES = {"abalone", "breast_tcga", "nutrimouse", "shuttle"}
TRAINING_ROWS = 1000
#: Added to both sides of a ratio of errors, so that nearly solved tables do not decide the mean.
ERROR_FLOOR = 0.01


def files(folder, task):
    found = sorted((folder / "tables").glob(f"{task}_*.npz"))
    if task == "clf":
        found += [path for path in sorted(folder.glob("*.npz")) if path.stem not in NOT_TABLES]
    return found


def splits(path, task):
    """Yield (X, X_test, y, y_test). Small sets are split up to six times, for 1200 test rows."""
    with np.load(path) as file:
        X = file["X"].astype(float)
        y = file["y"]
    y = np.unique(y, return_inverse=True)[1] if task == "clf" else y.astype(float)
    train = min(TRAINING_ROWS, int(0.7 * len(y)))
    test = min(3000, len(y) - train)
    strata = y if task == "clf" else None
    for seed in range(min(int(np.ceil(1200 / test)), 6)):
        yield train_test_split(
            X, y, train_size=train, test_size=test, random_state=seed, stratify=strata
        )


def tuned(task, n_columns):
    """Return an RBF SVM under a three-fold grid search, on one core."""
    gammas = np.array([1 / 64, 1 / 16, 1 / 4, 1, 4]) / n_columns
    folds = KFold(3, shuffle=True, random_state=0)
    if task == "clf":
        grid = {"C": [0.1, 1, 10, 100, 1000], "gamma": gammas}
        return make_pipeline(StandardScaler(), GridSearchCV(SVC(max_iter=200_000), grid, cv=folds))
    grid = {"C": [0.1, 1, 10, 100], "gamma": gammas}
    search = make_pipeline(StandardScaler(), GridSearchCV(SVR(max_iter=200_000), grid, cv=folds))
    return TransformedTargetRegressor(search, transformer=StandardScaler())


def measure(model, task, X, X_test, y, y_test):
    """Return the error rate, or the RMSE in deviations of y, and what else the model offers."""
    start = time.perf_counter()
    model.fit(X, y)
    result = {"seconds": time.perf_counter() - start}
    predicted = model.predict(X_test)
    if task == "reg":
        result["error"] = np.sqrt(np.mean((predicted - y_test) ** 2)) / y_test.std()
        if hasattr(model, "predict_interval"):
            low, high = model.predict_interval(X_test, coverage=0.9).T
            result["coverage"] = np.mean((low <= y_test) & (y_test <= high))
        return result
    result["error"] = np.mean(predicted != y_test)
    if hasattr(model, "steps") and isinstance(model[-1], GridSearchCV):
        calibrated = CalibratedClassifierCV(model[-1].best_estimator_, cv=3, ensemble=False)
        model = make_pipeline(StandardScaler(), calibrated).fit(X, y)
    if hasattr(model, "predict_proba"):
        chances = model.predict_proba(X_test)[np.arange(len(y_test)), y_test]
        result["log_loss"] = -np.log(chances.clip(1e-6)).mean()
    return result


def evaluate(model, task, folder):
    """Return {table: mean figures over its splits}. `model` is an estimator, or `tuned`."""
    results = {}
    for path in files(folder, task):
        runs = []
        for split in splits(path, task):
            fresh = tuned(task, split[0].shape[1]) if model is tuned else clone(model)
            runs.append(measure(fresh, task, *split))
        results[path.stem] = {key: float(np.mean([run[key] for run in runs])) for key in runs[0]}
    return results


def rivals(task, folder):
    """Return the three rivals' results, from the folder if it has them. Their times may be old."""
    stored = folder / "tables" / f"baselines_{task}.json"
    if stored.exists():
        return json.loads(stored.read_text())
    boosting = HistGradientBoostingClassifier if task == "clf" else HistGradientBoostingRegressor
    forest = RandomForestClassifier if task == "clf" else RandomForestRegressor
    models = {
        "tuned": tuned,
        "boosting": boosting(random_state=0),
        "forest": forest(200, random_state=0),
    }
    return {name: evaluate(model, task, folder) for name, model in models.items()}


def column(results, key):
    """Return one figure for each table, in the order of their names."""
    return np.array([results[name][key] for name in sorted(results)])


def seconds(results):
    return column(results, "seconds").sum()


def best(others, key):
    """Return each table's least figure among several methods, chosen in hindsight."""
    return np.min([column(results, key) for results in others.values()], axis=0)


def ratio(ours, theirs):
    """Return the geometric mean of ours / theirs."""
    return float(np.exp(np.log((ours + ERROR_FLOOR) / (theirs + ERROR_FLOOR)).mean()))


def behind(ours, theirs):
    """Return on how many tables our error rate is more than two points higher."""
    return int(np.sum(ours > theirs + 0.02))
