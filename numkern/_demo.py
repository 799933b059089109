"""The README's three jobs on scikit-learn's bundled data, each beside a plain baseline."""

from time import perf_counter
from typing import Any

import numpy as np
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import train_test_split
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from ._auto import AutoKernelRegressor
from ._cosines import coherence
from ._dictionary import KernelDictionaryLearner
from ._metric import KernelMetricLearner
from ._mkl import RadiusMarginClassifier
from ._typing import Array
from ._verify import verify
from .kernels import kernel_bank
from .solvers import gram_lasso

_SHOWN = 3  # of the importances


def run_demo() -> None:
    """Fit the models and print their results."""
    print("Scores are on held-out rows. The first run's times include compiling the solvers.")
    print("\n1. Predict from a table as it is, with nothing to tune.")
    _table()
    print("\n2. Learn which kernels matter, and prove that the fit is optimal.")
    _classifier()
    print("\n3. Learn a distance, or sparse codes.")
    X, y = load_digits(return_X_y=True)
    train, test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
    _metric(train, test, y_train, y_test)
    _dictionary(train, test)


def _table() -> None:
    data = load_diabetes(scaled=False)
    train, test, y_train, y_test = train_test_split(data.data, data.target, random_state=0)
    model = AutoKernelRegressor(random_state=0)
    _fit(model, "diabetes, 10 columns in their own units", train, y_train)
    baseline = HistGradientBoostingRegressor().fit(train, y_train).score(test, y_test)
    _show("R squared", f"{model.score(test, y_test):.2f}", f"gradient boosting: {baseline:.2f}")
    low, high = model.predict_interval(test, coverage=0.9).T
    covered = np.mean((low <= y_test) & (y_test <= high))
    _show("90% intervals", f"{covered:.0%}", "of the true values lie in them")
    _show_largest("main columns", model.feature_importances_, data.feature_names)


def _classifier() -> None:
    X, y = load_breast_cancer(return_X_y=True)
    train, test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
    scaler = StandardScaler().fit(train)
    train = scaler.transform(train)
    test = scaler.transform(test)
    views = {"means": slice(0, 10), "errors": slice(10, 20), "worst": slice(20, 30)}
    model = RadiusMarginClassifier(kernel_bank(views))
    _fit(model, "breast cancer, 24 kernels on 3 views", train, y_train)
    baseline = SVC(C=10).fit(train, y_train).score(test, y_test)
    _show("accuracy", f"{model.score(test, y_test):.3f}", f"SVC(C=10): {baseline:.3f}")
    gap = verify(model, train, y_train).gap
    _show("verified gap", f"{gap:.1e}", "a bound on the distance from the global optimum")
    _show("C", f"{model.C_:g}", "chosen on held-out folds")
    shares = model.view_importances_
    _show_largest("views", np.array(list(shares.values())), list(shares))
    _show_largest("main kernels", model.importances_, model.kernel_names_)


def _metric(train: Array, test: Array, y_train: Array, y_test: Array) -> None:
    def precision(gallery: Array, queries: Array) -> str:
        nearest = NearestNeighbors(n_neighbors=10).fit(gallery).kneighbors(queries)[1]
        return f"{(y_train[nearest] == y_test[:, None]).mean():.3f}"

    model = KernelMetricLearner(16, random_state=0)
    _fit(model, "digits, 16 functions", train, y_train)
    learned = precision(model.transform(train), model.transform(test))
    _show("precision at 10", learned, f"Euclidean distance: {precision(train, test)}")
    _show("coherence", f"{model.coherence_:.3f}", "the largest cosine between two functions")


def _dictionary(train: Array, test: Array) -> None:
    model = KernelDictionaryLearner(64, random_state=0)
    _fit(model, "digits, 64 atoms", train)
    gram = model.kernel_(train[:64])
    correlations = model.kernel_(test, train[:64])
    codes = gram_lasso(gram, correlations, model.alpha)
    errors = model.kernel_.diag(test) - (codes * (2 * correlations - codes @ gram)).sum(axis=1)
    plain = "64 training rows as atoms"
    _show("squared error", f"{-model.score(test):.3f}", f"{plain}: {errors.mean():.3f}")
    _show("coherence", f"{model.coherence_:.3f}", f"{plain}: {coherence(gram):.3f}")
    _show("atoms per code", f"{np.count_nonzero(model.transform(test)) / len(test):.1f}")


def _fit(model: Any, title: str, X: Array, y: Array | None = None) -> None:
    print(f"\n{type(model).__name__}: {title}, {len(X)} rows", flush=True)
    start = perf_counter()
    model.fit(X, y)
    _show("time", f"{perf_counter() - start:.2f} s", f"{model.n_iter_} iterations")


def _show_largest(label: str, shares: Array, names: list[str]) -> None:
    for place, j in enumerate(np.argsort(-shares)[:_SHOWN]):
        _show("" if place else label, f"{shares[j]:.0%}", names[j])


def _show(label: str, value: str, remark: str = "") -> None:
    print(f"  {label:<16} {value:>8}   {remark}".rstrip(), flush=True)
