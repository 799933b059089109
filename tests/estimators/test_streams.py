from copy import deepcopy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from numkern import KernelDictionaryLearner, KernelMetricLearner
from numkern._operators import recover_basis
from tests.marks import each

LEARNERS = [
    KernelMetricLearner(n_basis=150, random_state=0),
    KernelDictionaryLearner(24, n_basis=150, random_state=0),
]


@each(LEARNERS)
@pytest.mark.parametrize("basis", ["nystroem", "fourier"])
def test_a_stream_comes_close_to_one_fit(model, digits, basis):
    (X, y), model = digits, clone(model).set_params(basis=basis)
    test, rest = (X[1350:], y[1350:]), np.arange(150, 1350)
    whole = clone(model).fit(X[:1350], y[:1350]).score(*test)
    first = model.partial_fit(X[:150], y[:150]).score(*test)
    for order, share in [(rest, 0.6), (rest[np.argsort(y[rest])], 0.2)]:  # mixed, and by class
        stream = deepcopy(model)
        for batch in np.split(order, 8):
            stream.partial_fit(X[batch], y[batch])
        assert stream.n_samples_seen_ == 1350
        assert stream.score(*test) > first + share * (whole - first)


@each(LEARNERS)
@pytest.mark.parametrize("basis", ["nystroem", "fourier"])
def test_partial_fit_continues_a_fit_and_fit_starts_again(model, digits, basis):
    (X, y), model = digits, clone(model).set_params(basis=basis)
    before = model.fit(X[:1200], y[:1200]).score(X[1300:], y[1300:])
    assert model.partial_fit(X[1200:1260], y[1200:1260]).score(X[1300:], y[1300:]) > before - 0.02
    assert model.fit(X[:1200], y[:1200]).score(X[1300:], y[1300:]) == before
    assert model.n_samples_seen_ == 1200


@each(LEARNERS)
def test_a_bad_batch_loses_nothing(model, wine):
    X, y = wine
    model, twin = (clone(model).partial_fit(X[:99], y[:99]) for _ in range(2))
    with pytest.raises(ValueError, match="NaN"):
        model.partial_fit(np.nan * X, y)
    assert_array_equal(model.partial_fit(X, y).gram_, twin.partial_fit(X, y).gram_)


@pytest.mark.filterwarnings("ignore:n_components=")
@pytest.mark.parametrize("rows", [5, 100])
def test_the_basis_is_recovered_even_past_its_rank(backend, wine, rows):
    X = wine[0][:rows]
    model = KernelDictionaryLearner(8, random_state=0).fit(X)
    basis, _, W = recover_basis(model._functions, model.gram_, 0.0, X, np.arange(rows), backend)
    assert_allclose(W.T @ W, model.gram_, atol=1e-9)
    assert_allclose(basis.map(lambda v: v @ W, X, backend), model.evaluate_atoms(X), atol=1e-9)
