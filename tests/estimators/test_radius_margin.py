import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.svm import SVC

from numkern import RadiusMarginClassifier
from numkern.kernels import RBF, Laplacian, Linear, Polynomial, kernel_bank
from tests import cone_programs

SOLVERS = [("newton", "l1"), *(("projected_gradient", norm) for norm in ("l1", "l2", None))]
SOME = [RBF(0.01), Laplacian(0.2), Polynomial(2), Linear(columns=slice(0, 5))]


def paper_kernels(normalize):
    """Return the ten Gaussians and ten polynomials of Gai et al."""
    gaussians = [RBF(1 / (2 * sigma**2)) for sigma in (0.5, 1, 2, 5, 7, 10, 12, 15, 17, 20)]
    return gaussians + [Polynomial(degree, normalize=normalize) for degree in range(1, 11)]


def assert_certified(model, optimum):
    assert optimum * (1 - 1e-7) <= model.objective_ <= optimum * (1 + 2 * model.tol)
    assert model.history_["lower_bound"].max() <= optimum * (1 + 1e-7)
    assert model.duality_gap_ <= model.tol


@pytest.mark.parametrize("normalize", [False, True])
def test_the_global_optimum(cancer, normalize):
    X, y = cancer[0][:50], cancer[1][:50]  # the cone program's time is cubic in the rows
    optimum = cone_programs.radius_margin_value([k(X) for k in paper_kernels(normalize)], y, 10)
    for solver, norm in SOLVERS:
        model = RadiusMarginClassifier(
            paper_kernels(normalize), C=10, solver=solver, norm=norm, tol=1e-4
        )
        assert_certified(model.fit(X, y), optimum)


@pytest.mark.parametrize(("solver", "norm"), SOLVERS)
def test_the_gap_closes_on_low_rank_kernels(digits, solver, norm):
    X, y = (digits[0][:120, 18:38] > 4).astype(float), digits[1][:120] % 2
    kernels = [Linear(columns=[j]) for j in range(20)]
    model = RadiusMarginClassifier(kernels, C=10, solver=solver, norm=norm, tol=1e-4).fit(X, y)
    varying = X[:, X.std(axis=0) > 0]
    optimum = cone_programs.radius_margin_value([np.outer(x, x) for x in varying.T], y, 10)
    assert_certified(model, optimum)
    assert not model.weights_[X.std(axis=0) == 0].any()


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("norm", ["l1", "l2", None])
def test_the_attributes_describe_the_model(wine, rng, loss, norm):
    (X, y), weights = wine, rng.uniform(0.5, 2, 178)
    model = RadiusMarginClassifier(SOME, C=10, loss=loss, norm=norm, tol=1e-5).fit(X, y, weights)
    mixed = sum(weight * kernel(X) for weight, kernel in zip(model.weights_, SOME, strict=True))
    K = model.kernel_(X)
    assert_allclose(K, mixed / model.radius_**2, atol=1e-12)
    assert_allclose(cone_programs.ball_value(K), 1, 1e-4)
    size = np.linalg.norm(model.weights_, int(norm[1])) if norm else model.radius_
    assert_allclose([size, model.shares_.sum()], 1)
    total = 0
    for a, b in [(0, 1), (0, 2), (1, 2)]:
        i = np.flatnonzero((y == a) | (y == b))
        signs = np.where(y[i] == a, 1, -1)
        total += cone_programs.svm_value(K[np.ix_(i, i)], signs, 10 * weights[i], loss != "hinge")
    assert_allclose(model.objective_, total, 1e-4)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("class_weight", [None, "balanced", {1: 3}])
def test_one_kernel_is_libsvm_on_the_scaled_kernel(digits, classes, class_weight):
    X, y = digits[0][:300], np.minimum(digits[1][:300], classes - 1)
    model = RadiusMarginClassifier(RBF(), C=1, class_weight=class_weight, tol=1e-6).fit(X, y)
    K = model.kernel_(X)
    peer = SVC(kernel="precomputed", class_weight=class_weight, tol=1e-8).fit(K, y)
    assert_array_equal(model.support_, peer.support_)
    assert_allclose(model.dual_coef_, peer.dual_coef_, atol=1e-4)
    assert_allclose(model.intercept_, peer.intercept_, atol=1e-4)
    assert_allclose(model.decision_function(X), peer.decision_function(K), atol=1e-4)


def test_importances_ignore_the_scale_of_kernels(cancer):
    X, y = cancer
    stack = np.dstack([kernel(X) for kernel in SOME])
    model = RadiusMarginClassifier("precomputed", C=10, tol=1e-7)
    expected = model.fit(stack, y).shares_
    assert_allclose(model.fit(stack * [1e-40, 1, 1e40, 3], y).shares_, expected, atol=1e-3)


def test_precomputed_and_callable_kernels_match(wine):
    X, y = wine
    stack, functions = np.dstack([k(X) for k in SOME]), [k.__call__ for k in SOME]
    scores = [
        RadiusMarginClassifier(kernels, C=10, tol=1e-7).fit(train, y[:120]).decision_function(test)
        for kernels, train, test in [
            (SOME, X[:120], X[120:]),
            (functions, X[:120], X[120:]),
            ("precomputed", stack[:120, :120], stack[120:, :120]),
        ]
    ]
    assert_allclose(scores[1:], [scores[0]] * 2, atol=1e-3)
    for matrices in (stack, stack[:, :, 0]):
        assert (
            cross_val_score(RadiusMarginClassifier("precomputed", C=10), matrices, y).mean() > 0.95
        )


def test_precomputed_shapes_are_checked(cancer):
    X, y = cancer
    matrices, model = [kernel(X) for kernel in SOME], RadiusMarginClassifier("precomputed", C=10)
    for wrong in (matrices, np.array(matrices), X):
        with pytest.raises(ValueError, match=r"\(120, 120, kernels\)"):
            model.fit(wrong, y)
    stack = np.dstack(matrices)
    model.fit(stack.round(6), y)
    for wrong in (stack[:, :50], stack[:, :, :3], stack[:, :, 0]):
        with pytest.raises(ValueError, match=r"\(rows, 120, 4\)"):
            model.predict(wrong)


@pytest.mark.parametrize(
    ("matrix", "fault"), [([[1, 2], [2, 1]], "positive semi-definite"), ([[1, 0], [1, 1]], "symm")]
)
def test_a_matrix_that_is_no_kernel_is_named(matrix, fault):
    with pytest.raises(ValueError, match=f"precomputed 1 is not {fault}"):
        RadiusMarginClassifier("precomputed", C=10).fit(np.dstack([np.eye(2), matrix]), [0, 1])


def test_prediction_evaluates_only_what_it_needs(cancer):
    calls = []

    def useful(X, Y):
        calls.append(("useful", len(Y)))
        return X @ Y.T

    def constant(X, Y):
        calls.append(("constant", len(Y)))
        return np.ones((len(X), len(Y)))

    model = RadiusMarginClassifier([useful, constant], C=10).fit(*cancer)
    calls.clear()
    model.predict(cancer[0])
    assert calls == [("useful", len(model.support_))]
    assert model.kernel_names_ == ["useful", "constant"]


def test_named_views_find_the_signal(rng):
    X = pd.DataFrame(rng.normal(size=(300, 5)), columns=list("abcde")).assign(e=7.0)
    views = {"signal": ["a", "b"], "noise": ["c", "d"], "flat": ["e"]}
    model = RadiusMarginClassifier(kernel_bank(views), C=10).fit(X, X.a * X.b > 0)
    signal, noise, flat = model.shares_.reshape(3, -1).sum(axis=1)
    assert signal > 2 * noise  # a narrow kernel on noise still earns weight, as a ridge
    assert flat == 0


def test_a_grid_search_reaches_each_kernel(cancer):
    kernels = [RBF(1e3), Linear(columns=[9])]
    grid = {"kernels__0__gamma": [1e3, 0.03], "kernels__1": [Linear(columns=[11])]}
    search = GridSearchCV(RadiusMarginClassifier(kernels, C=10), grid, cv=3).fit(*cancer)
    assert search.best_estimator_.get_params()["kernels__0__gamma"] == 0.03
    assert kernels[0].gamma == 1e3
    assert RadiusMarginClassifier(RBF(), C=10).set_params(kernels__gamma=2).kernels.gamma == 2
    with pytest.raises(ValueError, match="kernels__2__gamma"):
        search.estimator.set_params(kernels__2__gamma=1)


def test_a_class_of_zero_weight_is_dropped(wine):
    X, y = wine
    model = RadiusMarginClassifier(kernel_bank(), C=10, class_weight={2: 0}).fit(X, y)
    expected = RadiusMarginClassifier(kernel_bank(), C=10).fit(X[y < 2], y[y < 2])
    assert_array_equal(model.decision_function(X), expected.decision_function(X))


@pytest.mark.parametrize("solver", ["newton", "projected_gradient"])
def test_an_early_stop_warns_and_its_gap_is_still_true(cancer, solver):
    with pytest.warns(ConvergenceWarning, match="duality gap"):
        model = RadiusMarginClassifier(kernel_bank(), C=10, solver=solver, max_iter=2).fit(*cancer)
    optimum = RadiusMarginClassifier(kernel_bank(), C=10, tol=1e-7).fit(*cancer).objective_
    assert model.objective_ * (1 - model.duality_gap_) <= optimum <= model.objective_
    assert model.n_iter_ == 2


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_the_gap_closes_at_a_hard_margin(cancer, loss):
    hard, firm = (
        RadiusMarginClassifier(kernel_bank(), C=C, loss=loss).fit(*cancer) for C in (1e14, 1e5)
    )
    assert_allclose(hard.objective_, firm.objective_, 2e-3)


def test_degenerate_data():
    with pytest.raises(ValueError, match="constant"):
        RadiusMarginClassifier(kernel_bank(), C=10).fit(np.ones((4, 2)), [0, 1, 0, 1])
    with pytest.raises(ValueError, match="overflows"):
        RadiusMarginClassifier(Polynomial(50), C=10).fit([[1e9], [2e9]], [0, 1])
    torn = RadiusMarginClassifier(kernel_bank(), C=10).fit([[0], [0], [1], [1]], [0, 1, 0, 1])
    assert_allclose(torn.objective_, 40, 1e-3)
