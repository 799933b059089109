"""Inputs that users bring. Those that the contract and the kernels' tests cover are not here."""

import io
import signal
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from multiprocessing import get_context

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.io import arff
from sklearn.base import clone
from sklearn.datasets import load_svmlight_file
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.svm import SVC

from numkern import (
    EnclosingBall,
    KernelDictionaryLearner,
    KernelMetricLearner,
    MultipleKernelClassifier,
    RadiusMarginClassifier,
)
from numkern._history import History
from numkern.kernels import RBF, Linear, Polynomial, kernel_bank
from numkern.solvers._certificate import Cuts
from tests import cone_programs
from tests.marks import each

CLASSIFIERS = [RadiusMarginClassifier(), MultipleKernelClassifier()]
LEARNERS = [KernelMetricLearner(random_state=0), KernelDictionaryLearner(random_state=0)]
SUPERVISED = [*CLASSIFIERS, LEARNERS[0]]
ALL = [*CLASSIFIERS, EnclosingBall(), *LEARNERS]
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and signals")


def fitted(model, X, y, *weights, **params):
    if "kernel" in params and hasattr(model, "kernels"):
        params["kernels"] = params.pop("kernel")
    return clone(model).set_params(**params).fit(X, y, *weights)


def output(model, X):
    return model.transform(X) if hasattr(model, "transform") else model.decision_function(X)


def fit_output(model, X, y, *weights, **params):
    return output(fitted(model, X, y, *weights, **params), X)


def assert_dense_result(model, S, y):
    X, stored = S.toarray(), S.data.copy()
    # The metric's iterations amplify rounding, so that only their first few can be compared.
    steps = {"max_iter": 3} if isinstance(model, KernelMetricLearner) else {}
    tight = {"tol": 1e-10} if hasattr(model, "C") else {}
    with pytest.warns(ConvergenceWarning) if steps else nullcontext():
        model, expected = (fitted(model, rows, y, **steps, **tight) for rows in (S, X))
    assert_allclose([output(model, S), output(model, X)], [output(expected, X)] * 2, atol=1e-6)
    assert_array_equal(S.data, stored)


@pytest.fixture
def small(wine):
    """Three classes, 60 standardised rows."""
    return wine[0][:60], wine[1][:60]


# The form of X


@each(ALL)
@pytest.mark.parametrize("form", ["list", "bool", "float32", "strided", "swapped", "memory map"])
def test_any_array_gives_the_float64_result_and_is_left_alone(model, small, form, tmp_path):
    X, y = (small[0] > 0).astype(float), small[1]
    np.save(tmp_path / "X.npy", X)
    given = {
        "list": X.tolist(),
        "bool": X.astype(bool),
        "float32": X.astype(np.float32),
        "strided": np.repeat(X[::-1], 2, axis=1)[::-1, ::2],
        "swapped": X.astype(X.dtype.newbyteorder()),
        "memory map": np.load(tmp_path / "X.npy", mmap_mode="r"),
    }[form]
    result = fit_output(model, given, y)
    single = form == "float32" and hasattr(model, "transform")
    assert result.dtype == (np.float32 if single else np.float64)
    assert_allclose(result, fit_output(model, X, y), atol=1e-6)
    assert_array_equal(given, X)


@each(ALL)
def test_wide_sparse_rows_are_never_made_dense(model, rng):
    n, width = 400, 50_000
    places = np.repeat(np.arange(n), 5), rng.integers(width, size=5 * n)
    X, y = sparse.csr_array((rng.random(5 * n), places), (n, width)), np.arange(n) % 2
    X = sparse.hstack([1e6 + y[:, None], X], "csr")
    fit_output(model, X[:20], y[:20])  # compiling allocates too
    tracemalloc.start()
    try:
        result = fit_output(model, X, y, n_jobs=2)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert np.isfinite(result).all()
    assert peak < 8 * n * width / 3


@each(ALL)
@pytest.mark.parametrize("form", ["timestamps", "repeated entries"])
def test_awkward_sparse_rows_give_the_dense_result(model, small, form):
    X, y = np.maximum(small[0], 0), small[1]
    if form == "timestamps":
        X[:, 0] += 1.7e9
    S = sparse.csr_array(X)
    if form == "repeated entries":
        S = sparse.csr_array((S.data.repeat(2) / 2, S.indices.repeat(2), 2 * S.indptr), S.shape)
    assert_dense_result(model, S, y)


# Labels


@each(CLASSIFIERS)
@pytest.mark.parametrize(
    ("names", "dtype"),
    [
        (["no", "yes"], None),
        ([False, True], None),
        ([-1, 1], None),
        (["no", "yes"], "string"),
        (["no", "yes"], "category"),
        ([False, True], "category"),
        ([False, True], "boolean"),
        ([2, 4], "Int64"),
    ],
)
def test_labels_are_returned_as_given(model, small, names, dtype):
    X, labels = small[0], [names[k > 0] for k in small[1].tolist()]
    y = labels if dtype is None else pd.Series(labels, dtype=dtype)
    predicted = fitted(model, X, y).predict(X).tolist()
    assert list(map(repr, predicted)) == list(map(repr, labels))


def test_the_metric_ignores_how_labels_are_written(small):
    X, y = small
    named = pd.Series(np.array(["a", "b", "c"])[y], dtype="category")
    model, expected = fitted(LEARNERS[0], X, named), fitted(LEARNERS[0], X, y)
    assert_array_equal(model.transform(X), expected.transform(X))
    assert model.score(X, named) == expected.score(X, y)


# Refusals


@each(ALL)
@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([[0, 1], [1, np.nan]] * 2, "Column 1 of X contains NaN"),
        (np.array([[0, 1], [1, -np.inf]] * 2), "Column 1 of X contains infinity"),
        (sparse.csr_array([[0, 1], [1, np.nan]] * 2), "Column 1 of X contains NaN"),
        (np.array([[0, "a"], [1, "b"]] * 2, object), "Column 1 of X is not numeric"),
        (pd.DataFrame({"n": pd.array([1, None, 2, 3], "Int64")}), "Column 'n' of X contains NaN"),
        (pd.DataFrame({"a": 1.0, "t": pd.date_range("2020", periods=4)}), "'t' of X is not num"),
        (np.empty((0, 2)), "X has no rows"),
    ],
)
def test_bad_rows_are_refused_and_leave_no_model(model, X, message):
    model = clone(model)
    with pytest.raises((TypeError, ValueError), match=message):
        model.fit(X, [0, 1, 0, 1])
    with pytest.raises(NotFittedError):
        output(model, [[0, 1]])


@each(ALL)
def test_bad_new_rows_are_refused(model, small):
    model, X = fitted(model, *small), small[0].copy()
    X[3, 7] = np.nan
    with pytest.raises(ValueError, match="Column 7 of X contains NaN"):
        output(model, X)
    with pytest.raises(ValueError, match="X has 5 features"):
        output(model, X[:, :5])


@each(SUPERVISED)
@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1, 1, 1, 1], "y has (only )?1 class"),
        ([0.1, 0.2, 0.3, 0.4], "y must hold class labels, but it is continuous"),
        ([0, 1, 0], "X has 4 rows, but y has 3"),
        (["a", "b", np.nan, "a"], "y contains NaN or None at row 2"),
        (pd.Series(["a", None, "b", "a"]), "y contains NaN or None at row 1"),
        (np.array(["a", 1, "a", 1], object), "y holds int and str objects"),
    ],
)
def test_bad_labels_are_refused(model, y, message):
    with pytest.raises(ValueError, match=message):
        fitted(model, np.eye(4), y)


# Degenerate data


@each(ALL)
def test_constant_columns_change_nothing(model, small):
    X, y = small
    padded = np.column_stack([X, np.zeros(60), np.full(60, 0.1)])
    assert_allclose(fit_output(model, padded, y), fit_output(model, X, y), atol=1e-3)


@each(ALL)
@pytest.mark.parametrize("kind", ["repeated", "opposite labels", "wide", "lone row", "mostly zero"])
def test_degenerate_data_fits(model, rng, kind):
    X, y = rng.normal(size=(20, 500 if kind == "wide" else 3)), np.arange(20) % 2
    if kind == "repeated":
        X = X[np.arange(20) % 4]
    elif kind == "opposite labels":
        X = X[np.arange(20) // 2]
    elif kind == "lone row":
        y[0] = 2
    elif kind == "mostly zero":
        X = np.eye(20, 1)
    model = fitted(model, X, y)
    assert np.isfinite([*output(model, X).ravel(), model.objective_]).all()
    assert np.ptp(model.kernel_(X)) > 0.1
    if hasattr(model, "classes_"):
        assert_array_equal(model.classes_, np.unique(y))


@each(SUPERVISED)
def test_equal_rows_cannot_be_told_apart(model):
    with pytest.raises(ValueError, match="is constant"):
        fitted(model, np.full((6, 2), 0.1), [0, 1] * 3)


def test_equal_rows_take_one_atom():
    X = np.full((6, 2), 0.1)
    model = KernelDictionaryLearner(regularizer=None).fit(X)
    assert_allclose(np.abs(model.transform(X)), np.full((6, 1), 1 - model.alpha))


@each(CLASSIFIERS)
def test_a_constant_view_gets_no_weight(model, small):
    X = np.column_stack([small[0], np.full((60, 2), 0.1)])
    model = fitted(model, X, small[1], kernels=kernel_bank([slice(13), slice(13, 15)]), tol=1e-10)
    assert not model.weights_[8:].any()
    assert_allclose(output(model, X), fit_output(model, *small, kernels=None, tol=1e-10), atol=1e-6)


@each(ALL)
def test_close_float32_rows_keep_their_distance(model):
    X = np.repeat(np.float32([[1.0], [1.001]] * 2), 1000, axis=1)
    K = fitted(model, X, [0, 1, 0, 1], kernel=RBF(1000.0)).kernel_(X)
    assert_allclose(np.sqrt(np.log(K[0, 0] / K[0, 1]) / 1000), 0.0316, atol=5e-5)


def test_the_margin_only_gap_closes_on_binary_columns(digits):
    X, y = (digits[0][:120, 18:38] > 4).astype(float), digits[1][:120] % 2
    model = MultipleKernelClassifier([Linear(columns=[j]) for j in range(20)]).fit(X, y)
    assert model.duality_gap_ <= model.tol
    value = cone_programs.svm_value(model.kernel_(X), 2 * y - 1, np.full(120, 10.0), False)
    assert_allclose(model.objective_, value, model.tol)


def test_the_squared_hinge_on_a_vanishing_kernel_predicts_the_mean_label():
    X, y = [[1e-100], [2e-100], [4e-100]], [0, 1, 0]
    model = MultipleKernelClassifier(Linear(), loss="squared_hinge").fit(X, y)
    assert_allclose(model.decision_function(X), -1 / 3)


def test_the_ball_finds_outliers_far_from_the_origin(wine):
    near, far = (EnclosingBall(Linear(), nu=0.2).fit_predict(wine[0] + s) for s in (0, 1e6))
    assert_array_equal(far, near)


def test_the_hard_ball_holds_clusters_that_lie_far_apart(rng):
    for width in [1, 3, 40] * 10:
        X = rng.normal(size=(200, width)) + 1e4 * (np.arange(200) < 60)[:, None]
        model = EnclosingBall(nu=0).fit(X)
        assert model.predict(X).min() == 1
        assert_allclose(-model.offset_, model.radius_**2, 1e-6)


# Weights


@each(CLASSIFIERS)
def test_balanced_classes_are_libsvms(model, rng):
    y = np.arange(200) < 10
    X = rng.normal(size=(200, 3)) + y[:, None]
    model, K = fitted(model, X, y, kernels=RBF(), class_weight="balanced", tol=1e-7), RBF()(X)
    K /= cone_programs.ball_value(K) if hasattr(model, "radius_") else 1
    peer = SVC(kernel="precomputed", C=10, class_weight="balanced", tol=1e-8).fit(K, y)
    assert_allclose(model.decision_function(X), peer.decision_function(K), atol=1e-3)


@each(CLASSIFIERS)
def test_weights_at_the_ends_of_float64(model, small):
    (X, y), tiny = small, np.where(np.arange(60) % 5, 1, 1e-320)
    result, dropped = (fit_output(model, X, y, w, loss="squared_hinge") for w in (tiny, tiny == 1))
    assert_array_equal(result, dropped)
    with pytest.raises(ValueError, match="sample_weight peaks at 1e"):
        fitted(model, X, y, np.full(60, 1e300))


# Kernels


@each(CLASSIFIERS)
def test_precomputed_shapes_are_explained(model, small):
    (X, y), K = small, RBF()(small[0])
    for wrong in ([K, K], np.array([K, K]), K[:50]):
        with pytest.raises(ValueError, match=r"\(60, 60, kernels\)"):
            fitted(model, wrong, y, kernels="precomputed")
    with pytest.raises(ValueError, match="y should be a 1d array"):
        fitted(model, K, np.column_stack([y, y]), kernels="precomputed")
    model = fitted(model, np.dstack([K, K]), y, kernels="precomputed")
    for wrong in (K, np.dstack([K] * 3), np.dstack([X, X])):
        with pytest.raises(ValueError, match=r"\(rows, 60, 2\)"):
            model.predict(wrong)


@each(ALL)
@pytest.mark.parametrize(
    ("matrix", "fault"), [([[1, 2], [2, 1]], "positive semi-definite"), ([[1, 0], [1, 1]], "symm")]
)
def test_a_function_that_is_no_kernel_is_named(model, matrix, fault):
    def lookup(X, Y):
        return X @ matrix @ Y.T

    with pytest.raises(ValueError, match=f"Kernel lookup is not {fault}"):
        fitted(model, np.tile(np.eye(2), (2, 1)), [0, 1, 0, 1], kernel=lookup)


@each(CLASSIFIERS)
def test_a_large_indefinite_matrix_is_found_on_a_sample(model, rng):
    x = rng.normal(size=1100)
    with pytest.raises(ValueError, match="precomputed 0 is not positive semi-definite"):
        fitted(model, np.tanh(np.outer(x, x) - 1), x > 0, kernels="precomputed")


@each(ALL)
def test_a_kernel_rounded_to_six_digits_passes(model, small):
    def rounded(X, Y):
        return RBF(0.05)(X, Y).round(6)

    exact, model = (fitted(model, *small, kernel=kernel) for kernel in (RBF(0.05), rounded))
    assert_allclose(model.objective_, exact.objective_, 2 * model.tol)


@each(CLASSIFIERS)
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_a_kernel_that_is_only_rounding_gets_no_weight(model, small, loss):
    (X, y), options = small, {"kernels": "precomputed", "loss": loss}
    stack = np.dstack([RBF(0.05)(X), RBF(3e-8)(X)]).round(6)
    both, one = fitted(model, stack, y, **options), fitted(model, stack[:, :, 0], y, **options)
    assert both.weights_.tolist() == [1, 0]
    assert both.objective_ == one.objective_


@each(CLASSIFIERS)
def test_a_half_precision_stack_is_read_in_place(model, rng):
    X = rng.integers(3, size=(600, 4))
    K, y = X @ X.T, X[:, 0] > 0
    expected = fit_output(model, K, y, kernels="precomputed")
    result = fit_output(model, K.astype(np.float16), y, kernels="precomputed", memory_limit="4MB")
    assert_allclose(result, expected, atol=1e-3)


@each(CLASSIFIERS)
def test_bounds_that_cross_certify_nothing(model, small, monkeypatch):
    add = Cuts.add
    monkeypatch.setattr(Cuts, "add", lambda cuts, point, _: add(cuts, point, 2 * point.upper))
    with pytest.warns(ConvergenceWarning, match="Rounding"):
        assert fitted(model, *small).duality_gap_ == pytest.approx(1)


@each(ALL)
def test_a_kernel_that_overflows_is_refused(model, small):
    X, y = small
    with pytest.raises(ValueError, match=r"Polynomial\(degree=50\) overflows on X"):
        fitted(model, X * 1e9, y, kernel=Polynomial(50))
    with pytest.raises(ValueError, match="X is too large"):
        fitted(model, X * 1e200, y)
    with pytest.raises(ValueError, match="raise width"):
        fitted(model, X, y, kernel=RBF(width=1e-200))


@each(LEARNERS)
def test_an_output_that_overflows_float32_is_refused(model, small):
    model = fitted(model, *small, kernel=Polynomial(2))
    with pytest.raises(ValueError, match="overflows float32"):
        model.transform(np.float32(1e30 * small[0]))


@each(ALL)
def test_a_badly_scaled_polynomial_ends(model):
    X, y = [[1, 99999], [2, 99999]] * 2, [0, 1] * 2
    model = fitted(model, X, y, kernel=Polynomial(2))
    assert np.isfinite(output(model, X)).all()
    if hasattr(model, "classes_"):
        assert model.predict(X).tolist() == y


@each([MultipleKernelClassifier(), EnclosingBall()])
def test_a_function_sees_only_the_support_rows(model, small):
    seen = []

    def linear(X, Y):
        seen.append(Y)
        return X @ Y.T

    model, new = fitted(model, *small, kernel=linear), np.full((1, 13), 0.5)
    seen.clear()
    model.predict(new)
    assert_array_equal(np.vstack([Y for Y in seen if (new != Y).any()]), model.support_vectors_)


# Independence


@each(ALL)
def test_a_row_alone_gives_what_it_gives_in_a_batch(model, small):
    X, y = small
    model = fitted(model, X, y)
    alone = np.concatenate([output(model, row[None]) for row in X[:10]])
    assert_allclose(alone, output(model, X)[:10], atol=1e-10)
    if hasattr(model, "fit_transform"):
        assert_array_equal(clone(model).fit_transform(X, y), model.transform(X))


@each(ALL)
def test_later_work_does_not_change_a_model(model, small):
    (X, y), kernel = small, RBF("median")
    params, given = {"kernels" if hasattr(model, "kernels") else "kernel": kernel}, X.copy()
    first = fitted(model, given, y, **params)
    expected = output(first, X)
    given *= 3
    fitted(model, given, y[::-1], **params)
    kernel.set_params(width=9.0)
    assert_array_equal(output(first, X), expected)


@posix
@each(ALL)
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_threads_and_forks_give_the_serial_result(model, small):
    expected = fit_output(model, *small)
    with ThreadPoolExecutor(2) as threads:
        results = list(threads.map(lambda _: fit_output(model, *small), range(2)))
    child = get_context("fork").Process(
        target=lambda: assert_array_equal(fit_output(model, *small), expected), daemon=True
    )
    child.start()
    child.join(120)
    assert child.exitcode == 0
    assert_array_equal(results, [expected] * 2)


@posix
@each(ALL)
def test_ctrl_c_keeps_the_earlier_fit(model, small, monkeypatch):
    X, y = small
    model = fitted(model, X, y)
    expected, threads = output(model, X), set(threading.enumerate())
    monkeypatch.setattr(History, "record", lambda *_, **__: signal.raise_signal(signal.SIGINT))
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            model.fit(X[:, :5], y)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert_array_equal(output(model, X), expected)
    assert set(threading.enumerate()) <= threads


# Files, read as their users would


@each(ALL)
def test_a_libsvm_file(model):
    text = b"+1 1:0.7 2:1 \n-1 1:0.5 3:-1 \n+1 2:1 3:0.2 \n-1 1:-1 3:-0.6 \n"
    assert_dense_result(model, *load_svmlight_file(io.BytesIO(text)))


@each(ALL)
def test_a_csv_file_with_text_and_gaps(model):
    text = "kind,site,mass\na,x,31\na,y,NA\na,y,35\nb,x,52\nb,y,57\n"
    table = pd.read_csv(io.StringIO(text))
    with pytest.raises(ValueError, match="'site' of X is not numeric"):
        fitted(model, table[["site", "mass"]], table.kind)
    with pytest.raises(ValueError, match="'mass' of X contains NaN"):
        fitted(model, table[["mass"]], table.kind)
    table = table.dropna()
    X = pd.get_dummies(table[["site", "mass"]])
    expected = fit_output(model, X.to_numpy(float), [0, 0, 1, 1])
    assert_allclose(fit_output(model, X, table.kind), expected, atol=1e-9)


@each(ALL)
def test_a_csv_file_with_question_marks_and_no_header(model):
    text = "101,5,1,2\n102,4,?,2\n103,1,9,4\n104,2,7,4\n"
    table = pd.read_csv(io.StringIO(text), header=None)
    with pytest.raises(ValueError, match=r"Column 2 of X is not numeric.*'\?'"):
        fitted(model, table[[1, 2]], table[3])
    array = np.genfromtxt(io.StringIO(text), delimiter=",")
    with pytest.raises(ValueError, match="Column 1 of X contains NaN"):
        fitted(model, array[:, 1:3], array[:, 3])


@each(SUPERVISED)
def test_an_arff_file(model):
    head = "@relation r\n@attribute a real\n@attribute b real\n@attribute class {n,p}\n@data\n"
    records, _ = arff.loadarff(io.StringIO(head + "0,1,n\n0,2,n\n5,1,p\n5,2,p\n"))
    with pytest.raises(TypeError, match=r"pandas.DataFrame\(X\)"):
        fitted(model, records[["a", "b"]], records["class"])
    table = pd.DataFrame(records)
    X, y = table[["a", "b"]], table["class"]
    with pytest.raises(ValueError, match=r"y holds bytes objects. Use y.astype\(str\)"):
        fitted(model, X, y)
    assert_array_equal(fit_output(model, X, y.astype(str)), fit_output(model, X, [0, 0, 1, 1]))


@each(CLASSIFIERS)
def test_a_similarity_matrix_with_names(model):
    text = "\tp\tq\tr\np\t1\t0.8\t0.1\nq\t0.8\t1\t0.2\nr\t0.1\t0.2\t1\n"
    K, y = pd.read_csv(io.StringIO(text), sep="\t", index_col=0), [0, 0, 1]
    assert fitted(model, K, y, kernels="precomputed").predict(K).tolist() == y
    with pytest.raises(ValueError, match=r"\(3, 3, kernels\); got shape \(3, 4\)"):
        fitted(model, K.reset_index(), y, kernels="precomputed")
