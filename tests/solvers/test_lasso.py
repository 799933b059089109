import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso

from numkern.backends.cpu import _lasso
from numkern.solvers import gram_lasso
from tests.oracles import lasso_violation


def test_against_scikit_learn(rng):
    D, X = rng.normal(size=(40, 15)), rng.normal(size=(25, 40))
    expected = Lasso(2 / 40, fit_intercept=False, tol=1e-13).fit(D, X.T).coef_
    assert_allclose(gram_lasso(D.T @ D, X @ D, 2), expected, atol=1e-9)
    assert_allclose(gram_lasso(D.T @ D, X[0] @ D, 2), expected[0], atol=1e-9)


@given(
    st.integers(0, 2**32 - 1),
    st.integers(1, 30),
    st.integers(1, 60),
    st.sampled_from([0, 1e-6, 1e-2, 0.3, 2]),
    st.sampled_from(["plain", "repeated", "coherent", "integer", "scaled"]),
)
def test_codes_are_optimal(seed, dimensions, atoms, share, kind):
    rng = np.random.default_rng(seed)
    D, X = rng.normal(size=(dimensions, atoms)), rng.normal(size=(20, dimensions))
    if kind == "repeated":
        D = D[:, rng.integers(atoms, size=atoms)] * rng.integers(-1, 2, atoms)
    elif kind == "coherent":
        D = D[:, :1] + 1e-2 * D
    elif kind == "integer":
        D, X = D.round(), X.round()
    elif kind == "scaled":
        D = D * 10 ** rng.uniform(-2, 2, atoms)
    G, H = D.T @ D, X @ D
    size = np.abs(H).max()
    assert lasso_violation(G, H, share * size, gram_lasso(G, H, share * size)) <= 1e-7 * size


def test_more_atoms_than_one_scan_can_tag(backend):
    H = np.zeros((1, 4100))
    H[0, [7, 4099]] = 2, -3
    assert_allclose(backend.lasso(np.eye(4100), H, 1.0)[0], H - np.sign(H))


def test_subnormal_rounding_does_not_overfill_the_active_set(backend, rng, monkeypatch):
    # Compiled code would write past its arrays in silence; as plain Python it raises IndexError.
    monkeypatch.setattr(_lasso, "lasso", _lasso.lasso.py_func)
    monkeypatch.setattr(_lasso, "larger", max)
    monkeypatch.setattr(_lasso, "_largest", lambda c, positive: np.abs(c).argmax())
    for D in rng.normal(size=(40, 5, 5)):
        with np.errstate(all="ignore"):
            codes, _ = backend.lasso(1e-320 * (D.T @ D), 1e-300 * rng.normal(size=(3, 5)), 0.0)
        assert codes.shape == (3, 5)


def test_an_unbounded_problem_warns():
    with pytest.warns(ConvergenceWarning, match="outside its range"):
        gram_lasso(np.ones((2, 2)), [[1, -1]], 0.1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.ones((2, 3)), [[1, 1]], 1), "square"),
        ((np.eye(2), [[1, 1, 1]], 1), "shape"),
        ((np.eye(2), [[1, np.nan]], 1), "NaN"),
        (([[1, 2], [2, 1]], [[1, 1]], 1), "semi-definite"),
        ((np.eye(2), [[1, 1]], -1), "alpha"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        gram_lasso(*arguments)
