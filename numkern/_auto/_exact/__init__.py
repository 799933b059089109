"""The fit of a small table: a blend of three kernel machines on all of its points."""

from ._fit import fit_exactly

__all__ = ["fit_exactly"]
