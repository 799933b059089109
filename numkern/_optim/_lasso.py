"""Coding rows over a dictionary, from the atoms' Gram matrix and their inner products."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from .._history import warn_unconverged
from .._typing import TINY, Array
from ..backends import Backend, to_host

_UNIT = 1e-12  # an atom's length is 1 but for rounding within this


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
    positive: bool = False

    def encode(self, gram: Array, correlations: Array, backend: Backend) -> Array:
        codes, failed = backend.lasso(gram, correlations, self.alpha, self.positive)
        if failed:
            warn_unconverged(
                "The lasso",
                f"{failed} of {len(codes)} rows are not optimal",
                "The Gram matrix is nearly singular, or the correlations lie outside its range; "
                "raise alpha.",
            )
        return codes


@dataclass(frozen=True)
class MatchingPursuit:
    """Implements `Coder` by orthogonal matching pursuit, with at most `n_nonzero` atoms a row.

    The atom at the least angle to the residual enters, and all coefficients are fitted again. If
    they must be `positive`, one that falls to zero leaves, as in Lawson and Hanson's method.
    """

    n_nonzero: int
    positive: bool = False
    alpha: float = 0.0

    def encode(self, gram: Array, correlations: Array, backend: Backend) -> Array:
        lengths = np.sqrt(to_host(gram.diagonal()).clip(TINY))
        if np.abs(lengths - 1).max() <= _UNIT:  # spares two passes over the codes
            return self._of_unit_atoms(gram, correlations, backend)
        lengths = backend.put(lengths)
        cosines = backend.put(gram) / lengths / lengths[:, None]
        return self._of_unit_atoms(cosines, correlations / lengths, backend) / lengths

    def _of_unit_atoms(self, gram: Array, correlations: Array, backend: Backend) -> Array:
        # A greedy code claims no optimum, so no row can fail to reach it.
        return backend.lasso(gram, correlations, 0.0, self.positive, self.n_nonzero)[0]
