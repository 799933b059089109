"""The posterior is the conditional of the joint normal distribution, at the likeliest scale."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.stats import multivariate_normal

from .internals import posterior, relative_jitter
from .ledger import holds
from .oracles import learned_kernel
from .strategies import processes

_NUGGET = 1.0  # on the new points, so that the joint covariance has an inverse


@holds(40, process=processes())
def test_it_conditions_the_joint_distribution(process):
    known = 2 * len(process.Y) // 3
    new = len(process.Y) - known
    noise = process.ridge / process.weights + relative_jitter(known) * (1 + process.variance)
    joint = learned_kernel(process) + np.diag(np.append(noise[:known], np.full(new, _NUGGET)))
    # A conditional's precision is a block of the joint one.
    expected = np.linalg.inv(np.linalg.inv(joint)[known:, known:]) - _NUGGET * np.eye(new)
    covariance, scales = posterior(process, known)
    np.testing.assert_allclose(covariance, expected, 1e-5, 1e-5)  # the scales are float32

    def surprise(logarithm):
        own = np.exp(2 * logarithm) * joint[:known, :known]
        return -multivariate_normal.logpdf(process.Y[:known, 0], cov=own)

    np.testing.assert_allclose(np.log(scales[0]), minimize_scalar(surprise).x, atol=1e-4)
