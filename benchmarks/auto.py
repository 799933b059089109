"""The AutoKernel estimators on small tables, by the protocol of `tables`."""

from functools import partial

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from numkern import AutoKernelClassifier, AutoKernelRegressor

from . import tables
from .report import row, table, timed, verdict
from .tables import seconds

MODELS = {"clf": AutoKernelClassifier(n_jobs=1), "reg": AutoKernelRegressor(n_jobs=1)}


class XRFM(BaseEstimator):
    """xRFM at its defaults, on standardised data. It needs a fifth of the rows for validation."""

    def __init__(self, task):
        self.task = task

    def fit(self, X, y):
        from xrfm import xRFM

        self.columns_ = StandardScaler().fit(X)
        self.target_ = StandardScaler().fit(y[:, None])
        X = self._rows(X)
        if self.task == "reg":
            y = np.float32(self.target_.transform(y[:, None]))
        held = np.random.RandomState(0).permutation(len(X)) % 5 == 0
        self.model_ = xRFM(device="cpu", verbose=False, random_state=0)
        self.model_.fit(X[~held], y[~held], X[held], y[held])
        return self

    def predict(self, X):
        predicted = np.asarray(self.model_.predict(self._rows(X)))
        if self.task == "clf":
            return predicted
        return self.target_.inverse_transform(predicted.reshape(-1, 1))[:, 0]

    def _rows(self, X):
        return np.float32(self.columns_.transform(X))


def lightgbm(task, **parameters):
    from lightgbm import LGBMClassifier, LGBMRegressor

    return (LGBMClassifier if task == "clf" else LGBMRegressor)(verbose=-1, **parameters)


def warm_up():
    X = np.random.default_rng(0).normal(size=(60, 3))
    for model in MODELS.values():
        clone(model).fit(X, X[:, 0] > 0).predict(X)


def _beside_the_grid_search(task, data):
    """Print each table's errors, and return our results, the rivals' and the ratio of times."""
    warm_up()
    with threadpool_limits(1):
        ours = tables.evaluate(MODELS[task], task, data)
        rivals = tables.rivals(task, data) | {"tuned": tables.evaluate(tables.tuned, task, data)}
    table("table", "numkern", *rivals)
    for name in sorted(ours):
        row(name, *(f"{100 * results[name]['error']:.1f}" for results in [ours, *rivals.values()]))
    print(f"\nSeconds: {seconds(ours):.1f}, and {seconds(rivals['tuned']):.1f} for the search.")
    return ours, rivals, seconds(ours) / seconds(rivals["tuned"])


def _ratios(ours, rivals, key):
    theirs = {name: tables.column(results, key) for name, results in rivals.items()}
    theirs["best"] = tables.best(rivals, key)
    ratios = {name: tables.ratio(tables.column(ours, key), each) for name, each in theirs.items()}
    print(f"\n{key} /", ", ".join(f"{name}: {ratio:.3f}" for name, ratio in ratios.items()))
    return ratios


def small_classes(data):
    """`AutoKernelClassifier` against a tuned SVC, boosting and a forest, on one thread."""
    ours, rivals, time = _beside_the_grid_search("clf", data)
    errors = _ratios(ours, rivals, "error")
    losses = _ratios(ours, rivals, "log_loss")
    behind = tables.behind(*(tables.column(each, "error") for each in (ours, rivals["tuned"])))
    return all(
        [
            verdict("error at most 0.93 of the tuned SVC's", errors["tuned"] <= 0.93),
            verdict("error at most 1.02 of the best rival's", errors["best"] <= 1.02),
            verdict("log loss at most 0.91 of the best rival's", losses["best"] <= 0.91),
            verdict(f"at most one table 2 points behind the tuned SVC ({behind})", behind <= 1),
            verdict(f"no slower than the grid search ({time:.2f})", time <= 1),
        ]
    )


def small_numbers(data):
    """`AutoKernelRegressor` against a tuned SVR, boosting and a forest, on one thread."""
    ours, rivals, time = _beside_the_grid_search("reg", data)
    errors = _ratios(ours, rivals, "error")
    coverage = tables.column(ours, "coverage")
    mean = coverage.mean()
    least = coverage.min()
    return all(
        [
            verdict("error at most 0.89 of the best rival's", errors["best"] <= 0.89),
            verdict(f"a mean coverage of 0.89 to 0.92 ({mean:.3f})", 0.89 <= mean <= 0.92),
            verdict(f"no coverage below 0.87 ({least:.3f})", least >= 0.87),
            verdict(f"no slower than the grid search ({time:.2f})", time <= 1),
        ]
    )


def small_peers(data):
    """Both estimators against LightGBM and xRFM at their defaults."""
    for task, model in MODELS.items():
        with threadpool_limits(1):
            ours = tables.evaluate(model, task, data)
            peers = {"LightGBM": lightgbm(task, n_jobs=1), "xRFM": XRFM(task)}
            peers = {name: tables.evaluate(peer, task, data) for name, peer in peers.items()}
        table("table", "numkern", *peers)
        everyone = [ours, *peers.values()]
        for name in sorted(ours):
            row(name, *(f"{100 * results[name]['error']:.1f}" for results in everyone))
        _ratios(ours, peers, "error")


def small_threads(data):
    """One thread against two, on every fourth table."""
    warm_up()
    table("task", "one thread", "two threads", "ratio")
    met = True
    for task, model in MODELS.items():
        times = np.zeros(2)
        for path in tables.files(data, task)[::4]:
            X, _, y, _ = next(tables.splits(path, task))
            for jobs in (1, 2):
                fit = clone(model).set_params(n_jobs=jobs).fit
                times[jobs - 1] += timed(partial(fit, X, y), 1, warm=False)[1]
        row(task, f"{times[0]:.1f} s", f"{times[1]:.1f} s", f"{times[0] / times[1]:.2f}")
        met &= times[0] >= 1.5 * times[1]
    return verdict("two threads at least 1.5 times faster", met)
