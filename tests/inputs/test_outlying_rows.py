"""One far row under a kernel that has no bound."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, QuantileTransformer, scale

from numkern import (
    EnclosingBall,
    KernelDictionaryLearner,
    KernelMetricLearner,
    MultipleKernelClassifier,
    MultipleKernelRegressor,
    RadiusMarginClassifier,
    RadiusMarginRegressor,
)
from numkern.kernels import RBF, Linear, Polynomial, kernel_bank
from tests.helpers import LEARNERS, fitted
from tests.marks import each

pytestmark = pytest.mark.filterwarnings("error")

ROW = 40  # of 120, so that it is one of those from which distances are taken
MACHINES = [
    RadiusMarginClassifier(kernel_bank(), C=10),
    MultipleKernelClassifier(kernel_bank(), C="auto"),
    RadiusMarginRegressor(),
    MultipleKernelRegressor(),
]
MODELS = [*MACHINES, EnclosingBall(RBF("median")), *LEARNERS]


def spoiled(X, value):
    X = X.copy()
    X[ROW, 9] = value
    return X


def names_the_row():
    return pytest.warns(UserWarning, match=f"Row {ROW} of X .* QuantileTransformer")


@each(MODELS)
@pytest.mark.filterwarnings("ignore:.*(rounding|exceeds the rank)")
def test_the_row_is_named_under_any_unbounded_kernel(model, cancer, device):
    far = 1e7 if hasattr(model, "transform") else 1e4
    X, y = spoiled(cancer[0], far), cancer[1]
    for kernel, rows in [
        (Linear(), X),
        (Linear(), sparse.csr_array(X)),
        (Polynomial(2), spoiled(X, far**0.5 * 5)),
        (lambda A, B: A @ B.T, X),
        ("precomputed", X @ X.T),
    ]:
        with names_the_row():
            fitted(model, rows, y, kernel=kernel, device=device)


@each(LEARNERS)
def test_a_later_batch_is_checked(model, cancer):
    model = fitted(model, *cancer, kernel=Linear())
    with pytest.warns(UserWarning, match=f"Row {ROW} of X"):
        model.partial_fit(spoiled(cancer[0], 1e7), cancer[1])


def test_a_faulty_cell_is_named_though_another_kernel_works(cancer):
    with names_the_row():
        RadiusMarginClassifier([RBF("median"), Linear()], C=10).fit(
            spoiled(cancer[0], 1e4), cancer[1]
        )


@pytest.mark.parametrize(
    ("model", "value"),
    [
        (RadiusMarginClassifier(kernel_bank(), C=10), 1e4),
        (KernelMetricLearner(open_set=False, random_state=0), 1e8),
    ],
)
@pytest.mark.filterwarnings("ignore:.*exceeds the rank")
def test_each_way_out_works(model, value):
    X, y = load_breast_cancer(return_X_y=True)
    X, test = spoiled(scale(X)[::4], value), (scale(X)[1::4], y[1::4])
    y = y[::4]

    def accuracy(kernel, rows=slice(None), bound=None):
        bound = (bound or FunctionTransformer()).fit(X[rows])
        trained = fitted(model, bound.transform(X[rows]), y[rows], kernel=kernel)
        if hasattr(trained, "predict"):
            return trained.score(bound.transform(test[0]), test[1])
        embed = make_pipeline(bound, trained).transform
        return KNeighborsClassifier().fit(embed(X[rows]), y[rows]).score(embed(test[0]), test[1])

    with names_the_row():
        assert accuracy(Linear()) < 0.8
    assert accuracy(Linear(), rows=np.arange(len(y)) != ROW) > 0.9
    assert accuracy(Linear(), bound=QuantileTransformer(n_quantiles=100)) > 0.9
    assert accuracy(RBF("median")) > 0.9


@each(MODELS)
def test_it_is_quiet_on_heavy_tails_and_rare_values(model, rng):
    X, y = load_breast_cancer(return_X_y=True)
    tails = rng.lognormal(size=(150, 5))
    rare = (rng.random((150, 20)) < 0.02) * tails[:, :1]
    for rows in [scale(X)[:150], scale(load_diabetes().data)[:150], tails, rare]:
        assert fitted(model, rows, y[:150], kernel=Linear()).n_features_in_ == rows.shape[1]


def test_it_is_quiet_where_the_row_does_no_harm(cancer):
    X, y = spoiled(cancer[0], 1e4), cancer[1]
    kept = np.arange(len(y)) != ROW
    assert RadiusMarginClassifier(Linear(), C=10).fit(X, y, kept).score(X, y) > 0.95
    assert RadiusMarginClassifier(kernel_bank(), C=10).fit(X, y).score(X, y) > 0.95
    assert MultipleKernelClassifier(Linear(), C=0.1).fit(X, y).score(X, y) > 0.95
    with_raw_powers = RadiusMarginClassifier([RBF("median"), Polynomial(8)], C=10)
    assert with_raw_powers.fit(*cancer).score(*cancer) > 0.95


def test_the_search_of_many_narrow_rows_stays_within_memory_limit(rng):
    X, limit = rng.normal(size=(300_000, 4)), 25e6
    X[ROW, 0] = 1e7
    model = KernelDictionaryLearner(2, kernel=Linear(), n_basis=20, memory_limit=limit)
    clone(model).fit(X[ROW + 1 : 200])  # so that nothing is compiled while memory is traced
    tracemalloc.start()
    try:
        with pytest.raises(UserWarning, match=f"Row {ROW} of X"):
            model.fit(X)
        assert tracemalloc.get_traced_memory()[1] < limit
    finally:
        tracemalloc.stop()


def test_the_default_ball_warns_if_it_cannot_leave_out_the_far_rows(rng):
    X, odd = rng.normal(size=(300, 5)), 4 * rng.normal(size=(100, 5))
    X[:20, 0] = 1e9 * rng.uniform(1, 2, 20)
    with pytest.warns(UserWarning, match="will miss lesser outliers"):
        EnclosingBall().fit(X)
    assert np.mean(EnclosingBall(nu=0.1).fit(X).predict(odd) == -1) > 0.8
