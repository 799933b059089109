import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import OneClassSVM

from numkern import EnclosingBall
from numkern.kernels import RBF, Linear, Polynomial


def test_the_hard_ball_of_three_points():
    X = [[0, 0], [2, 0], [1, 0.5]]
    model = EnclosingBall(Linear(), nu=0).fit(X)
    assert_allclose([model.radius_, model.offset_], [1, -1])
    assert_allclose(model.score_samples([[1, 0], [1, 3]]), [0, -9], atol=1e-12)
    assert model.predict([*X, [2.001, 0]]).tolist() == [1, 1, 1, -1]
    assert model.support_.tolist() == [0, 1]


@pytest.mark.parametrize("kernel", [RBF("median"), Polynomial(2), Linear()])
@pytest.mark.parametrize("nu", [0, 0.05, 0.5])
def test_at_most_a_share_nu_lies_outside(digits, kernel, nu):
    labels = EnclosingBall(kernel, nu=nu).fit_predict(digits[0])
    assert nu - 0.02 <= np.mean(labels == -1) <= nu


def test_with_an_rbf_it_is_the_one_class_svm(cancer):
    X, peer = cancer[0], OneClassSVM(nu=0.2, tol=1e-9).fit(cancer[0])
    ours = EnclosingBall(RBF(), nu=0.2).fit(X).decision_function(X)
    assert_allclose(ours, 2 * peer.decision_function(X) / (0.2 * 120), atol=1e-5)


def test_equal_rows_make_a_point():
    model = EnclosingBall(RBF("median")).fit(np.ones((5, 2)))
    assert model.radius_ == 0
    assert model.predict([[1, 1], [1, 2]]).tolist() == [1, -1]


def test_an_early_stop_warns(digits):
    with pytest.warns(ConvergenceWarning):
        EnclosingBall(RBF("median"), max_iter=1).fit(digits[0])


def ring(rng, n):
    angles = rng.uniform(0, 2 * np.pi, n)
    return np.column_stack([np.cos(angles), np.sin(angles)]) + 0.05 * rng.normal(size=(n, 2))


@pytest.mark.parametrize("nu", [0.02, 0.2])
@pytest.mark.parametrize("columns", [2, 30])
def test_the_automatic_ball_flags_a_share_nu_of_new_rows(rng, nu, columns):
    X, new = rng.standard_t(5, size=(2, 2000, columns))
    model = EnclosingBall("auto", nu=nu)
    assert np.mean(model.fit_predict(X) == -1) == pytest.approx(nu, abs=0.002)
    assert np.mean(model.predict(new) == -1) == pytest.approx(nu, rel=0.15, abs=0.01)


def test_the_automatic_ball_follows_the_shape_of_the_data(rng):
    X, inside = ring(rng, 400), [[0, 0], [0.5, 0]]
    assert EnclosingBall("auto").fit(X).predict([*inside, [1, 0]]).tolist() == [-1, -1, 1]
    assert EnclosingBall(RBF("median")).fit(X).predict(inside)[1] == 1


def test_training_rows_are_judged_as_if_held_out(rng):
    X = np.vstack([ring(rng, 200), [[0, 0], [0, 0], [0, 0.3], [1, 0]]])
    labels = EnclosingBall("auto").fit_predict(X, sample_weight=[1] * 202 + [0, 0])
    assert labels[-4:].tolist() == [-1, -1, -1, 1]


def test_the_automatic_ball_ignores_order_scale_and_how_weights_are_given(rng):
    X, weights = ring(rng, 150), rng.integers(3, size=150)
    repeated = rng.permutation(np.repeat(X, weights, axis=0))
    expected = EnclosingBall("auto").fit(X, sample_weight=weights).decision_function(X)
    for scale in (1, 1e-9):
        model = EnclosingBall("auto").fit(scale * repeated)
        assert_allclose(model.decision_function(scale * X), expected, atol=1e-5)


@pytest.mark.parametrize("nu", [0, 0.05, 1])
@pytest.mark.parametrize("X", [np.ones((5, 2)), np.eye(2), [[0, 0], [0, 1], [1, 0], [1e3, 0]]])
def test_the_automatic_ball_on_few_rows_still_flags_a_far_one(X, nu):
    model = EnclosingBall("auto", nu=nu)
    assert set(model.fit_predict(X)) <= {-1, 1}
    assert model.predict([[1e9, 1e9]]) == -1
