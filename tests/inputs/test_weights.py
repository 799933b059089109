"""Weights of rows and of classes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.svm import SVC

from numkern.kernels import RBF
from tests import cone_programs
from tests.helpers import CLASSIFIERS, fit_output, fitted
from tests.marks import each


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
