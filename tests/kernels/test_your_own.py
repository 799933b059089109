"""A user's subclasses, and the algebra of kernels, in every estimator that takes a kernel."""

import math
import pickle
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.utils import get_tags

import numkern
from numkern import EnclosingBall, RadiusMarginClassifier
from numkern.kernels import RBF, Chi2, Kernel, Laplacian, Linear, Matern, Tanimoto
from tests.helpers import LEARNERS, WITH_KERNEL, fitted, output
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


@each(WITH_KERNEL)
@pytest.mark.parametrize("kernel", [CityBlock(), Unhashable()])
def test_a_subclass_is_the_kernel_that_it_computes(model, small, kernel):
    assert_same_fit(model, kernel, Laplacian(0.1), *small)


@each(WITH_KERNEL)
@pytest.mark.parametrize("cls", [Doubled, DoubledByMixin, DoubledWithDiag])
def test_an_override_counts_and_keeps_the_training_gamma(model, small, cls):
    X = pd.DataFrame(small[0], columns=list("abcdefghijklm"))
    assert_same_fit(model, cls(columns=["b", "g"]), 2 * RBF(columns=[1, 6]), X, small[1])


@each(WITH_KERNEL)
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

    assert RadiusMarginClassifier([Careless(10)], C=10).fit(*small).kernel_names_ == ["Careless"]


@each(WITH_KERNEL)
@pytest.mark.parametrize(
    ("diag", "message"),
    [(lambda X: np.full(len(X), 0.5), "diag must match"), (lambda X: 1.0, r"diag\(X\) must")],
)
def test_a_wrong_diag_is_refused(model, small, diag, message):
    class Wrong(CityBlock):
        def diag(self, X):
            return diag(X)

    with pytest.raises(ValueError, match=message):
        fitted(model, *small, kernel=Wrong())


def test_a_subclass_must_define_its_call(small):
    with pytest.raises(NotImplementedError, match="must define __call__"):
        EnclosingBall(Kernel()).fit(small[0])


def test_a_search_reaches_every_part(wine):
    kernels = [0.001 * Linear(columns=[2]) + CityBlock(50) * RBF(0.01)]
    grid = {"kernels__0__k2__k1__gamma": [50, 0.05], "kernels__0__k1__factor": [0.002]}
    best = (
        GridSearchCV(RadiusMarginClassifier(kernels, C=10), grid, cv=2).fit(*wine).best_estimator_
    )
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


class Wrap(Kernel):
    def __init__(self, base):
        self.base = base

    def __call__(self, X, Y=None):
        return self.base(X, Y)


class Total(Kernel):
    def __init__(self, parts):
        self.parts = parts

    def __call__(self, X, Y=None):
        return sum(part(X, Y) for part in self.parts)


@each(WITH_KERNEL)
def test_a_held_kernel_takes_its_width_from_the_training_rows(model, small):
    held = Wrap(Total([RBF(), Wrap(Laplacian())]))
    assert_same_fit(model, held, RBF() + Laplacian(), *small)


def test_a_held_kernel_may_read_features_of_its_holder(small):
    class OfSquares(Wrap):
        def __call__(self, X, Y=None):
            return self.base(np.c_[X, X**2], np.c_[Y, Y**2])

    X = small[0]
    model = EnclosingBall(OfSquares(RBF(0.5, columns=[-1]))).fit(X)
    assert_allclose(model.kernel_(X), RBF(0.5)(X[:, -1:] ** 2), atol=1e-12)


def test_a_fitted_model_keeps_its_own_copy_of_a_held_kernel(small):
    model = RadiusMarginClassifier(Wrap(Wrap(CityBlock())), C=10).fit(*small)
    before = output(model, small[0])
    assert_array_equal(output(model.set_params(kernels__base__base__gamma=9), small[0]), before)


@each(WITH_KERNEL)
def test_an_entry_that_depends_on_its_block_is_refused(model, small):
    def per_block(X, Y):
        return RBF("median")(X, Y)

    with pytest.raises(ValueError, match="per_block gives the same two rows different values"):
        fitted(model, *small, kernel=per_block)


@pytest.mark.parametrize("join", [sum, math.prod])
def test_hundreds_of_kernels_can_be_joined(small, join, tmp_path):
    X = small[0]
    parts = [RBF(1e-6 * (j + 1)) for j in range(300)]
    model = clone(EnclosingBall(join(parts))).fit(X)
    assert repr(model.kernel).count("RBF") == 300
    numkern.save(model, tmp_path / "model")
    assert_allclose(numkern.load(tmp_path / "model").kernel_(X), join(part(X) for part in parts))


def test_kernels_of_counts_tag_their_estimator():
    assert get_tags(RadiusMarginClassifier([RBF(), 2 * Chi2()], C=10)).input_tags.positive_only
    assert get_tags(EnclosingBall(Tanimoto())).input_tags.positive_only
    assert not get_tags(EnclosingBall(RBF("median"))).input_tags.positive_only


def test_the_fourier_basis_says_that_it_takes_no_multiple(small):
    with pytest.raises(ValueError, match="no sum, product or multiple"):
        fitted(LEARNERS[1], *small, kernel=2 * RBF(), basis="fourier")
