"""Strings, sets and other objects as X."""

from collections import deque

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

from numkern import EnclosingBall
from numkern.kernels import RBF, Kernel, Linear, Spectrum
from tests.helpers import CLASSIFIERS, LEARNERS, WITH_KERNEL, fit_output, fitted, output, sequences
from tests.marks import each

KINDS = {
    "sets": (lambda row: set(np.flatnonzero(row)), lambda a, b: len(a & b)),
    "dicts": (lambda row: dict(enumerate(row)), lambda a, b: sum(a[k] * b[k] for k in a)),
    "ragged lists": (lambda row: list(np.flatnonzero(row)), lambda a, b: len({*a} & {*b})),
    "matrices": (np.diag, np.vdot),
    "integers": (lambda row: int(row @ 2 ** np.arange(13)), lambda a, b: (a & b).bit_count()),
}


@each(WITH_KERNEL)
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


@each([*CLASSIFIERS, EnclosingBall(RBF("median"))])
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


@each(WITH_KERNEL)
def test_a_numeric_kernel_refuses_strings(model):
    with pytest.raises(ValueError, match=r"numkern\.kernels\.Spectrum"):
        fit_output(model, *sequences(8), kernel=None)


class Graph:
    """Like a graph of networkx, it has a length, and yields its numbered nodes."""

    def __init__(self, *nodes):
        self.nodes = nodes

    def __len__(self):
        return len(self.nodes)

    def __getitem__(self, position):
        return self.nodes[position]


class Shared(Kernel):
    def __call__(self, X, Y=None):
        assert X.dtype == object
        return np.array([[len({*a} & {*b}) for b in Y] for a in X])


@pytest.mark.parametrize(
    "X",
    [
        [Graph(0, 1), Graph(1, 2), Graph(3, 4)],
        [["0", "1"], ["1", "2"], ["3", "4"]],
        [("a", 1), ("b", 1), ("c", 2)],
        pd.DataFrame({"text": ["01", "12", "34"]}),
        np.array([["ab"], ["bc"], ["de"]]),
    ],
)
def test_objects_of_equal_size_are_no_table(X):
    model = EnclosingBall(Shared()).fit(X)
    assert model.kernel_(X).tolist() == [[2, 1, 0], [1, 2, 0], [0, 0, 2]]


def test_a_direct_call_judges_both_sides_together():
    ragged, kernel = [[1, 2], [2, 3, 4], [1]], Shared() + Shared()
    assert kernel(ragged[:1], ragged).tolist() == [[4, 2, 2]]
    assert kernel(ragged[:1], ragged[1:2]).tolist() == [[2]]


@pytest.mark.parametrize("container", [list, deque])
@pytest.mark.parametrize("row", [list, tuple, np.array, pd.Series])
def test_any_sequence_of_numeric_rows_is_a_table(small, container, row):
    X, model = small[0], EnclosingBall(lambda X, Y: X @ Y.T)
    assert_allclose(fit_output(model, container(map(row, X)), None), fit_output(model, X, None))


def test_an_unreadable_cell_in_a_list_names_its_column(small):
    rows = small[0].tolist()
    rows[0][3] = "?"
    with pytest.raises(ValueError, match="Column 3 of X is not numeric"):
        EnclosingBall(lambda X, Y: X @ Y.T).fit(rows)
