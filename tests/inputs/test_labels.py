"""Labels, as users write them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from tests.helpers import CLASSIFIERS, LEARNERS, fitted
from tests.marks import each


@each(CLASSIFIERS)
@pytest.mark.parametrize(
    ("names", "dtype"),
    [
        (["no", "yes"], None),
        ([False, True], None),
        ([-1, 1], None),
        (["no", "yes"], "string"),
        (["no", "yes"], "category"),
        ([False, True], "category"),
        ([False, True], "boolean"),
        ([2, 4], "Int64"),
    ],
)
def test_labels_are_returned_as_given(model, small, names, dtype):
    X, labels = small[0], [names[k > 0] for k in small[1].tolist()]
    y = labels if dtype is None else pd.Series(labels, dtype=dtype)
    predicted = fitted(model, X, y).predict(X).tolist()
    assert list(map(repr, predicted)) == list(map(repr, labels))


def test_the_metric_ignores_how_labels_are_written(small):
    X, y = small
    named = pd.Series(np.array(["a", "b", "c"])[y], dtype="category")
    model, expected = fitted(LEARNERS[0], X, named), fitted(LEARNERS[0], X, y)
    assert_array_equal(model.transform(X), expected.transform(X))
    assert model.score(X, named) == expected.score(X, y)
