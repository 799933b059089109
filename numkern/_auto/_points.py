"""From the rows of a table to points."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from .._digests import find_sorted
from .._gp import Layout
from .._state import Record, check_fields, require
from .._table import UNSEEN, Categories, Encoding, Numbers, RawTable, Scalings, may_be_codes
from .._typing import Array
from ..backends import Backend
from ._given_kernels import GivenKernel, KernelFeatures


def numeric_columns(encoding: Encoding, taken: set[int]) -> list[int]:
    """Return the positions of the columns that become numbers, unless a kernel has `taken` them."""
    return [j for j, encoder in encoding.encoders.items() if not (encoder.is_coded or j in taken)]


@dataclass(frozen=True)
class PointMap:
    """Each column of the table becomes scaled numbers, a code, or some kernels' features.

    Numbers that may be codes become both, and the fit learns which reading matters.
    """

    encoding: Encoding
    scalings: Scalings
    coded: tuple[int, ...]
    also_coded: dict[int, Array]  # the sorted values of such numbers
    features: tuple[KernelFeatures, ...]
    layout: Layout = field(init=False)
    _numeric: list[int] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        encoders = [self.encoding.encoders[j] for j in self.coded]
        levels = tuple(len(each.levels) for each in encoders if isinstance(each, Categories))
        levels += tuple(map(len, self.also_coded.values()))
        widths = tuple(block.width for block in self.features)
        taken = {j for block in self.features for j in block.columns}
        object.__setattr__(self, "layout", Layout(len(self.scalings.kept), levels, widths))
        object.__setattr__(self, "_numeric", numeric_columns(self.encoding, taken))

    @classmethod
    def learn(
        cls,
        encoding: Encoding,
        table: RawTable,
        mass: Array,
        kernels: list[GivenKernel],
        landmarks: int,
        backend: Backend,
    ) -> Self:
        """Learn from distinct weighted rows."""
        parsed = encoding.parse(table)
        taken = {j for given in kernels for j in given.columns}
        scalings = Scalings.learn(encoding.expand(parsed, numeric_columns(encoding, taken)).T, mass)
        # A code in which all points differ says nothing about any other point.
        columns = list(zip(encoding.encoders.items(), parsed.T, strict=True))
        coded = [j for (j, each), x in columns if each.is_coded and len(np.unique(x)) < len(x)]
        also_coded = {
            j: np.unique(each.filled(x))
            for (j, each), x in columns
            if isinstance(each, Numbers) and j not in taken and may_be_codes(x)
        }
        features = (KernelFeatures.learn(k, encoding, table, landmarks, backend) for k in kernels)
        return cls(encoding, scalings, tuple(coded), also_coded, tuple(features))

    def __call__(self, table: RawTable, parsed: Array | None = None) -> Array:
        """Return the points of a block of rows, which may have been parsed already."""
        encoding = self.encoding
        parsed = encoding.parse(table) if parsed is None else parsed
        smooth, ranked = self.scalings(encoding.expand(parsed, self._numeric))
        codes = [encoding.expand(parsed, self.coded)]
        for j, values in self.also_coded.items():
            is_known, places = find_sorted(values, encoding.expand(parsed, [j])[:, :1])
            codes.append(np.where(is_known, places, UNSEEN))
        features = [block(encoding, table) for block in self.features]
        points = np.hstack([smooth, ranked, *codes, *features], dtype=np.float32)
        return np.ascontiguousarray(points)

    def origins(self) -> list[tuple[int, ...]]:
        """Return, for each column of the points, the columns of the table that it comes from."""
        numbers = self.encoding.sources(self._numeric)[self.scalings.kept].tolist()
        of_features = [block.columns for block in self.features for _ in range(block.width)]
        return [(j,) for j in (*numbers, *numbers, *self.coded, *self.also_coded)] + of_features

    def state(self) -> Record:
        """Return the fields to save, but for the encoding."""
        return {
            "scalings": self.scalings.state(),
            "coded": np.array(self.coded, int),
            "also_coded": [{"column": j, "values": own} for j, own in self.also_coded.items()],
            "features": [block.state() for block in self.features],
        }

    @classmethod
    def restore(cls, saved: Record, encoding: Encoding) -> Self:
        """Undo `state`."""
        check_fields(saved, {"coded": "index codes*"}, {})
        coded = saved["coded"].tolist()
        may_be_coded = [j for j, encoder in encoding.encoders.items() if encoder.is_coded]
        require(coded == [j for j in may_be_coded if j in coded], "coded")
        for own in saved["also_coded"]:
            check_fields(own, {"column": "index", "values": "real values"}, {})
            require(isinstance(encoding.encoders[own["column"]], Numbers), "also_coded")
        also_coded = {own["column"]: own["values"] for own in saved["also_coded"]}
        features = tuple(KernelFeatures.restore(block, encoding) for block in saved["features"])
        numeric = numeric_columns(encoding, {j for block in features for j in block.columns})
        scalings = Scalings.restore(saved["scalings"], len(encoding.sources(numeric)))
        return cls(encoding, scalings, tuple(coded), also_coded, features)
