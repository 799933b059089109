"""What a fitted convex model claims, as plain data that a verifier can check."""

from dataclasses import dataclass, fields
from typing import Self

from .._operators import FixedKernel
from .._state import Record, check_fields
from .._typing import Array, Matrix


@dataclass(frozen=True)
class Witness:
    """Dual variables on some training rows. Any values give true bounds; good ones, tight ones."""

    rows: Array  # positions in X
    duals: Array  # in the layout of ``dual_coef_``; for a regressor, of the standardised y
    beta: Array  # the enclosing ball's dual variables,
    center: Array  # and the coefficients of the centre of the model's own ball

    def state(self) -> Record:
        """Return the fields to save."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def restore(cls, saved: Record, sizes: dict[str, int]) -> Self:
        """Undo `state`."""
        declared = {
            "rows": "index witnesses",
            "duals": "real others witnesses",
            "beta": "real witnesses",
            "center": "real witnesses",
        }
        check_fields(saved, declared, sizes)
        return cls(**{name: saved[name] for name in declared})


@dataclass(frozen=True)
class ClassData:
    """Classes 0, 1, ..., with a machine for each pair, under the hinge or its square."""

    labels: Array
    squared: bool


@dataclass(frozen=True)
class RealData:
    """Numbers, under the ε-insensitive loss on (y − center) / scale."""

    y: Array
    center: float
    scale: float
    epsilon: float


@dataclass(frozen=True)
class Claim:
    """A problem on some `rows` of X, and a model that is said to solve it.

    `data`, `costs` and `coefficients` have an entry for each of the rows.
    """

    X: Matrix
    rows: Array
    data: ClassData | RealData
    costs: Array
    kernels: list[FixedKernel] | None  # None if X holds their values
    names: list[str]
    jitter: Array
    norm: float | None  # p, if the weights' p-norm stands for the squared radius

    weights: Array
    coefficients: Array  # in the layout of ``dual_coef_``
    intercepts: Array
    witness: Witness
    #: What may be allocated beside all this.
    spare_bytes: int
    #: Whether X holds the features that the model makes of a raw table.
    is_encoded: bool
