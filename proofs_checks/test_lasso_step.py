"""Eq. (14): a row's code is the minimiser of a lasso on the atoms' Gram matrix."""

from itertools import product

import numpy as np
import pytest
from hypothesis import strategies as st

from numkern import KernelDictionaryLearner
from numkern.kernels import RBF

from .internals import lasso
from .ledger import holds
from .strategies import generators, powers

TOL = 1e-7  # of the largest correlation; the solver aims at 1e-11, and G may be singular


def violation(G, H, alpha, codes):
    """Return how far the codes are from the conditions that make them optimal."""
    slopes = H - codes @ G
    return np.where(
        codes == 0, np.abs(slopes) - alpha, np.abs(slopes - alpha * np.sign(codes))
    ).max()


@holds(30, random=generators, atoms=st.integers(1, 4), share=st.floats(0, 1.1))
def test_it_is_the_best_of_all_sign_patterns(random, atoms, share):
    W, x = random.normal(size=(6, atoms)) + random.normal(size=(6, 1)), random.normal(size=6)
    alpha = share * np.abs(x @ W).max()
    candidates = []
    for signs in map(np.array, product([-1, 0, 1], repeat=atoms)):
        used, code = W[:, signs != 0], np.zeros(atoms)
        code[signs != 0] = np.linalg.solve(used.T @ used, x @ used - alpha * signs[signs != 0])
        candidates.append(code)

    def cost(code):
        return ((x - W @ code) ** 2).sum() / 2 + alpha * np.abs(code).sum()

    assert cost(lasso(W.T @ W, x @ W, alpha)) == pytest.approx(min(map(cost, candidates)), rel=1e-9)


@holds(
    40,
    random=generators,
    shape=st.tuples(st.integers(1, 30), st.integers(1, 50)),
    spread=powers(-2, 1),
    share=powers(-4, 0),
    size=powers(-6, 6),
)
def test_it_is_optimal_for_many_coherent_or_dependent_atoms(random, shape, spread, share, size):
    W = size * (random.normal(size=(shape[0], 1)) + spread * random.normal(size=shape))
    H = random.normal(size=(10, shape[0])) @ W
    largest = np.abs(H).max()
    codes = lasso(W.T @ W, H, share * largest)
    assert violation(W.T @ W, H, share * largest, codes) <= TOL * largest


@holds(4, random=generators, alpha=powers(-2, -0.7))
def test_a_fitted_dictionary_codes_by_it_and_reports_its_objective(random, alpha):
    X = random.normal(size=(40, 3))
    options = {"alpha": alpha, "ridge": 0.01, "strength": 0.02, "random_state": 0, "n_jobs": 1}
    model = KernelDictionaryLearner(5, kernel=RBF(0.3), **options).fit(X)
    G, H, codes = model.gram_, model.evaluate_atoms(X), model.transform(X)
    assert violation(G, H, alpha, codes) <= TOL * np.abs(H).max()

    errors = 1 - 2 * (codes * H).sum(axis=1) + (codes @ G * codes).sum(axis=1)
    assert model.reconstruction_error(X) == pytest.approx(errors, abs=1e-9)
    penalties = 0.01 / 2 * np.trace(G) + 0.02 * (np.trace(G) - np.linalg.slogdet(G)[1] - len(G))
    expected = errors.mean() / 2 + alpha * np.abs(codes).sum() / len(X) + penalties
    assert model.objective_ == pytest.approx(expected, rel=1e-7)
