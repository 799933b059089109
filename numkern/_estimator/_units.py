"""Finding a column whose units drown the others, in a distance that does not scale them."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from .._inputs import Domain
from .._typing import Array, Matrix
from .._warnings import warn

_ROWS = 100
_FEWEST_ROWS = 20  # fewer do not show a column's spread
_MOST_COLUMNS = 1000  # a wider table usually has one unit, and its sample would need memory
_DROWNING = 30  # times the usual spread, at which a usual column has a thousandth of the weight


def warn_of_units(X: Matrix, order: Array, domain: Domain, names: Sequence[str] | None) -> None:
    """Warn if one column spreads far more widely than most, on the first rows in `order`."""
    if sparse.issparse(X) or X.shape[1] > _MOST_COLUMNS or len(order) < _FEWEST_ROWS:
        return
    # Unlike a deviation, the deciles ignore a far row, which does no harm to a bounded kernel.
    low, high = np.quantile(domain.rows_at(X, order[:_ROWS]).astype(float), [0.1, 0.9], axis=0)
    spreads = high - low
    if not spreads.any():
        return
    widest = int(spreads.argmax())
    usual = np.quantile(spreads[spreads > 0], 0.5, method="lower")
    if spreads[widest] / _DROWNING > usual:
        warn(
            f"Column {widest if names is None else names[widest]!r} of X spreads far more widely "
            "than most, so it drowns them under the default kernel. Standardise the columns, or "
            "give a kernel, such as RBF('median', 0.8), if their units are meant."
        )
