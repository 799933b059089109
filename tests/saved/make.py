"""Write a saved model of each estimator, and its outputs: ``python -m tests.saved.make``.

Run it once for each new format version. Files that exist stay: later releases must open them.
"""

from pathlib import Path

import numpy as np
from scipy import sparse

import numkern as nk
from numkern._persistence._container import VERSION
from numkern.kernels import (
    RBF,
    AnisotropicRBF,
    Chi2,
    Laplacian,
    Linear,
    Matern,
    Polynomial,
    Spectrum,
    Tanimoto,
    kernel_bank,
)
from numkern.regularizers import VonNeumann
from tests.helpers import sequences


def fitted(X, y):
    bank = [*kernel_bank({"left": slice(0, 2)}), AnisotropicRBF(columns=[2, 3])]
    yield nk.RadiusMarginClassifier(bank, C=10).fit(X, np.array(["a", "b", "c"], dtype=object)[y])
    kernels = (Linear(columns=range(2)), Polynomial(2, normalize=True), Chi2(), Laplacian())
    kernels += (Matern() * Tanimoto(columns=[0, 1]), 2.0 * (RBF() + Linear()))
    yield nk.MultipleKernelClassifier(kernels, C=10, p=np.inf, class_weight={0: 2.0}).fit(X, y)
    yield nk.EnclosingBall(RBF(np.float32(0.5)), nu=0.2).fit(sparse.csr_array(X))
    for model in (
        nk.KernelMetricLearner(3, n_basis=12, random_state=np.random.RandomState(0)),
        nk.KernelDictionaryLearner(
            3, regularizer=VonNeumann(), basis="fourier", n_basis=12, random_state=0
        ),
    ):
        yield model.partial_fit(X[:30], y[:30]).partial_fit(X[30:], y[30:])


def regressors(X, y):
    views = kernel_bank({"left": slice(0, 2), "right": slice(2, 4)})
    yield nk.RadiusMarginRegressor(views).fit(X, 100 * y + X[:, 3])
    yield nk.MultipleKernelRegressor(C=2, epsilon=0.2, p=2).fit(X, y - X[:, 3])


def write(path, model, X, y):
    if not path.exists():
        methods = ("predict", "decision_function", "transform", "reconstruction_error")
        methods += ("predict_interval", "predict_proba")
        outputs = {m: getattr(model, m)(X) for m in methods if hasattr(model, m)}
        outputs = {m: a.astype(str) if a.dtype == object else a for m, a in outputs.items()}
        np.savez(path.with_suffix(".npz"), X=X, y=y, **outputs)
        nk.save(model, path)


def main():
    folder = Path(__file__).parent / f"v{VERSION}"
    folder.mkdir(exist_ok=True)
    y = np.arange(54) % 3
    X = np.random.RandomState(0).random_sample((54, 4)) + 0.6 * np.eye(3, 4)[y]
    for model in [*fitted(X[:45], y[:45]), *regressors(X[:45], y[:45])]:
        write(folder / f"{type(model).__name__}.numkern", model, X[45:], y[45:])

    strings, K = np.array(sequences(54)[0]), np.corrcoef(X).round(4)[:, :45]
    for name, model, rows in [
        ("classifier-strings", nk.RadiusMarginClassifier(Spectrum(2), C="auto"), strings),
        ("classifier-precomputed", nk.RadiusMarginClassifier("precomputed", C=10), K),
        ("classifier-default", nk.RadiusMarginClassifier(), X),
        ("ball-default", nk.EnclosingBall(), X),
        ("metric-default", nk.KernelMetricLearner(n_basis=20, random_state=0), X),
        ("metric-open-set", nk.KernelMetricLearner(5, open_set=True, unlabeled=2, n_basis=9), X),
        ("dictionary-pursuit", nk.KernelDictionaryLearner(6, kernel=Linear(), n_nonzero=2), X),
        ("dictionary-precomputed", nk.KernelDictionaryLearner(kernel="precomputed"), K),
    ]:
        write(folder / f"{name}.numkern", model.fit(rows[:45], y[:45]), rows[45:], y[45:])

    write(folder / "AutoKernelClassifier.numkern", *auto(nk.AutoKernelClassifier(), X, y))
    write(folder / "AutoKernelRegressor.numkern", *auto(nk.AutoKernelRegressor(), X, X[:, 0] + y))
    days = np.datetime64("2020-01-01") + (999 * X[:, 0]).astype(int)
    gaps = np.where(X[:, 1] < 0.2, "?", X[:, 1].round(3).astype(str))
    table = np.column_stack([days.astype(str), gaps, np.array(["a", "b", "c"])[y]])
    write(folder / "classifier-raw-table.numkern", *auto(nk.RadiusMarginClassifier(), table, y))
    cells = nk.AutoKernelRegressor(cell_size=20, random_state=0)
    write(folder / "auto-cells.numkern", *auto(cells, table, X[:, :2] + y[:, None]))

    shops = np.char.add("shop ", (np.arange(54) % 7).astype(str))
    prices = np.char.add("$", (100 * X[:, 0]).round(2).astype(str))
    mixed = np.column_stack([shops, prices, strings])
    for name, size in [("auto-kernels", "auto"), ("auto-kernels-cells", 20)]:
        given = nk.AutoKernelRegressor(kernels={2: Spectrum(2)}, cell_size=size, random_state=0)
        write(folder / f"{name}.numkern", *auto(given, mixed, X[:, 0] + np.arange(54) % 7))
    copies = nk.AutoKernelClassifier().fit(np.column_stack([shops, y])[:45], y[:45] > 0)
    write(folder / "auto-copies.numkern", copies, np.column_stack([shops, y])[45:], y[45:] > 0)
    # Twenty records that two sources list, with a number that may be a code.
    records = np.column_stack([X[:20], 1000 + np.arange(20) ** 3])
    listed = np.column_stack([np.tile(records, (2, 1)), np.arange(40) // 20])
    twins = nk.AutoKernelRegressor().fit(listed, np.tile(X[:20, 0] + y[:20], 2))
    new = listed[:9] + (np.arange(9) % 2)[:, None] / 10
    write(folder / "auto-twins.numkern", twins, new, y[:9])
    # Skewed sales that rise with the date, of shops that are groups. The last rows come later.
    day = np.arange(108)
    shop = np.char.add("shop ", (day % 9).astype(str))
    history = np.column_stack([(np.datetime64("2020-01-01") + 7 * day).astype(str), shop])
    sales = np.exp(day / 40 + day % 9 / 3 + X[:, :2].ravel())
    forecast = nk.AutoKernelRegressor().fit(history[:99], sales[:99], groups=shop[:99])
    write(folder / "auto-forecast.numkern", forecast, history[90:], sales[90:])
    # A trend that must carry on past the cells, and a step that only trees can follow.
    steps = np.column_stack([history, X[:, 2:].ravel()])
    takings = day / 30 + 3 * (X[:, 2:].ravel() > 0.6) + day % 3
    large = nk.AutoKernelRegressor(cell_size=40, random_state=0).fit(steps[:102], takings[:102])
    write(folder / "auto-forecast-cells.numkern", large, steps[96:], takings[96:])
    rng = np.random.RandomState(0)
    dials = np.column_stack([rng.randint(30, size=(209, 4)), rng.randint(5, size=(209, 2))])
    is_on = (dials[:, 0] > 9) & (dials[:, 1] > 9) & (dials[:, 4] != 2)
    trees = nk.AutoKernelClassifier(categorical_features=[4, 5]).fit(dials[:200], is_on[:200])
    write(folder / "auto-trees.numkern", trees, dials[200:], is_on[200:])
    # Phrases beside many numbers, and a sparse matrix of counts.
    rng = np.random.RandomState(0)
    words = rng.choice(["red", "green", "blue", "grey"], (54, 5))
    numbers = rng.normal(size=(54, 50)).round(2)
    worded = np.column_stack([list(map(" ".join, words)), numbers])
    target = 3 * numbers[:, 0] + (words == "red").sum(axis=1)
    write(folder / "auto-text.numkern", *auto(nk.AutoKernelRegressor(), worded, target))
    counts = (rng.random_sample((54, 600)) < 0.02).astype(np.uint8)
    write(folder / "auto-pool.numkern", *auto(nk.AutoKernelClassifier(), counts, y))


def auto(model, X, y):
    return model.fit(X[:45], y[:45]), X[45:], y[45:]


if __name__ == "__main__":
    main()
