"""The learners do not scale X, so they say when one column drowns the others."""

import numpy as np
import pytest
from sklearn.datasets import load_digits, load_wine
from sklearn.preprocessing import scale

from numkern.kernels import RBF
from tests.helpers import LEARNERS, fitted
from tests.marks import each


@each(LEARNERS)
def test_the_widest_column_is_named(model):
    X, y = load_wine(return_X_y=True, as_frame=True)
    with pytest.warns(UserWarning, match="Column 'proline' of X spreads .* Standardise"):
        fitted(model, X, y)
    with pytest.warns(UserWarning, match="Column 12 of X spreads"):
        fitted(model, X.to_numpy(), y)


@each(LEARNERS)
def test_one_unit_or_a_given_kernel_is_not_questioned(model, recwarn):
    X, y = load_wine(return_X_y=True)
    fitted(model, X, y, kernel=RBF("median", 0.8))
    fitted(model, np.column_stack([scale(X), np.zeros((len(X), 20))]), y)
    fitted(model, *(part[:200] for part in load_digits(return_X_y=True)))
    assert not recwarn.list
