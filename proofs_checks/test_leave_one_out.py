"""One ridge fit gives the prediction of every fit that leaves a row out."""

import numpy as np

from .internals import held_out_predictions, relative_jitter
from .ledger import holds
from .oracles import refitted_predictions, two_term_kernel
from .strategies import processes


@holds(60, process=processes(repeats=3))
def test_it_gives_the_predictions_of_refits(process):
    K = two_term_kernel(process)
    noise = process.parameters()[1] / process.weights
    expected = refitted_predictions(K[np.ix_(process.point, process.point)], noise, process.Y)
    # The jitter raises a point's noise by at most this share, which outweighs float32's rounding.
    share = relative_jitter(len(K)) * K[0, 0] * np.bincount(process.point, 1 / noise).max()
    tolerance = 1e-5 + 2 * share * np.abs(process.Y).max()
    np.testing.assert_allclose(held_out_predictions(process), expected, atol=tolerance)
