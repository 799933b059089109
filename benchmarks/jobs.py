"""Whole jobs on raw tables, beside the rivals' figures for the same splits.

Each table is DIR/jobs/JOB/NAME.parquet, with the target last, and classes as text. The rivals'
figures are in DIR/jobs/rivals.json, by job, rival and table.
"""

import json
import time
import warnings

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold, train_test_split
from threadpoolctl import threadpool_limits

from benchmarks.auto import warm_up
from benchmarks.report import row, table
from numkern import AutoKernelClassifier, AutoKernelRegressor

LEVELS = np.arange(1, 20) / 20
LOSSES = ("error", "log_loss", "pinball", "regret", "cpu_seconds")
_WITH_QUANTILES = ("spread", "groups", "hidden", "later")
_LEAST_REGRET = 0.05  # is added to both sides of a ratio, or a solved pool would decide the mean


def arena(data):
    """TabArena's tables."""
    _run("arena", data)


def arena_time(data):
    """The CPU seconds of the first fold beside CatBoost's at its defaults, both on one thread."""
    warm_up()
    table("table", "numkern", "CatBoost", "ratio")
    seconds = []
    for path in files("arena", data):
        X, y, classes = read(path)
        train, test = splits("arena", X, y, classes)[0]
        ours = (AutoKernelClassifier if classes else AutoKernelRegressor)(random_state=0, n_jobs=1)
        rivals = (ours, X), _catboost(X, y, classes)
        own, theirs = (_cpu_seconds(model, shown, y, train, test) for model, shown in rivals)
        row(path.stem, f"{own:.1f}", f"{theirs:.1f}", f"{own / theirs:.2f}")
        seconds.append((own, theirs))
    own, theirs = np.transpose(seconds)
    row("sum", f"{own.sum():.0f}", f"{theirs.sum():.0f}", f"{own.sum() / theirs.sum():.2f}")
    row("geometric mean", "", "", f"{np.exp(np.log(own / theirs).mean()):.2f}")


def text(data):
    """Free text, dirty categories and SMILES."""
    _run("text", data)


def wide(data):
    """Spectra and omics."""
    _run("wide", data)


def spread(data):
    """Skewed or unevenly noisy targets."""
    _run("spread", data)


def groups(data):
    """New groups, which are named in `groups` and in the first column."""
    _run("groups", data)


def hidden(data):
    """The same tables, with the groups neither named nor in a column."""
    _run("hidden", data)


def later(data):
    """The last fifth of the dates."""
    _run("later", data)


def files(job, data):
    return sorted((data / "jobs" / ("groups" if job == "hidden" else job)).glob("*.parquet"))


def read(path):
    """Return X, y and whether y holds classes."""
    X = pd.read_parquet(path)
    y = X.pop(X.columns[-1])
    classes = not pd.api.types.is_numeric_dtype(y)
    return X, pd.factorize(y, sort=True)[0] if classes else y.to_numpy(float), classes


def splits(job, X, y, classes):
    rows = np.arange(len(y))
    if job in ("arena", "wide"):
        kind = StratifiedKFold if classes else KFold
        folds = kind(5 if job == "wide" else 3, shuffle=True, random_state=0)
        return list(folds.split(rows, y))[: 1 if len(y) > 2600 else None]
    if job in ("groups", "hidden"):
        return list(GroupKFold(3, shuffle=True, random_state=0).split(rows, groups=X.iloc[:, 0]))
    if job == "later":
        by_date = np.argsort(X.iloc[:, 0].to_numpy(str), kind="stable")
        early, late = np.split(by_date, [int(0.8 * len(y))])
        return [(early[np.sort(np.random.default_rng(0).permutation(len(early))[:2000])], late)]
    train = min(1500, int(0.7 * len(y)))
    test = min(2500, len(y) - train)
    return [train_test_split(rows, train_size=train, test_size=test, random_state=0)]


def report(job, ours, data):
    """Print our figures for each table, and then their ratios to the rivals'."""
    ours = pd.DataFrame(ours).T
    table("table", *ours)
    shares = ours.mean().mask(ours.columns.isin(LOSSES))
    for name, figures in [*ours.iterrows(), ("mean", shares)]:
        row(name, *("" if np.isnan(value) else f"{value:.4g}" for value in figures))

    stored = json.loads((data / "jobs" / "rivals.json").read_text("utf-8"))[job]
    table("figure", "rival", "geometric mean of ours / its", "worst table")
    for loss in ours.columns.intersection(LOSSES):
        floor = _LEAST_REGRET if loss == "regret" else 0
        mine = ours[loss].dropna()
        theirs = {who: pd.DataFrame(runs).T.get(loss) for who, runs in stored.items()}
        theirs = pd.DataFrame(theirs, index=mine.index, dtype=float).dropna(axis=1)
        theirs["best"] = theirs.filter(regex="^(?!8dd7015|.*published)").min(axis=1)
        for who, ratios in (theirs + floor).rdiv(mine + floor, axis=0).items():
            row(loss, who, f"{np.exp(np.log(ratios).mean()):.3f}", f"{ratios.max():.3f}")


def _run(job, data):
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        report(job, {path.stem: _measure(job, path) for path in files(job, data)}, data)


def _measure(job, path):
    X, y, classes = read(path)
    shown = X.iloc[:, 1:] if job == "hidden" else X
    runs = []
    for train, test in splits(job, X, y, classes):
        start = time.process_time()
        model = (AutoKernelClassifier if classes else AutoKernelRegressor)(random_state=0)
        model.fit(shown.iloc[train], y[train], groups=X.iloc[train, 0] if job == "groups" else None)
        if classes:
            figures = _of_classes(y[test], model.predict_proba(shown.iloc[test]))
        else:
            figures = _of_numbers(job, model, shown.iloc[test], y[test])
        runs.append(figures | {"cpu_seconds": time.process_time() - start})
    return pd.DataFrame(runs).mean()


def _cpu_seconds(model, X, y, train, test):
    start = time.process_time()
    with warnings.catch_warnings(action="ignore", category=UserWarning), threadpool_limits(1):
        model.fit(X.iloc[train], y[train]).predict(X.iloc[test])
    return time.process_time() - start


def _catboost(X, y, classes):
    """Return the model, and the table with numbers for its dates and no gaps in its text."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    X = X.copy()
    texts = []
    for name in X.select_dtypes(exclude=["number", "bool"]):
        if not X[name].astype(str).str.match(r"\d{4}-\d\d-\d\d").all():
            X[name] = X[name].astype(object).fillna("").astype(str)
            texts.append(name)
            continue
        date = pd.to_datetime(X.pop(name)).dt
        for part in ("year", "dayofyear", "dayofweek", "hour"):
            X[f"{name}_{part}"] = getattr(date, part)
    options = {"verbose": 0, "thread_count": 1, "allow_writing_files": False, "random_seed": 0}
    if classes and y.max() >= 5:
        options["one_hot_max_size"] = 16  # or a table of eight classes takes over ten minutes
    return (CatBoostClassifier if classes else CatBoostRegressor)(cat_features=texts, **options), X


def _of_classes(y, chances):
    log_loss = -np.log(chances[np.arange(len(y)), y].clip(1e-15)).mean()
    error = 1 - roc_auc_score(y, chances[:, 1]) if chances.shape[1] == 2 else log_loss
    return {"error": error, "log_loss": log_loss}


def _of_numbers(job, model, X, y):
    predicted = model.predict(X)
    figures = {"error": np.sqrt(np.mean((y - predicted) ** 2))}
    if job not in _WITH_QUANTILES:
        return figures
    quantiles = model.predict_quantiles(X, LEVELS)
    over = y[:, None] - quantiles
    covered = (quantiles[:, 0] <= y) & (y <= quantiles[:, -1])
    fifths = np.array_split(covered[np.argsort(predicted, kind="stable")], 5)
    return figures | {
        "pinball": np.maximum(LEVELS * over, (LEVELS - 1) * over).mean(),
        "coverage": covered.mean(),
        "worst_fifth": min(fifth.mean() for fifth in fifths),
    }
