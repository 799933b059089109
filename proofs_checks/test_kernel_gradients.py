"""The marginal likelihood and the leave-one-out error have the values and gradients claimed."""

from dataclasses import replace

import numpy as np

from .internals import criterion, relative_jitter
from .ledger import holds
from .oracles import learned_kernel, refitted_predictions
from .strategies import processes

_STEP = 1e-5


def kernel_and_noise(process):
    K = learned_kernel(process)
    return K, process.ridge / process.weights + relative_jitter(len(K)) * (1 + process.variance)


def likelihood(process):
    K, noise = kernel_and_noise(process)
    covariance, Y = K + np.diag(noise), process.Y.astype(float)
    variance = np.mean(Y * np.linalg.solve(covariance, Y))
    return np.sqrt(Y.shape[1]) * np.linalg.slogdet(variance * covariance)[1] / 2


def leave_one_out(process):
    Y = process.Y.astype(float)
    residuals = Y - refitted_predictions(*kernel_and_noise(process), Y)
    weights = np.minimum(process.weights, np.median(process.weights) * (1 + len(Y) / 20))
    return np.sqrt(Y.shape[1]) * len(Y) * np.log(weights @ (residuals**2).sum(axis=1)) / 2


def assert_agrees(name, oracle, process):
    def moved(step):
        return oracle(replace(process, logarithms=process.logarithms + step))

    value, gradient = criterion(name, process)
    steps = _STEP * np.eye(len(gradient))
    slopes = [(moved(step) - moved(-step)) / (2 * _STEP) for step in steps]
    rounding = 1e-4 * len(process.Y)  # float32's, on a sum over the points
    np.testing.assert_allclose(value, oracle(process), atol=rounding)
    np.testing.assert_allclose(gradient, slopes, atol=rounding)


@holds(40, process=processes())
def test_the_likelihood(process):
    assert_agrees("likelihood", likelihood, process)


@holds(30, process=processes())
def test_the_leave_one_out_error(process):
    assert_agrees("leave-one-out", leave_one_out, process)
