"""The interface of numkern.theory. Its mathematics is tested in proofs_checks."""

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from numkern import KernelDictionaryLearner, RadiusMarginClassifier, theory
from numkern.kernels import RBF, Linear

X = np.random.default_rng(0).normal(size=(30, 3))
Y = np.where(np.arange(30) % 2, 1, -1)
X[:, 0] += Y
GRAMS = np.stack([RBF(0.5)(X), 1e6 * Linear()(X)], axis=-1)
THETA = np.array([1.0, 1e-7])
DUALS = {"alpha": np.ones(30), "beta": np.full(30, 1 / 30)}
METRIC = {
    "n_pairs": 100, "n_functions": 4, "coherence": 0.1,
    "function_norm": 1.0, "kernel_norm": 1.0, "delta": 0.05,
}  # fmt: skip
DICTIONARY = {
    "n_rows": 100, "n_functions": 4, "coherence": 0.1, "kernel_norm": 1.0, "delta": 0.05,
    "sparsity": 2, "dimension": 3, "cover_constant": 4, "holder_constant": 1,
}  # fmt: skip
OF_GRAM = [
    theory.cosines,
    theory.coherence,
    theory.operator_norm_bound,
    theory.safe_logdet_step,
    lambda gram: theory.babel(gram, 1),
    lambda gram: theory.distance_bound(gram, 1.0),
]


def test_all_lists_exactly_the_public_names():
    assert theory.__all__ == [name for name in dir(theory) if not name.startswith("_")]


@pytest.mark.parametrize("function", OF_GRAM)
@pytest.mark.parametrize(
    ("gram", "message"),
    [
        (np.ones((2, 3)), "square"),
        ([[1, 0.5], [0, 1]], "not symmetric"),
        ([[1, 2], [2, 1]], "semi-definite"),
        ([[1e9, 0, 0], [0, 1, 2], [0, 2, 1]], "semi-definite"),
        ([[1e9, 0], [0, -1]], "semi-definite"),
        ([[1, np.nan], [np.nan, 1]], "NaN"),
    ],
)
def test_what_is_no_gram_matrix_is_refused(function, gram, message):
    with pytest.raises(ValueError, match=message):
        function(gram)


@pytest.mark.parametrize("function", OF_GRAM)
def test_the_gram_matrix_is_left_alone(function):
    gram = np.array([[2.0, -1.0], [-1.0, 3.0]])
    function(gram)
    assert gram.tolist() == [[2, -1], [-1, 3]]


def test_one_function_or_orthogonal_ones():
    assert theory.coherence([[4]]) == theory.babel([[4]], 0) == 0
    assert theory.operator_norm_bound([[4]]) == 4
    assert theory.safe_logdet_step(np.diag([1, 1e-20])) == 0.5


@pytest.mark.parametrize("m", [-1, 3, 1.0])
def test_babel_needs_that_many_other_functions(m):
    with pytest.raises((TypeError, ValueError), match="m must"):
        theory.babel(np.eye(3), m)


@pytest.mark.parametrize("gram", [np.ones((2, 2)), np.diag([1, 0])])
def test_dependent_functions_have_no_safe_step(gram):
    with pytest.raises(ValueError, match="positive definite"):
        theory.safe_logdet_step(gram)


def test_coherence_is_the_fitted_model_s():
    model = KernelDictionaryLearner(4, random_state=0).fit(X)
    assert theory.coherence(model.gram_) == pytest.approx(model.coherence_)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n_pairs", 0),
        ("n_functions", 2.5),
        ("coherence", 1.1),
        ("coherence", -0.1),
        ("function_norm", 0),
        ("kernel_norm", np.inf),
        ("delta", 0),
        ("delta", 1),
    ],
)
def test_the_metric_bound_refuses_what_is_outside_its_hypotheses(name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        theory.metric_generalization_bound(**METRIC | {name: value})


def test_the_metric_bound_does_not_overflow():
    assert 1e6 < theory.metric_generalization_bound(**METRIC | {"function_norm": 1e3}) < 1e8


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n_rows", 0),
        ("sparsity", 5),
        ("coherence", 0.5),
        ("kernel_norm", 0.9),
        ("dimension", 0),
        ("cover_constant", 1e-3),
        ("holder_order", 1.5),
        ("delta", 1),
    ],
)
def test_the_dictionary_bound_refuses_what_is_outside_its_hypotheses(name, value):
    with pytest.raises(ValueError, match=name):
        theory.dictionary_generalization_bound(**DICTIONARY | {name: value})


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_the_objective_is_the_fitted_model_s(loss):
    model = RadiusMarginClassifier("precomputed", C=10, loss=loss, tol=1e-6).fit(GRAMS, Y)
    value = theory.radius_margin_objective(GRAMS, Y, model.weights_, loss=loss)
    assert value == pytest.approx(model.objective_, rel=1e-6)


def test_a_matrix_is_one_kernel():
    value = theory.radius_margin_objective(GRAMS[:, :, 0], Y, [3])
    assert value == pytest.approx(theory.radius_margin_objective(GRAMS, Y, [1, 0]))


def test_a_constant_kernel_changes_nothing():
    padded = np.dstack([np.ones((30, 30)), GRAMS])
    gradient = theory.radius_margin_gradient(padded, Y, [5, *THETA])
    assert gradient == pytest.approx([0, *theory.radius_margin_gradient(GRAMS, Y, THETA)])
    bound = theory.radius_margin_lower_bound(padded, Y, **DUALS)
    assert bound == pytest.approx(theory.radius_margin_lower_bound(GRAMS, Y, **DUALS))
    with pytest.raises(ValueError, match="not constant"):
        theory.radius_margin_objective(padded, Y, [1, 0, 0])


def test_rows_of_zero_weight_leave_the_ball():
    value = theory.radius_margin_objective(GRAMS, Y, THETA, sample_weight=np.arange(30) < 10)
    assert value == pytest.approx(theory.radius_margin_objective(GRAMS[:10, :10], Y[:10], THETA))


@pytest.mark.usefixtures("impatient")
def test_an_unreachable_tolerance_warns():
    with pytest.warns(ConvergenceWarning, match="Raise tol"):
        theory.radius_margin_objective(GRAMS[:, :, 1], Y, [1], C=1e14)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"grams": np.moveaxis(GRAMS, 2, 0)}, "np.stack"),
        ({"grams": GRAMS - 2 * np.eye(30)[:, :, None]}, "semi-definite"),
        ({"y": Y > 0}, "-1 and 1"),
        ({"y": Y[1:]}, "y must have shape"),
        ({"weights": [1]}, "weights must have shape"),
        ({"weights": [1, -1]}, "negative"),
        ({"weights": [1, np.nan]}, "NaN"),
        ({"C": 0}, "C must"),
        ({"loss": "log"}, "loss must"),
        ({"tol": 0}, "tol must"),
    ],
)
def test_a_bad_radius_margin_problem_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        theory.radius_margin_objective(**{"grams": GRAMS, "y": Y, "weights": THETA} | change)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"alpha": -np.ones(30)}, "negative"),
        ({"alpha": 2 + Y}, "both classes"),
        ({"C": 0.5}, "at most C"),
        ({"beta": np.ones(30)}, "sum to 1"),
        ({"sample_weight": np.arange(30)}, "where sample_weight"),
    ],
)
def test_an_infeasible_point_gives_no_bound(change, message):
    with pytest.raises(ValueError, match=message):
        theory.radius_margin_lower_bound(GRAMS, Y, **DUALS | change)
