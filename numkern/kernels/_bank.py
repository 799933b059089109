"""A bank of kernels for each view."""

from collections.abc import Mapping, Sequence
from typing import Any

from .._warnings import warn
from ._base import Kernel
from ._polynomial import StandardPolynomial
from ._stationary import RBF

# Halving the width is a cheap step for the fused map. A narrower kernel would be nearly diagonal,
# act as a ridge, and draw weight even on noise.
_WIDTHS = (0.25, 0.5, 1.0, 2.0, 4.0)
_DEGREES = (1, 2, 3)


def kernel_bank(views: Mapping[str, Any] | Sequence[Any] | None = None) -> list[Kernel]:
    """Return eight kernels for each view of the data.

    They are five RBFs, from a quarter to four times the median distance wide, and normalised
    polynomials of degrees 1 to 3 of the standardised columns. None depends on the data's overall
    scale or shift.

    Parameters
    ----------
    views : dict of name to columns, or list of columns, optional
        Columns are given as for `RBF`. By default there is one view, of all columns.

    Returns
    -------
    list of kernels, named like ``"genes: rbf(width=0.5)"``.
    """
    if views is None:
        return _view("", None)
    if isinstance(views, list | tuple):
        views = {f"view {k}": columns for k, columns in enumerate(views)}
    if not isinstance(views, Mapping) or not views:
        raise TypeError(f"views must be a non-empty dict of name to columns, got {views!r}.")
    for name, columns in views.items():
        if sum(length > 1 for length in getattr(columns, "shape", ())) > 1:
            warn(
                f"views[{name!r}] is a table, and its cells are read as positions of columns. Join "
                "the views into X with np.hstack, and give each one's columns, as in slice(0, 9)."
            )
    return [kernel for name, columns in views.items() for kernel in _view(f"{name}: ", columns)]


def _view(prefix: str, columns: Any) -> list[Kernel]:
    return [
        *(RBF("median", w, columns=columns, name=f"{prefix}rbf(width={w:g})") for w in _WIDTHS),
        *(
            StandardPolynomial(d, columns=columns, name=f"{prefix}polynomial(degree={d})")
            for d in _DEGREES
        ),
    ]
