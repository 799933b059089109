"""Kernel functions, and the default bank of them."""

from ._bank import kernel_bank
from ._families import RBF, AnisotropicRBF, Chi2, Laplacian, Linear, Polynomial

__all__ = ["RBF", "AnisotropicRBF", "Chi2", "Laplacian", "Linear", "Polynomial", "kernel_bank"]
