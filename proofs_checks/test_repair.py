"""A rounded matrix plus its recorded jitter is a kernel, and the certificate is about that sum."""

import numpy as np
import pytest
from hypothesis import assume
from hypothesis import strategies as st

from numkern import RadiusMarginClassifier

from .ledger import holds, press
from .oracles import CONE, least_eigenvalue, optimum
from .strategies import Problem, generators, powers


@pytest.mark.filterwarnings("ignore:Kernel .* is rounded")
@holds(10, random=generators, n=st.integers(6, 12), C=powers(0, 2), size=powers(-2, -1))
def test_the_certificate_holds_for_the_repaired_kernels(random, n, C, size):
    y = np.resize([1, -1], n)
    grams = np.dstack([size * F @ F.T for F in random.normal(size=(2, n, 2))]).round(4)
    model = RadiusMarginClassifier("precomputed", C=C, tol=1e-6, n_jobs=1).fit(grams, y)
    assume(model.jitter_.all())  # a defect within six digits is left as it is

    repaired = [grams[:, :, j] + model.jitter_[j] * np.eye(n) for j in range(2)]
    assert model.jitter_.max() <= n * 1e-4
    assert min(map(least_eigenvalue, repaired)) > 0
    exact = optimum(Problem([np.linalg.cholesky(K) for K in repaired], y, C))
    press(model.objective_ * (1 - model.duality_gap_), exact, CONE)
    assert exact <= model.objective_ * (1 + CONE)
