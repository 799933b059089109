import numpy as np
import pytest
from numpy.testing import assert_allclose

from numkern.kernels import RBF, AnisotropicRBF, Laplacian
from numkern.kernels._fourier import FourierFeatures
from numkern.kernels._sample import Sample


@pytest.mark.parametrize("kernel", [RBF(width=2), Laplacian(columns=[0, 2]), AnisotropicRBF()])
def test_inner_products_approach_the_kernel(backend, rng, kernel):
    X = rng.normal(size=(20, 3)) * [1, 3, 9]
    term, random = kernel._term(Sample(X, backend)), np.random.RandomState(0)
    Z = FourierFeatures.draw(term, 3, 100_001, random).on(backend)(X)
    assert_allclose(Z @ Z.T, kernel(X), atol=4 / np.sqrt(100_000))
    assert_allclose((Z**2).sum(axis=1), 1)
