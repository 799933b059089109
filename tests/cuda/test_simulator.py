"""What the simulator must get right for the other simulated tests to mean anything."""

import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from numkern import EnclosingBall
from numkern.kernels import RBF
from tests.marks import SIMULATED

if not SIMULATED:
    pytest.skip("needs NUMBA_ENABLE_CUDASIM=1", allow_module_level=True)

from numkern.backends.cuda._jit import Kernel, cuda
from numkern.backends.cuda._simulator import Simulator


class SlowFour:
    """A length that lets other threads run in the middle of an allocation."""

    def __index__(self):
        time.sleep(0.02)
        return 4


def reverse(values):
    first = cuda.shared.array(SlowFour(), np.float64)
    second = cuda.shared.array(4, np.float64)
    own = cuda.threadIdx.x
    first[own], second[own] = values[own], 100
    cuda.syncthreads()
    values[own] = first[3 - own] + second[own]


def test_threads_that_allocate_at_once_share_one_array():
    values = np.array([11.0, 12, 13, 14])
    Simulator().launch(Kernel(reverse, 4, "f8[1]"), 1, values)
    assert_array_equal(values, [114, 113, 112, 111])


def test_simulated_device_arrays_are_accepted(rng):
    X = rng.normal(size=(16, 3))
    model = EnclosingBall(RBF("median"), device="cuda").fit(cuda.to_device(X))
    assert_array_equal(model.score_samples(cuda.to_device(X)), model.score_samples(X))
