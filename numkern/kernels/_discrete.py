"""The kernels of fingerprints and of strings."""

from typing import Any

from .._checks import check_integer
from .._inputs import Reads
from .._operators import FixedKernel, KmerCosine, MinMaxRatio, Sample
from .._state import PARAMETERS
from ._base import CompiledKernel


@PARAMETERS.tagged("tanimoto")
class Tanimoto(CompiledKernel):
    """The kernel Σ min(x, x′) / Σ max(x, x′), for bits or non-negative counts.

    On bits, such as molecular fingerprints, it is the Jaccard index, and is computed on packed
    words. It is 1 between two zero rows.

    Parameters
    ----------
    columns, name
        As for `RBF`.
    """

    _non_negative = True

    def __init__(self, *, columns: Any = None, name: str | None = None) -> None:
        self.columns = columns
        self.name = name

    def _compile(self, sample: Sample) -> FixedKernel:
        return FixedKernel(MinMaxRatio(sample.positions(self.columns)))


@PARAMETERS.tagged("spectrum")
class Spectrum(CompiledKernel):
    """The cosine between two strings' counts of each run of k letters. X is a sequence of strings.

    Case matters. A string shorter than k has no runs, and its kernel is 0, even with itself.

    Parameters
    ----------
    k : int, default=3
    name
        As for `RBF`.
    """

    def __init__(self, k: int = 3, *, name: str | None = None) -> None:
        self.k = k
        self.name = name

    def _compiled_reads(self) -> Reads:
        return Reads(tables=False, objects=True)

    def _compile(self, sample: Sample) -> FixedKernel:
        return FixedKernel(KmerCosine(check_integer("k", self.k)))
