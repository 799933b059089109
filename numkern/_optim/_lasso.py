"""Coding rows over a dictionary, from the atoms' Gram matrix and their inner products."""

from dataclasses import dataclass
from typing import Protocol

from .._history import warn_unconverged
from .._typing import Array
from ..backends import Backend


class Coder(Protocol):
    """Chooses each row's code a, to make ½aᵀGa − aᵀh + alpha·‖a‖₁ small."""

    @property
    def alpha(self) -> float:
        """The price of a code's ℓ1 norm. An atom of unit norm and less correlation is not used."""

    def encode(self, gram: Array, correlations: Array, backend: Backend) -> Array:
        """Return the codes on the device, for G and a row h of `correlations` each."""


@dataclass(frozen=True)
class Lasso:
    """Implements `Coder` by the exact minimiser, and warns where that was not found."""

    alpha: float

    def encode(self, gram: Array, correlations: Array, backend: Backend) -> Array:
        codes, failed = backend.lasso(gram, correlations, self.alpha)
        if failed:
            warn_unconverged(
                "The lasso",
                f"{failed} of {len(codes)} rows are not optimal",
                "The Gram matrix is nearly singular, or the correlations lie outside its range; "
                "raise alpha.",
            )
        return codes
