"""Made-up tables, and the two ways in which each is fitted."""

import numpy as np
import pytest

from numkern import AutoKernelClassifier, AutoKernelRegressor
from numkern._gp import Layout, LearnedKernel, LinearTerm, StationaryTerm, TrainingSet

#: Three numbers, a code of four levels, and two features.
LAYOUT = Layout(3, (4,), (2,))
KERNEL = LearnedKernel(
    (
        StationaryTerm(LAYOUT, True, np.float32([0.5, 0.3, 0.2]), np.array([0.6]), 0.7),
        StationaryTerm(LAYOUT, False, np.float32([0.2, 0.4, 0.1]), np.array([0.3]), 0.4),
        LinearTerm(LAYOUT, 0, 0.2),
    ),
    0.3,
)
#: Runs a test on an exact fit, and on one in cells.
both_fits = pytest.mark.parametrize("cell_size", ["auto", 100], ids=["exact", "cells"])


def classifier(cell_size="auto", **parameters):
    return AutoKernelClassifier(cell_size=cell_size, random_state=0, **parameters)


def regressor(cell_size="auto", **parameters):
    return AutoKernelRegressor(cell_size=cell_size, random_state=0, **parameters)


def surface(n, seed=0, noise=0.1, columns=4):
    """Return rows and a target that depends on the first two columns, which interact."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n, columns))
    return X, np.sin(2 * X[:, 0]) * X[:, 1] + X[:, 0] + noise * rng.normal(size=n)


def chances(n, seed=0, shift=0.0):
    """Return rows, labels, and the true chance of the label 1."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    p = 1 / (1 + np.exp(shift - 2 * X[:, 0] - X[:, 1] ** 2 + 1))
    return X, (rng.random(n) < p).astype(int), p


def training_set(n, rng, classes=False, grouped=False):
    """Return n weighted points of `LAYOUT` with two targets, perhaps in groups of about three."""
    points = rng.normal(size=(n, LAYOUT.width)).astype(np.float32)
    points[:, LAYOUT.ranked] = points[:, LAYOUT.smooth]
    points[:, LAYOUT.codes] = rng.integers(4, size=(n, 1))
    Y = points[:, :2] + points[:, LAYOUT.codes] % 2 - 0.5 + rng.normal(size=(n, 2)) / 2
    Y = np.float32(np.sign(Y) if classes else Y)
    groups = rng.integers(n // 3 + 1, size=n) if grouped else None
    return TrainingSet(points, LAYOUT, Y, 1 + rng.random(n), np.int8(Y * classes), groups)


def frame(n, seed=0):
    """Return a table with a column of each kind, and a target that the first five explain."""
    import pandas as pd  # the CUDA checks must run without it

    rng = np.random.default_rng(seed)
    size = rng.lognormal(10, 1, n)
    town = rng.choice(["Ayr", "Ely", "Rye", "Looe"], n)
    sold = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(1000, size=n), unit="D")
    table = pd.DataFrame(
        {
            "size": size,
            "town": town,
            "garden": rng.random(n) < 0.5,
            "sold": sold,
            "age": np.where(rng.random(n) < 0.3, np.nan, rng.integers(100, size=n)),
            "noise": rng.normal(size=n),
            "id": [f"row {seed}-{k}" for k in range(n)],
            "empty": np.nan,
        }
    )
    y = np.log(size) + 2 * (town == "Ely") + 2 * table.garden + 2 * table.age.isna()
    return table, (y + 2 * (sold.day_of_week >= 5) + 0.1 * rng.normal(size=n)).to_numpy()


def patients(count, seed, visits=8):
    """Return visits, in the order of their patients, who each have an effect of their own."""
    import pandas as pd

    rng = np.random.default_rng(seed)
    own = pd.DataFrame(
        {"age": rng.uniform(20, 80, count).round(1), "height": rng.normal(size=count)}
    )
    own["patient"] = [f"patient {seed}-{k}" for k in range(count)]
    own["effect"] = rng.normal(size=count)
    table = own.loc[own.index.repeat(visits)].reset_index(drop=True)
    table["dose"] = rng.normal(size=len(table))
    y = table.pop("effect") + table.age / 40 + table.dose + 0.2 * rng.normal(size=len(table))
    return table, y.to_numpy(), table.pop("patient")


def covers(model, X, y, coverage=0.9):
    bounds = model.predict_interval(X, coverage)
    return np.mean((bounds[..., 0] <= y) & (y <= bounds[..., 1]))
