"""The AutoKernel estimators on large tables. A fifth of the rows, at most 10,000, is held out."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.datasets import make_classification
from sklearn.model_selection import train_test_split

import numkern

from . import tables
from .report import row, table, timed
from .scale import fashion_mnist, isolated

TASKS = {
    "magic": "clf",
    "letter": "clf",
    "tables/big_adult": "clf",
    "tables/big_skin": "clf",
    "tables/big_flights": "clf",
    "tables/big_california": "reg",
    "tables/big_protein": "reg",
}


def ours(task, **parameters):
    kind = numkern.AutoKernelClassifier if task == "clf" else numkern.AutoKernelRegressor
    return kind(random_state=0, **parameters)


def lightgbm(task, **parameters):
    from lightgbm import LGBMClassifier, LGBMRegressor

    return (LGBMClassifier if task == "clf" else LGBMRegressor)(verbose=-1, **parameters)


def split(data, name, rows=None):
    """Return X, y, X_test and y_test."""
    with np.load(data / f"{name}.npz") as file:
        X, y = file["X"].astype(float), file["y"]
    y = np.unique(y, return_inverse=True)[1] if TASKS[name] == "clf" else y.astype(float)
    X, X_test, y, y_test = train_test_split(
        X, y, test_size=min(len(y) // 5, 10_000), random_state=0
    )
    return X[:rows], y[:rows], X_test, y_test


def measure(model, task, X, y, X_test, y_test):
    """Return the error and the seconds of the fit."""
    results = tables.measure(model, task, X, X_test, y, y_test)
    return results["error"], results["seconds"]


def stopped_early(task, X, y, X_test, y_test):
    """Measure LightGBM with up to 5000 trees, stopped on a tenth of the training rows."""
    from lightgbm import early_stopping

    X, X_stop, y, y_stop = train_test_split(X, y, test_size=0.1, random_state=0)
    model = lightgbm(task, n_estimators=5000)
    stopping = {"eval_X": X_stop, "eval_y": y_stop}
    stopping["callbacks"] = [early_stopping(50, verbose=False)]
    model.fit = partial(model.fit, **stopping)
    return measure(model, task, X, y, X_test, y_test)


def warm_up():
    X = np.random.default_rng(0).normal(size=(200, 3))
    ours("reg", cell_size=50).fit(X, X[:, 0]).predict(X)


def cell(result):
    return f"{100 * result[0]:.2f} ({result[1]:.1f} s)"


def short(name):
    return name.removeprefix("tables/big_")


def large_tables(data):
    """Errors in % and fit times beside LightGBM's, on all cores."""
    warm_up()
    table("table", "rows", "numkern", "LightGBM", "stopped early", "ratio to LightGBM")
    errors = []
    for name, task in TASKS.items():
        rows = split(data, name)
        results = [measure(model, task, *rows) for model in (ours(task), lightgbm(task))]
        results.append(stopped_early(task, *rows))
        errors.append([error for error, _ in results])
        ratio = tables.ratio(*errors[-1][:2])
        row(short(name), f"{len(rows[0]):,}", *map(cell, results), f"{ratio:.2f}")
    own, default, stopped = np.transpose(errors)
    mean = tables.ratio(own, default)
    worst = max(map(tables.ratio, own, default))
    print(f"\nThe mean ratio to LightGBM is {mean:.3f}, and the worst {worst:.3f}.")
    print(f"The mean ratio to LightGBM stopped early is {tables.ratio(own, stopped):.3f}.")


def large_growth(data):
    """Fit, prediction and file on 30,000 and 300,000 rows of flights, under 1 GB."""
    table("rows", "fit", "process peak", "accuracy", "one row", "each of 100,000", "file")
    new = split(data, "tables/big_flights")[0][-100_000:]
    times = []
    for rows in (30_000, 300_000):
        model = ours("clf", memory_limit="1GB")
        model, seconds, peak, score = isolated(model, split, data, "tables/big_flights", rows)
        alone = np.mean([timed(partial(model.predict, x[None]))[1] for x in new[:50]])
        batch = timed(partial(model.predict, new), 1)[1] / len(new)
        with TemporaryDirectory() as folder:
            numkern.save(model, Path(folder, "model"))
            size = Path(folder, "model").stat().st_size
        figures = f"{1e3 * alone:.1f} ms", f"{1e6 * batch:.0f} µs", f"{size / 1e6:.0f} MB"
        row(f"{rows:,}", f"{seconds:.1f} s", f"{peak:.2f} GB", f"{score:.4f}", *figures)
        times.append(seconds)
    print(f"\nTen times the rows take {times[1] / times[0]:.1f} times as long.")


def million_rows():
    shape = {"n_informative": 12, "n_clusters_per_class": 8, "random_state": 0}
    X, y = make_classification(1_010_000, 20, **shape)
    return X[:-10_000], y[:-10_000], X[-10_000:], y[-10_000:]


def large_million(data):
    """1,000,000 made-up rows of 20 columns under 1 GB. The peak includes making them."""
    table("method", "fit", "process peak", "accuracy")
    for name, model in {
        "numkern": ours("clf", memory_limit="1GB"),
        "LightGBM": lightgbm("clf"),
    }.items():
        _, seconds, peak, score = isolated(model, million_rows)
        row(name, f"{seconds:.0f} s", f"{peak:.2f} GB", f"{score:.4f}")


def large_fashion(data):
    """Fashion-MNIST's 60,000 images of 784 pixels, and its 10,000 test images."""
    _, seconds, peak, score = isolated(ours("clf"), fashion_mnist)
    table("fit", "process peak", "accuracy")
    row(f"{seconds:.0f} s", f"{peak:.2f} GB", f"{score:.4f}")
