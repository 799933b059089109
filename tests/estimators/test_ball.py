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


@pytest.mark.parametrize("kernel", [None, Polynomial(2), Linear()])
@pytest.mark.parametrize("nu", [0, 0.05, 0.5])
def test_at_most_a_share_nu_lies_outside(digits, kernel, nu):
    labels = EnclosingBall(kernel, nu=nu).fit_predict(digits[0])
    assert nu - 0.02 <= np.mean(labels == -1) <= nu


def test_with_an_rbf_it_is_the_one_class_svm(cancer):
    X, peer = cancer[0], OneClassSVM(nu=0.2, tol=1e-9).fit(cancer[0])
    ours = EnclosingBall(RBF(), nu=0.2).fit(X).decision_function(X)
    assert_allclose(ours, 2 * peer.decision_function(X) / (0.2 * 120), atol=1e-5)


def test_equal_rows_make_a_point():
    model = EnclosingBall().fit(np.ones((5, 2)))
    assert model.radius_ == 0
    assert model.predict([[1, 1], [1, 2]]).tolist() == [1, -1]


def test_an_early_stop_warns(digits):
    with pytest.warns(ConvergenceWarning):
        EnclosingBall(max_iter=1).fit(digits[0])
