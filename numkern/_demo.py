"""The README's three jobs on scikit-learn's bundled data, each beside a plain baseline."""

from time import perf_counter
from typing import Any

import numpy as np
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import train_test_split
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from ._auto import AutoKernelRegressor
from ._cosines import coherence
from ._dictionary import KernelDictionaryLearner
from ._metric import KernelMetricLearner
from ._mkl import RadiusMarginClassifier
from ._typing import Array
from ._verify import verify
from .solvers import gram_lasso

_SHOWN = 3  # of the importances


def run_demo() -> None:
    """Fit the models and print their results."""
    print("Every estimator has its defaults, and no table is scaled. Scores are on held-out rows.")
    print("The first run's times include compiling the solvers.")
    print("\n1. Predict from a table as it is.")
    _table()
    print("\n2. Learn an SVM's kernel, and prove that the fit is optimal (Gai et al.).")
    _classifier()
    print("\n3. Learn a distance, or sparse codes, from nearly orthogonal functions (Xie et al.).")
    X, y = load_digits(return_X_y=True)
    train, test, y_train, y_test = train_test_split(X, y, random_state=0)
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
    train, test, y_train, y_test = train_test_split(X, y, random_state=0)
    model = RadiusMarginClassifier()
    _fit(model, "breast cancer, 30 columns in their own units", train, y_train)
    baseline = make_pipeline(StandardScaler(), SVC()).fit(train, y_train).score(test, y_test)
    _show("accuracy", f"{model.score(test, y_test):.3f}", f"a scaler and SVC: {baseline:.3f}")
    proof = verify(model, train, y_train)
    bounds = f"the global optimum lies between {proof.lower:.3f} and {proof.upper:.3f}"
    _show("verified gap", f"{proof.gap:.1e}", bounds)
    _show_largest("kernels", model.importances_, model.kernel_names_)


def _metric(train: Array, test: Array, y_train: Array, y_test: Array) -> None:
    def precision(gallery: Array, queries: Array) -> str:
        nearest = NearestNeighbors(n_neighbors=10).fit(gallery).kneighbors(queries)[1]
        return f"{(y_train[nearest] == y_test[:, None]).mean():.3f}"

    model = KernelMetricLearner(random_state=0)
    _fit(model, "digits", train, y_train)
    learned = precision(model.transform(train), model.transform(test))
    _show("precision at 10", learned, f"Euclidean distance: {precision(train, test)}")
    _show("coherence", f"{model.coherence_:.3f}", "the largest cosine between two functions")


def _dictionary(train: Array, test: Array) -> None:
    model = KernelDictionaryLearner(random_state=0)
    _fit(model, "digits", train)
    atoms = train[: len(model.gram_)]
    gram = model.kernel_(atoms)
    correlations = model.kernel_(test, atoms)
    codes = gram_lasso(gram, correlations, model.alpha)
    errors = model.kernel_.diag(test) - (codes * (2 * correlations - codes @ gram)).sum(axis=1)
    plain = f"{len(atoms)} training rows as atoms"
    _show("squared error", f"{-model.score(test):.3f}", f"{plain}: {errors.mean():.3f}")
    _show("coherence", f"{model.coherence_:.3f}", f"{plain}: {coherence(gram):.3f}")


def _fit(model: Any, title: str, X: Array, y: Array | None = None) -> None:
    print(f"\n{type(model).__name__}: {title}, {len(X)} rows", flush=True)
    start = perf_counter()
    model.fit(X, y)
    _show("time", f"{perf_counter() - start:.2f} s")


def _show_largest(label: str, shares: Array, names: list[str]) -> None:
    for place, j in enumerate(np.argsort(-shares)[:_SHOWN]):
        _show("" if place else label, f"{shares[j]:.0%}", names[j])


def _show(label: str, value: str, remark: str = "") -> None:
    print(f"  {label:<16} {value:>8}   {remark}".rstrip(), flush=True)
