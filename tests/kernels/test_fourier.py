import numpy as np
import pytest
from numpy.testing import assert_allclose

from numkern._operators import FourierFeatures
from numkern.kernels import RBF, AnisotropicRBF, Laplacian, Matern
from tests.helpers import fixed_kernels

KERNELS = [RBF(width=2), Laplacian(columns=[0, 2]), AnisotropicRBF(), *map(Matern, (0.5, 1.5, 2.5))]


@pytest.mark.parametrize("kernel", KERNELS)
def test_inner_products_approach_the_kernel(backend, rng, kernel):
    X = rng.normal(size=(20, 3)) * [1, 3, 9]
    fixed, random = fixed_kernels([kernel], X, backend), np.random.RandomState(0)
    Z = FourierFeatures.draw(fixed, 3, 100_001, random).on(backend)(X)
    assert_allclose(Z @ Z.T, kernel(X), atol=4 / np.sqrt(100_000))
    assert_allclose((Z**2).sum(axis=1), 1)
