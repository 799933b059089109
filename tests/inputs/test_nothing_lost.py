"""Nothing that a user gave is dropped from a model without a word."""

import numpy as np
import pytest
import sklearn
from sklearn.base import clone

import numkern
from numkern import (
    AutoKernelClassifier,
    EnclosingBall,
    KernelDictionaryLearner,
    KernelMetricLearner,
    RadiusMarginClassifier,
)
from numkern.kernels import RBF, Linear, kernel_bank
from numkern.solvers import solve_ball
from tests.helpers import ALL, CLASSIFIERS, LEARNERS, WITH_KERNEL, fitted
from tests.marks import each

pytestmark = pytest.mark.filterwarnings("error")

X = np.random.default_rng(0).normal(size=(24, 3))
y = np.arange(24) % 3


def warns(message):
    return pytest.warns(UserWarning, match=message)


def masked(values):
    return np.ma.masked_equal(values, values.max())


@each(WITH_KERNEL)
def test_a_mask_on_the_rows(model):
    fitted(model, np.ma.masked_array(X), y)
    with warns("The mask of X is ignored"):
        fitted(model, masked(X), y)


def test_a_mask_on_other_arguments():
    with pytest.raises(ValueError, match="y has a masked value at row"):
        RadiusMarginClassifier(kernel_bank(), C=10).fit(X, masked(y))
    with warns("The mask of sample_weight"):
        EnclosingBall(RBF("median")).fit(X, sample_weight=masked(1.0 + y))
    with warns("The mask of gram"):
        solve_ball(masked(X @ X.T))


@each([*CLASSIFIERS, AutoKernelClassifier()])
def test_a_class_without_weight_and_a_weight_without_a_class(model):
    with warns(r"rows labelled \[1\] have no weight"):
        assert fitted(model, X, y, y != 1).classes_.tolist() == [0, 2]
    with warns(r"class_weight for \[3\] is ignored"):
        fitted(model, X, y, class_weight=dict.fromkeys(range(4), 1))


@each(CLASSIFIERS)
def test_a_constant_view(model):
    kernels = kernel_bank({"good": [0, 1], "flat": [2]})
    with warns(r"8 kernel\(s\), such as flat: .* are constant"):
        fitted(model, X * [1, 1, 0], y, kernels=kernels)


def test_views_given_as_tables_of_integers():
    kernel_bank([np.argwhere([True, False, True])])
    with warns(r"views\['counts'\] is a table"):
        kernel_bank({"counts": np.ones((24, 2), int)})


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (KernelMetricLearner(basis="exact", n_basis=5), "n_basis"),
        (KernelDictionaryLearner(regularizer=None, strength=2), "strength"),
        (KernelDictionaryLearner(n_nonzero=1, alpha=0.3), "alpha"),
        (KernelDictionaryLearner(5, kernel=Linear(), solver="admm"), "solver"),
    ],
)
def test_a_parameter_that_another_overrides(model, name):
    model = clone(model).set_params(random_state=0)
    with warns(f"{name}=.* is ignored"):
        model.fit(X, y)
    model.set_params(**{name: getattr(type(model)(), name)}).fit(X, y)


@each(LEARNERS)
def test_a_new_size_in_the_middle_of_a_stream(model):
    model = fitted(model, X, y, n_components=2).partial_fit(X, y)
    with warns("n_components=3 is ignored"):
        model.set_params(n_components=3).partial_fit(X, y)


def test_a_mark_of_unknown_labels_in_another_type():
    KernelMetricLearner(unlabeled=-1, random_state=0).fit(X, y)
    with warns("unlabeled='-1' matches no label"):
        KernelMetricLearner(unlabeled="-1", random_state=0).fit(X, y - 1)


@each(ALL)
def test_saving_says_what_it_leaves_out(model, tmp_path):
    model = fitted(model, X, y)
    numkern.save(model, tmp_path / "model")
    model.trained_on = "Monday"
    with warns("does not keep the attribute trained_on"):
        numkern.save(model, tmp_path / "model")


def test_saving_says_that_it_leaves_out_metadata_requests(tmp_path):
    with sklearn.config_context(enable_metadata_routing=True):
        model = (
            RadiusMarginClassifier(kernel_bank(), C=10)
            .set_fit_request(sample_weight=True)
            .fit(X, y)
        )
    with warns("metadata requests"):
        numkern.save(model, tmp_path / "model")
