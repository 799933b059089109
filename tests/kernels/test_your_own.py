"""A user's subclasses, and the algebra of kernels, in every estimator."""

import pickle
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.model_selection import GridSearchCV

from numkern import EnclosingBall, RadiusMarginClassifier
from numkern.kernels import RBF, Kernel, Laplacian, Linear, Matern
from tests.helpers import ALL, fitted, output
from tests.marks import each


class CityBlock(Kernel):
    def __init__(self, gamma=0.1):
        self.gamma = gamma

    def __call__(self, X, Y=None):
        return np.exp(-self.gamma * cdist(X, X if Y is None else Y, "cityblock"))


class Doubled(RBF):
    def __call__(self, X, Y=None):
        return 2 * super().__call__(X, Y)


class Doubling:
    def __call__(self, X, Y=None):
        return 2 * super().__call__(X, Y)


class DoubledByMixin(Doubling, RBF):
    pass


class DoubledWithDiag(Doubled):
    def diag(self, X):
        return 2 * RBF.diag(self, X)


@dataclass
class Unhashable(Kernel):
    gamma: float = 0.1
    __call__ = CityBlock.__call__


def linear(X, Y):
    return X @ Y.T


def assert_same_fit(model, kernel, expected, X, y):
    ours, theirs = (fitted(model, X, y, kernel=k) for k in (kernel, expected))
    assert_allclose(ours.kernel_(X[:7], X), theirs.kernel_(X[:7], X), 1e-4)
    assert_allclose(ours.kernel_.diag(X), theirs.kernel_.diag(X), 1e-4)
    assert_allclose(ours.objective_, theirs.objective_, 2 * model.tol)
    assert not np.any(ours.jitter_)
    assert_array_equal(output(pickle.loads(pickle.dumps(ours)), X), output(ours, X))


@each(ALL)
@pytest.mark.parametrize("kernel", [CityBlock(), Unhashable()])
def test_a_subclass_is_the_kernel_that_it_computes(model, small, kernel):
    assert_same_fit(model, kernel, Laplacian(0.1), *small)


@each(ALL)
@pytest.mark.parametrize("cls", [Doubled, DoubledByMixin, DoubledWithDiag])
def test_an_override_counts_and_keeps_the_training_gamma(model, small, cls):
    X = pd.DataFrame(small[0], columns=list("abcdefghijklm"))
    assert_same_fit(model, cls(columns=["b", "g"]), 2 * RBF(columns=[1, 6]), X, small[1])


@each(ALL)
def test_algebra_takes_any_kernel(model, small):
    mixed = linear + np.float64(2) * CityBlock() * Matern()
    assert_same_fit(model, mixed, sum([Linear(), Laplacian(0.1) * (Matern() * 2)]), *small)


def test_an_override_on_objects_needs_a_fixed_gamma():
    class OfLength(RBF):
        def __call__(self, X, Y=None):
            return super().__call__(*([[len(s)] for s in side] for side in (X, Y)))

    words = ["a", "bb", "cccc"]
    assert_allclose(EnclosingBall(OfLength(1.0)).fit(words).kernel_(words)[0, 1], np.exp(-1))
    with pytest.raises(ValueError, match="Give gamma as a number"):
        EnclosingBall(OfLength()).fit(words)


def test_the_default_diag_follows_the_matrix(rng):
    X = rng.normal(size=(150, 3))
    assert_allclose(Doubled().diag(X), 2)
    assert_allclose(CityBlock().diag(X.tolist()), 1)


def test_a_fitted_model_keeps_its_own_copy(small):
    model = EnclosingBall(CityBlock()).fit(small[0])
    before = model.score_samples(small[0])
    assert_array_equal(model.set_params(kernel__gamma=9).score_samples(small[0]), before)


def test_a_subclass_that_hides_its_arguments_still_fits(small):
    class Careless(CityBlock):
        def __init__(self, width):
            self.gamma = 1 / width

    assert RadiusMarginClassifier([Careless(10)]).fit(*small).kernel_names_ == ["Careless"]


@pytest.mark.parametrize(
    ("diag", "message"),
    [(lambda X: np.full(len(X), 0.5), "diag must match"), (lambda X: 1.0, r"diag\(X\) must")],
)
def test_a_wrong_diag_is_refused(small, diag, message):
    class Wrong(CityBlock):
        def diag(self, X):
            return diag(X)

    with pytest.raises(ValueError, match=message):
        RadiusMarginClassifier(Wrong()).fit(*small)


def test_a_subclass_must_define_its_call(small):
    with pytest.raises(NotImplementedError, match="must define __call__"):
        EnclosingBall(Kernel()).fit(small[0])


def test_a_search_reaches_every_part(wine):
    kernels = [0.001 * Linear(columns=[2]) + CityBlock(50) * RBF(0.01)]
    grid = {"kernels__0__k2__k1__gamma": [50, 0.05], "kernels__0__k1__factor": [0.002]}
    best = GridSearchCV(RadiusMarginClassifier(kernels), grid, cv=2).fit(*wine).best_estimator_
    assert best.kernel_names_ == [
        "0.002 * Linear(columns=[2]) + CityBlock(gamma=0.05) * RBF(gamma=0.01)"
    ]


def test_names_show_the_grouping():
    assert repr((RBF() + Linear(name="dot")) * (2 * RBF())) == "(RBF() + dot) * (2.0 * RBF())"


@pytest.mark.parametrize(
    "make", [lambda k: -1 * k, lambda k: k * 0, lambda k: k + 1, lambda k: k * "a", lambda k: k - k]
)
def test_what_is_no_kernel_cannot_be_built(make):
    with pytest.raises((TypeError, ValueError)):
        make(RBF())
