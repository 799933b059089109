"""The fit of a small table: a blend of three kernel machines on all of its points."""

from ._fit import fit_exactly, fits_in_memory

__all__ = ["fit_exactly", "fits_in_memory"]
