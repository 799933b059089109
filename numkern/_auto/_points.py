"""From the rows of a table to points."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from .._digests import find_sorted
from .._gp import Layout
from .._state import Record, Registry, check_fields, require
from .._table import (
    FEWEST_NAMES,
    UNSEEN,
    Categories,
    Encoding,
    Numbers,
    RawTable,
    Scalings,
    may_be_codes,
)
from .._typing import Array
from ..backends import Backend
from ._given_kernels import GivenKernel, KernelFeatures
from ._sparse_features import PoolFeatures, TextFeatures, log_lengths

Block = KernelFeatures | TextFeatures | PoolFeatures
_BLOCKS = Registry(kernel=KernelFeatures, text=TextFeatures, pool=PoolFeatures)


def numeric_columns(encoding: Encoding, taken: set[int]) -> list[int]:
    """Return the positions of the columns that become numbers, unless a kernel has `taken` them."""
    return [j for j, encoder in encoding.encoders.items() if not (encoder.is_coded or j in taken)]


@dataclass(frozen=True)
class PointMap:
    """Each column of the table becomes scaled numbers, a code, or a block of features.

    Numbers that may be codes become both, and the fit learns which reading matters. Wording becomes
    a block, and its length a number.
    """

    encoding: Encoding
    scalings: Scalings
    coded: tuple[int, ...]
    also_coded: dict[int, Array]  # the sorted values of such numbers
    features: tuple[Block, ...]
    layout: Layout = field(init=False)
    _numeric: list[int] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        encoders = [self.encoding.encoders[j] for j in self.coded]
        levels = tuple(len(each.levels) for each in encoders if isinstance(each, Categories))
        levels += tuple(map(len, self.also_coded.values()))
        widths = tuple(block.width for block in self.features)
        taken = {j for block in self.features for j in block.columns}
        ceilings = tuple(self.scalings.ceilings.tolist())
        object.__setattr__(self, "layout", Layout(len(ceilings), levels, widths, ceilings))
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
        others: Sequence[Block] = (),
    ) -> Self:
        """Learn from distinct weighted rows, given the blocks that are no kernel's."""
        parsed = encoding.parse(table)
        taken = {j for given in kernels for j in given.columns}
        numbers = _numbers(encoding, numeric_columns(encoding, taken), table, parsed)
        scalings = Scalings.learn(numbers.T, mass)
        # A code in which all points differ says nothing about any other point.
        columns = list(zip(encoding.encoders.items(), parsed.T, strict=False))
        too_many = max(len(parsed), FEWEST_NAMES)
        coded = [j for (j, each), x in columns if each.is_coded and len(np.unique(x)) < too_many]
        also_coded = {
            j: np.unique(each.filled(x))
            for (j, each), x in columns
            if isinstance(each, Numbers) and j not in taken and may_be_codes(x)
        }
        features = (KernelFeatures.learn(k, encoding, table, landmarks, backend) for k in kernels)
        return cls(encoding, scalings, tuple(coded), also_coded, (*features, *others))

    def __call__(self, table: RawTable, parsed: Array | None = None) -> Array:
        """Return the points of a block of rows, which may have been parsed already."""
        encoding = self.encoding
        parsed = encoding.parse(table) if parsed is None else parsed
        smooth, ranked = self.scalings(_numbers(encoding, self._numeric, table, parsed))
        codes = [encoding.expand(parsed, self.coded)]
        for j, values in self.also_coded.items():
            is_known, places = find_sorted(values, encoding.expand(parsed, [j])[:, :1])
            codes.append(np.where(is_known, places, UNSEEN))
        features = [block(encoding, table) for block in self.features]
        points = np.hstack([smooth, ranked, *codes, *features], dtype=np.float32)
        return np.ascontiguousarray(points)

    def origins(self) -> list[tuple[int, ...]]:
        """Return, for each column of the points, the columns of the table that it comes from."""
        numbers = _sources(self.encoding, self._numeric)[self.scalings.kept].tolist()
        of_features = [each for block in self.features for each in [block.columns] * block.width]
        return [(j,) for j in (*numbers, *numbers, *self.coded, *self.also_coded)] + of_features

    def state(self) -> Record:
        """Return the fields to save, but for the encoding."""
        return {
            "scalings": self.scalings.state(),
            "coded": np.array(self.coded, int),
            "also_coded": [{"column": j, "values": own} for j, own in self.also_coded.items()],
            "features": [
                {"kind": _BLOCKS.tag_of(block, "this block"), **block.state()}
                for block in self.features
            ],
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
        features = tuple(_BLOCKS[own["kind"]].restore(own, encoding) for own in saved["features"])
        numeric = numeric_columns(encoding, {j for block in features for j in block.columns})
        scalings = Scalings.restore(saved["scalings"], len(_sources(encoding, numeric)))
        return cls(encoding, scalings, tuple(coded), also_coded, features)


def _numbers(encoding: Encoding, numeric: list[int], table: RawTable, parsed: Array) -> Array:
    """Return the columns that are to be scaled."""
    expanded = encoding.expand(parsed, numeric)
    lengths = log_lengths(encoding, table)
    return np.hstack([expanded, *lengths]) if lengths else expanded


def _sources(encoding: Encoding, numeric: list[int]) -> Array:
    """Return the position in the table from which each of the `_numbers` comes."""
    return np.append(encoding.sources(numeric), np.array(encoding.worded, int))
