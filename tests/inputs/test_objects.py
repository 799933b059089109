"""Strings, sets and other objects as X."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

from numkern import EnclosingBall
from numkern.kernels import RBF, Linear, Spectrum
from tests.helpers import ALL, CLASSIFIERS, LEARNERS, fit_output, fitted, output, sequences
from tests.marks import each

KINDS = {
    "sets": (lambda row: set(np.flatnonzero(row)), lambda a, b: len(a & b)),
    "dicts": (lambda row: dict(enumerate(row)), lambda a, b: sum(a[k] * b[k] for k in a)),
    "ragged lists": (lambda row: list(np.flatnonzero(row)), lambda a, b: len({*a} & {*b})),
    "matrices": (np.diag, np.vdot),
    "integers": (lambda row: int(row @ 2 ** np.arange(13)), lambda a, b: (a & b).bit_count()),
}


@each(ALL)
@pytest.mark.parametrize("kind", KINDS)
def test_objects_give_the_model_of_their_vectors(model, small, kind):
    (encode, inner), bits, y = KINDS[kind], (small[0] > 0).astype(int), small[1]

    def kernel(X, Y):
        return [[inner(a, b) for b in Y] for a in X]

    objects = [encode(row) for row in bits]
    ours, theirs = fitted(model, objects, y, kernel=kernel), fitted(model, bits, y, kernel=Linear())
    assert_allclose(ours.objective_, theirs.objective_, 5 * model.tol)
    assert_allclose(output(ours, objects[:1]), output(ours, objects)[:1], atol=1e-9)
    assert not hasattr(ours, "n_features_in_")


@each(CLASSIFIERS)
def test_a_motif_is_found_in_cross_validation(model):
    model = clone(model).set_params(kernels=[Spectrum(1), Spectrum(5)])
    assert cross_val_score(model, *sequences(120), cv=3).mean() > 0.95


@each([*CLASSIFIERS, EnclosingBall()])
def test_weights_on_strings_are_repeats(model, rng):
    (X, y), weights = sequences(40), rng.integers(3, size=40)
    rows = rng.permutation(np.repeat(np.arange(40), weights))
    weighted = fitted(model, X, y, weights, kernel=Spectrum())
    repeated = fitted(model, pd.Series(X)[rows], y[rows], kernel=Spectrum())
    assert_allclose(output(weighted, X), output(repeated, X), atol=1e-10)
    assert weighted.support_vectors_.tolist() == [X[row] for row in weighted.support_]


@each(LEARNERS)
def test_a_stream_of_strings(model):
    X, y = sequences(150)
    model = clone(model).set_params(n_components=4, kernel=Spectrum()).partial_fit(X[:30], y[:30])
    before = model.score(X[110:], y[110:])
    assert model.partial_fit(X[30:110], y[30:110]).score(X[110:], y[110:]) > before


@each(ALL)
def test_a_numeric_kernel_refuses_strings(model):
    with pytest.raises(ValueError, match="could not convert string"):
        fit_output(model, *sequences(8), kernel=RBF())
