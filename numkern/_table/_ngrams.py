"""Texts as sparse rows of their character n-grams, which serve any language, and molecules.

scikit-learn's vectorisers make a Python string of every n-gram, which takes ten times as long.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from .._digests import find_sorted
from .._state import Record, check_fields, require
from .._typing import Array

#: The characters of a text that are read, which bound the time and the memory of a row.
LONGEST_TEXT = 4000

_LONGEST_NGRAM = 5
# Of the inverse document frequency. Words do best with 1, and molecules with 0.
_RARITY_POWER = 0.5
# Saved models hold the hashes, so this never changes. It is odd, and has no pattern in its bits.
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_BLOCK_CHARACTERS = 2**11


@dataclass(frozen=True)
class Ngrams:
    """The sorted hashes of the n-grams that some training texts share, and their weights."""

    hashes: Array
    weights: Array

    @classmethod
    def learn(cls, texts: Sequence[str]) -> Self:
        """Learn from distinct texts."""
        found = [_distinct_in_each(*_hashed(block)) for block in _in_blocks(texts)]
        hashes, holders = np.unique(np.concatenate(found), return_counts=True)
        shared = holders >= min(len(texts), 2)
        return cls(hashes[shared], rarity_weights(holders[shared], len(texts)))

    @staticmethod
    def counts(texts: Sequence[str]) -> Array:
        """Return about how many n-grams each text has."""
        return _LONGEST_NGRAM * np.fromiter(map(len, texts), int).clip(1, LONGEST_TEXT)

    def __len__(self) -> int:
        return len(self.hashes)

    def __call__(self, texts: Sequence[str]) -> sparse.csr_array:
        """Return a row for each text, in which an n-gram counts less each time that it recurs."""
        return sparse.vstack(list(map(self._rows, _in_blocks(texts))), format="csr")

    def _rows(self, texts: Sequence[str]) -> sparse.csr_array:
        hashes, owners = _hashed(texts)
        distinct, inverse = np.unique(hashes, return_inverse=True)  # sorted, they are found faster
        is_known, places = (each[inverse] for each in find_sorted(self.hashes, distinct))
        where = owners[is_known], places[is_known].astype(np.int32)
        rows = sparse.csr_array((np.ones(len(where[0]), "f"), where), (len(texts), len(self)))
        rows.sum_duplicates()  # which SciPy 1.13.0 leaves undone
        rows.data[:] = (1 + np.log(rows.data, dtype=float)) * self.weights[rows.indices]
        return rows

    def state(self) -> Record:
        """Return the fields to save."""
        return {"hashes": self.hashes, "weights": self.weights}

    @classmethod
    def restore(cls, saved: Record) -> Self:
        """Undo `state`."""
        check_fields(saved, {"hashes": "digest ngrams", "weights": "real ngrams"}, {})
        require((saved["hashes"][1:] > saved["hashes"][:-1]).all(), "hashes")
        return cls(saved["hashes"], saved["weights"])


def rarity_weights(holders: Array, rows: int) -> Array:
    """Return the weights of the terms that so many of some rows hold."""
    return np.asarray((1 + np.log(rows / holders)) ** _RARITY_POWER)


def _in_blocks(texts: Sequence[str]) -> Iterator[list[str]]:
    """Yield a few texts at a time, each between spaces so that its ends are those of words."""
    block: list[str] = []
    size = 0
    for text in texts:
        block.append(f" {text[:LONGEST_TEXT]} ")
        size += len(block[-1])
        if size >= _BLOCK_CHARACTERS:
            yield block
            block, size = [], 0
    if block:
        yield block


def _hashed(texts: Sequence[str]) -> tuple[Array, Array]:
    """Return the hash of every n-gram, and the position of its text."""
    encoded = "".join(texts).encode("utf-32-le", errors="surrogatepass")
    characters = np.frombuffer(encoded, "<u4").astype(np.uint64) + np.uint64(1)
    owner = np.repeat(np.arange(len(texts), dtype=np.int32), list(map(len, texts)))
    running = np.zeros(len(characters), np.uint64)
    hashes, owners = [], []
    for last in range(min(_LONGEST_NGRAM, len(characters))):
        count = len(characters) - last
        running = running[:count] * _MULTIPLIER + characters[last:]
        is_within = owner[:count] == owner[last:]
        hashes.append(running[is_within])
        owners.append(owner[:count][is_within])
    return np.concatenate(hashes), np.concatenate(owners)


def _distinct_in_each(hashes: Array, owners: Array) -> Array:
    """Return each hash once for each text that has it."""
    distinct, inverse = np.unique(hashes, return_inverse=True)
    pairs = sparse.csr_array((np.ones(len(hashes), bool), (owners, inverse)))
    pairs.sum_duplicates()
    return np.asarray(distinct[pairs.indices])
