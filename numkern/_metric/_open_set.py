"""The output of an open-set metric: the learned functions beside the input's own columns."""

from dataclasses import dataclass
from typing import Self

from .._inputs import Columns, Domain, Table
from .._operators import Functions, InputColumns
from .._state import Record, as_array, as_tuple, check_fields, require
from .._typing import Array, Matrix
from ..backends import Backend, to_host

#: The input's share of the output's variance: the functions get half its spread.
OPEN_SHARE = 0.8


def input_width(domain: Domain) -> int:
    """Return how many columns the kernel reads; refuse any input but a table."""
    if not isinstance(domain, Table):
        raise ValueError(
            "open_set=True keeps the geometry of a numeric table's columns, and X is a sequence of "
            "objects or a precomputed kernel. Use open_set=False."
        )
    return domain.width if domain.read is None else len(domain.read)


def centred_columns(X: Matrix, columns: Columns, backend: Backend) -> tuple[InputColumns, Array]:
    """Return some columns about the mean of X, and their values on X."""
    values = InputColumns(columns).on(backend.host)(to_host(X))
    mean = values.mean(axis=0)
    return InputColumns(columns, mean), values - mean


def columns_read(domain: Domain) -> Columns:
    """Return the columns of a table that the kernel reads."""
    assert isinstance(domain, Table)
    return domain.read


@dataclass(frozen=True)
class OpenSet:
    """The maps from the learned functions, and from the input's columns, to the output."""

    columns: InputColumns
    from_functions: Array
    from_input: Array

    @property
    def width(self) -> int:
        return int(self.from_input.shape[1])

    def outputs(self, learned: Functions) -> tuple[Functions, Functions]:
        """Return the functions whose values add up to the output."""
        return learned.combine(self.from_functions), Functions(self.columns, self.from_input)

    def state(self) -> Record:
        """Return the fields to save."""
        return {
            "columns": as_array(self.columns.columns),
            "origin": self.columns.origin,
            "from_functions": self.from_functions,
            "from_input": self.from_input,
        }

    @classmethod
    def restore(cls, saved: Record, domain: Domain, sizes: dict[str, int]) -> Self:
        """Undo `state`, for rows of that domain."""
        require(isinstance(domain, Table), "open_set")
        assert isinstance(domain, Table)
        fields = {
            "columns": "index? read",
            "origin": "real read",
            "from_functions": "real outputs width",
            "from_input": "real read width",
        }
        check_fields(
            saved, fields, sizes | ({"read": domain.width} if saved["columns"] is None else {})
        )
        positions = as_tuple(saved["columns"])
        require(max(positions or [0]) < domain.width, "columns")
        columns = InputColumns(positions, saved["origin"])
        return cls(columns, saved["from_functions"], saved["from_input"])
