"""Explanations beside shap's, and laboratory campaigns that are replayed from their pools."""

import itertools
import time
import warnings
from math import comb

import numpy as np
import pandas as pd

from benchmarks.jobs import files, read, report
from benchmarks.report import row, table, timed
from numkern import AutoKernelRegressor, suggest

CAMPAIGNS, BATCHES, BATCH = 30, 8, 5


def pools(data):
    """Five random experiments, and then eight batches of five that are suggested."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        runs = {
            path.stem: pd.DataFrame([campaign(*read(path)[:2], seed) for seed in range(CAMPAIGNS)])
            for path in files("pools", data)
        }
    report("pools", {name: own.mean() for name, own in runs.items()}, data)


def campaign(X, y, seed):
    """Return the mean gap to the pool's best in its deviations, and the share of the top found."""
    start = time.process_time()
    batches = list(_batches(X, y, seed, "max"))
    is_top = y >= np.quantile(y, 0.95)
    return {
        "regret": np.mean([y.max() - y[done].max() for done in batches]) / y.std(),
        "top": is_top[batches[-1]].sum() / min(is_top.sum(), len(batches[-1])),
        "cpu_seconds": (time.process_time() - start) / BATCHES,
    }


def learning(data):
    """The error on a whole pool after such a campaign with goal="learn", and after random rows."""
    table("pool", "RMSE / that after random rows")
    ratios = []
    for path in files("pools", data):
        X, y, _ = read(path)
        errors = []
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            for seed in range(10):
                *_, chosen = _batches(X, y, seed, "learn")
                drawn = np.random.default_rng(seed).permutation(len(y))[: len(chosen)]
                errors.append([_error(X, y, done) for done in (chosen, drawn)])
        ratios.append(np.divide(*np.mean(errors, axis=0)))
        row(path.stem, f"{ratios[-1]:.3f}")
    row("geometric mean", f"{np.exp(np.log(ratios).mean()):.3f}")


def _batches(X, y, seed, goal):
    """Yield the rows that have been run, after each batch."""
    done = np.random.default_rng(seed).permutation(len(y))[:BATCH]
    for _ in range(BATCHES):
        left = np.setdiff1d(np.arange(len(y)), done)
        model = AutoKernelRegressor(random_state=seed).fit(X.iloc[done], y[done])
        chosen = suggest(model, X.iloc[left], BATCH, goal=goal, random_state=seed)
        done = np.union1d(done, left[chosen])
        yield done


def _error(X, y, done):
    model = AutoKernelRegressor(random_state=0).fit(X.iloc[done], y[done])
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def shapley(data):
    """The errors of `explain`, in deviations of the prediction, and its time beside shap's."""
    import shap

    table("table", "largest error against all subsets, on 4 rows")
    for name in ("kin8nm", "concrete", "energy"):
        model, X, new = _fitted(name, 8, data)
        exact = [_over_all_subsets(model, x, X) for x in new[:4]]
        error = np.abs(model.explain(new[:4]).values - exact).max() / model.predict(X).std()
        row(name, f"{error:.2%}")

    table("table", "method", "time for 100 rows", "RMS error on 5 of them")
    for name in ("cpuact", "pol", "puma32h"):
        model, X, new = _fitted(name, 20, data)
        options = {"silent": True, "l1_reg": False}
        exact = shap.KernelExplainer(model.predict, X).shap_values(
            new[:5], nsamples=4096, **options
        )
        peer = shap.KernelExplainer(model.predict, shap.sample(X, 100, random_state=0))
        ours, our_time = timed(lambda: model.explain(new).values, 1, warm=False)  # noqa: B023
        theirs, time_for_5 = timed(lambda: peer.shap_values(new[:5], **options), 1, warm=False)  # noqa: B023
        for method, values, seconds in [
            ("explain", ours, our_time),
            ("shap", theirs, 20 * time_for_5),
        ]:
            error = np.sqrt(np.mean((values[:5] - exact) ** 2)) / model.predict(X).std()
            row(name, method, f"{seconds:.1f} s", f"{error:.2%}")


def _fitted(name, columns, data):
    """Return a model of 400 rows, those rows, and 100 others."""
    with np.load(data / "tables" / f"reg_{name}.npz") as file:
        X, y = file["X"].astype(float), file["y"]
    X = X[:, X.std(axis=0) > 0][:, :columns]
    train, test = np.split(np.random.default_rng(0).permutation(len(y))[:500], [400])
    return AutoKernelRegressor(random_state=0).fit(X[train], y[train]), X[train], X[test]


def _over_all_subsets(model, x, background):
    subsets = np.array(list(itertools.product([False, True], repeat=len(x))))
    mixed = np.where(subsets[:, None], x, background)
    worths = model.predict(np.concatenate(mixed)).reshape(len(subsets), -1).mean(axis=1)
    others = subsets.sum(axis=1, keepdims=True) - subsets
    weights = 1 / (len(x) * np.vectorize(comb)(len(x) - 1, others))
    return worths @ np.where(subsets, weights, -weights)
