"""Xie's Lemma 4: the Rademacher complexity of the distances is at most 8KB²B′²/√n."""

from itertools import product

import numpy as np
import pytest
from hypothesis import strategies as st

from numkern import theory

from .internals import pair_distances
from .ledger import holds, press
from .oracles import EPS
from .strategies import generators, powers


def complexity(first, second, count, norm):
    """Return the exact complexity on these pairs of feature vectors, over all sign patterns.

    The supremum puts every function on the top eigenvector of Σ σ_i z_i z_iᵀ, or at zero.
    """
    n, Z = len(first), first - second
    signs = np.array(list(product([-1, 1], repeat=n)))
    values, vectors = np.linalg.eigh(np.einsum("si,ia,ib->sab", signs, Z, Z))
    best = norm * vectors[:, :, -1] * (values[:, -1:] > 0)
    outputs = np.vstack([first, second]) @ best.T
    embedding = np.repeat(outputs.T.reshape(-1, 1), count, axis=1)
    left = (2 * n * np.arange(len(signs))[:, None] + np.arange(n)).ravel()
    return (signs.ravel() * pair_distances(embedding, np.column_stack([left, left + n]))).mean()


@holds(
    80,
    random=generators,
    shape=st.tuples(st.integers(1, 8), st.integers(1, 8)),
    count=st.integers(1, 5),
    norms=st.tuples(powers(-4, 4), powers(-4, 4)),
    noise=st.floats(0, 2),
)
def test_the_bound_holds_and_so_does_its_half(random, shape, count, norms, noise):
    first = random.normal(size=shape)
    rows = np.array([first, noise * random.normal(size=shape) - first])
    rows *= norms[1] / np.linalg.norm(rows, axis=2, keepdims=True)
    found, bound = (
        complexity(*rows, count, norms[0]),
        theory.rademacher_bound(shape[0], count, *norms),
    )
    press(found, bound, 0)
    assert found <= bound / 2


@holds(30, n=st.integers(1, 8), count=st.integers(1, 9), B=powers(-4, 4), norm=powers(-4, 4))
def test_one_repeated_pair_has_the_bound_s_form(n, count, B, norm):
    # Its complexity is 4KB²B′²·E[(Σσ)₊]/n, which pins the constant and every exponent.
    walk = np.mean([max(sum(signs), 0) for signs in product([-1, 1], repeat=n)])
    expected = theory.rademacher_bound(n, count, B, norm) * walk / (2 * n**0.5)
    rows = np.full((n, 1), norm)
    assert complexity(rows, -rows, count, B) == pytest.approx(expected, rel=100 * n * EPS, abs=0)
