"""What a term of a kernel does. Its arrays are batches of one precision, on the device."""

from typing import ClassVar, NamedTuple, Protocol, Self

from .._state import Record, Registry
from .._typing import Array
from ..backends import Backend

#: Each has a class method ``restore(saved, layout)``, which undoes its `state`.
TERMS = Registry()


class Prior(NamedTuple):
    """The deviation of a parameter's logarithm, and the unit in which a search moves that."""

    deviation: float
    unit: float


#: Wide enough to matter only on tiny tables.
AMPLITUDE_PRIOR = Prior(2.0, 0.56)
FIRST_AMPLITUDE = 0.4966  # two terms then explain about all of a standardised target


class Term(Protocol):
    """A positive semi-definite kernel on points."""

    #: Whether it is `amplitude` between a point and itself, and falls with their distance.
    is_local: ClassVar[bool]

    @property
    def amplitude(self) -> float:
        """About its value between a point and itself."""

    def columns(self, points: Array) -> Array:
        """Return what `fill` needs of the points, with a column for each."""

    def fill(self, A: Array, B: Array, out: Array, backend: Backend, lower: bool = False) -> None:
        """Write its values between two sets of `columns`; if `lower`, that triangle is enough."""

    def relevance(self) -> Array:
        """Return how fast it changes with each column of the points."""

    def state(self) -> Record:
        """Return the fields to save."""


class TunableTerm(Term, Protocol):
    """A term with positive parameters, of which the first is the amplitude."""

    def priors(self) -> list[Prior]:
        """Return one for each parameter."""

    def moved(self, factors: Array) -> Self:
        """Return the term with its parameters multiplied by those."""

    def slopes(self, A: Array, K: Array, M: Array, U: Array, backend: Backend) -> Array:
        """Return the gradient of Σ K·(M − UᵀU) below the diagonals, in the parameters' logarithms.

        K holds its values among the `columns` A, and may be overwritten.
        """
