"""Kernels: the base class, the compiled families, and a bank of them."""

from ._bank import kernel_bank
from ._base import Kernel
from ._discrete import Spectrum, Tanimoto
from ._polynomial import Linear, Polynomial
from ._stationary import RBF, AnisotropicRBF, Chi2, Laplacian, Matern

__all__ = [
    "RBF",
    "AnisotropicRBF",
    "Chi2",
    "Kernel",
    "Laplacian",
    "Linear",
    "Matern",
    "Polynomial",
    "Spectrum",
    "Tanimoto",
    "kernel_bank",
]
