"""One ridge fit gives the prediction of every fit that leaves a point or a group out."""

import numpy as np

from .internals import held_out_predictions, relative_jitter
from .ledger import holds
from .oracles import learned_kernel, refitted_predictions
from .strategies import processes


@holds(60, process=processes())
def test_it_gives_the_predictions_of_refits(process):
    K = learned_kernel(process)
    noise = process.ridge / process.weights + relative_jitter(len(K)) * (1 + process.variance)
    alone = refitted_predictions(K, noise, process.Y)
    together = refitted_predictions(K, noise, process.Y, process.groups)
    tolerance = 2e-4 * np.abs(process.Y).max()  # float32's
    np.testing.assert_allclose(held_out_predictions(process, None), [alone], atol=tolerance)
    both = held_out_predictions(process, process.groups)
    np.testing.assert_allclose(both, [together, alone], atol=tolerance)
