"""Margins that are the log odds of some probabilities are joined into those probabilities."""

import numpy as np
from hypothesis import strategies as st

from .internals import joined_probabilities
from .ledger import holds
from .strategies import generators, powers


@holds(40, random=generators, classes=st.integers(2, 12), factor=powers(-2, 2))
def test_odds_that_agree_give_their_probabilities(random, classes, factor):
    p = random.dirichlet(np.ones(classes), size=3)
    margins = np.log(p[:, :, None] / p[:, None]) / factor
    np.testing.assert_allclose(joined_probabilities(margins, factor), p, 1e-9)
