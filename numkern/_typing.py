"""Type aliases, and one constant, shared by the whole package."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
#: Validated rows: a dense array or a CSR matrix. SciPy ships no types for the latter.
Matrix: TypeAlias = Any

#: A floor for denominators, far enough from underflow that ordinary numerators stay finite.
TINY = 1e-300
