"""A kernel with all its parameters fixed, in the form in which it is evaluated and saved."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from .._inputs import Domain
from .._state import Record, check_fields, require
from .._typing import Array
from ._links import LINKS, Link, Power
from ._pairwise import PAIRWISE, Pairwise


@dataclass(frozen=True)
class FixedKernel:
    """A link on top of a pairwise quantity."""

    pairwise: Pairwise
    link: Link = field(default_factory=Power)
    #: Whether a fit may change the scales of its inner product.
    learnable: bool = False

    def state(self) -> Record:
        """Return the fields to save."""
        return {
            "measure": PAIRWISE.tag_of(self.pairwise, "a model whose kernel is your own code"),
            **self.pairwise.state(),
            "link": LINKS.tag_of(self.link, "this kernel"),
            **self.link.state(),
            "learnable": self.learnable,
        }

    @classmethod
    def restore(cls, saved: Record, domain: Domain) -> "FixedKernel":
        """Undo `state`, for rows of that domain."""
        check_fields(saved, {"learnable": "flag"}, {})
        pairwise = PAIRWISE[saved["measure"]].restore(saved, domain)
        return cls(pairwise, LINKS[saved["link"]].restore(saved), saved["learnable"])


def sum_state(kernels: Sequence[FixedKernel], weights: Array) -> Record:
    """Return the fields of a weighted sum of kernels."""
    return {"terms": [kernel.state() for kernel in kernels], "term_weights": weights}


def restore_sum(saved: Record, domain: Domain) -> tuple[tuple[FixedKernel, ...], Array]:
    """Undo `sum_state`."""
    require(isinstance(saved["terms"], list), "terms")
    check_fields(saved, {"term_weights": "real terms"}, {"terms": len(saved["terms"])})
    require(saved["term_weights"].min() > 0, "term_weights")
    kernels = tuple(FixedKernel.restore(term, domain) for term in saved["terms"])
    return kernels, saved["term_weights"]
