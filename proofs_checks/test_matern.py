"""The Matérn kernels are the Bessel-function family, and so are positive semi-definite."""

import mpmath
import numpy as np
from hypothesis import strategies as st

from numkern.kernels import Matern

from .ledger import holds
from .oracles import least_eigenvalue
from .strategies import generators, powers

smoothness = st.sampled_from([0.5, 1.5, 2.5])


@holds(60, nu=smoothness, random=generators, width=powers(-2, 3), clumping=powers(-4, 0))
def test_it_is_positive_semidefinite(nu, random, width, clumping):
    X = random.normal(size=(5, random.integers(1, 6))).repeat(6, axis=0)
    X += clumping * random.normal(size=X.shape)
    rounding = 1e-12 / min(width, 1) ** 2
    assert least_eigenvalue(Matern(nu, 1.0, width)(X)) >= -rounding


@holds(30, nu=smoothness, distance=powers(-2, 1))
def test_it_is_the_bessel_form(nu, distance):
    t = mpmath.sqrt(2 * nu) * distance
    expected = float(2 ** (1 - nu) / mpmath.gamma(nu) * t**nu * mpmath.besselk(nu, t))
    np.testing.assert_allclose(Matern(nu, 1.0)([[0.0], [distance]])[0, 1], expected, 1e-13)
