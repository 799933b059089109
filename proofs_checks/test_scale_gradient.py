"""Gai's Theorem 1 for a family that is not linear: the scales of an anisotropic RBF kernel."""

import numpy as np
import pytest
from hypothesis import strategies as st

from numkern import RadiusMarginClassifier, theory
from numkern.kernels import AnisotropicRBF, Linear

from .internals import probe_scales
from .ledger import holds
from .strategies import generators, powers

TOL, STEP = 1e-7, 1e-3
losses = st.sampled_from(["hinge", "squared_hinge"])
FAMILIES = {
    "alone": [AnisotropicRBF()],
    "mixed": [Linear(columns=[2]), AnisotropicRBF(columns=[0, 1]), AnisotropicRBF()],
}


def labelled_rows(random, classes):
    y = np.arange(15) % classes
    X = random.normal(size=(15, 3)) + np.outer(y, [1, 0.5, 0])
    return (X + 2) * 10 ** random.uniform(-2, 2, 3), y


@pytest.mark.parametrize("family", FAMILIES)
@holds(5, random=generators, classes=st.integers(2, 3), C=powers(-0.5, 1), loss=losses)
def test_the_gradient_is_the_slope_of_the_logarithm_of_g(family, random, classes, C, loss):
    def compare(objective, start):
        x, direction = start + random.normal(size=len(start)), random.uniform(-1, 1, len(start))
        (behind, before), (ahead, after) = (objective(x + t * direction) for t in (-STEP, STEP))
        slopes = [gradient @ direction for gradient in (before, objective(x)[1], after)]
        # The chord's slope is a mean of those on the way. Each end errs by a tenth of TOL.
        error = TOL / (10 * STEP) + np.ptp(slopes)
        assert np.ptp(slopes) <= 10 * STEP  # so that a jump cannot excuse anything
        assert (ahead - behind) / (2 * STEP) == pytest.approx(slopes[1], abs=error)

    model = RadiusMarginClassifier(FAMILIES[family], C=C, loss=loss, tol=TOL, n_jobs=1)
    probe_scales(model, *labelled_rows(random, classes), compare)


@holds(3, random=generators, C=powers(0, 1), loss=losses)
def test_descent_reports_g_of_the_learned_kernel(random, C, loss):
    X, y = labelled_rows(random, 2)
    model = RadiusMarginClassifier(FAMILIES["alone"], C=C, loss=loss, n_jobs=1).fit(X, y)
    g = theory.radius_margin_objective(model.kernel_(X), 2 * y - 1, [1.0], C, loss=loss)
    assert model.history_["objective"][-1] == pytest.approx(g, rel=model.tol)
    assert model.objective_ == pytest.approx(g, rel=model.tol)
