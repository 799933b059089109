"""The predictive distribution of each target, from those of the outputs that were fitted for it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._blocks import spaced_rows
from .._gp import Layout
from .._holdout import LEVELS, pinball_losses
from .._state import Record, check_fields
from .._typing import Array
from ..backends import Backend
from ._model import Model
from ._noise import Judged, Noise
from ._outcomes import HeldOut, Predicted
from ._response import Standardiser
from ._support import Support
from ._warps import Warp, with_warps

_QUANTILE_SHARES = np.linspace(0, 1, 5)
_MOST_JUDGED = 2048


@dataclass(frozen=True)
class Distribution:
    """A warped target's mean and quantiles are weighted means of those of its two outputs.

    The arrays have a column for each warp, a row for each way, and a last one for copies.
    """

    standardiser: Standardiser
    support: Support
    noise: Noise
    warps: tuple[Warp, ...]
    smears: Array
    mean_shares: Array
    quantile_shares: Array

    @classmethod
    def calibrate(
        cls,
        held_out: HeldOut,
        standardiser: Standardiser,
        model: Model | None,
        backend: Backend,
    ) -> Self:
        """Learn it from the held-out rows."""
        rows, warps = held_out.rows, held_out.warps
        Y = with_warps(standardiser.apply(rows.Y), warps)
        noise, judged = Noise.calibrate(held_out, Y, model, backend)
        mixes = np.ones((3, len(held_out.trials) + 1, len(warps)))
        for case, own in enumerate(judged if warps else []):
            mixes[:, case] = _mixes(own, noise, warps, backend).T
        last = held_out.trials[-1]
        support = Support.of(rows.Y, rows.weight, np.isin(rows.point, last.held) & last.is_later)
        return cls(standardiser, support, noise, warps, *mixes)

    def means(self, new: Predicted) -> Array:
        """Return the mean of each row and target."""
        new = self.noise.with_copies(new)
        cases = self._cases(new)
        means, warped = np.hsplit(new.values.copy(), [len(self.standardiser.mean)])
        for k, warp in enumerate(self.warps):
            smeared = warp.undo(warped[:, k], self.smears[cases, k])
            means[:, warp.target] += self.mean_shares[cases, k] * (smeared - means[:, warp.target])
        return self.support.clip(self.standardiser.undo(means), new.is_beyond)

    def quantiles(self, new: Predicted, levels: Array, backend: Backend) -> Array:
        """Return those of each row and target, on a last axis."""
        new = self.noise.with_copies(new)
        self.noise.warn_of_few_rows(new, levels)
        cases = self._cases(new)
        by_output = self.noise.quantiles(new, levels, backend)
        quantiles, warped = np.hsplit(by_output, [len(self.standardiser.mean)])
        for k, warp in enumerate(self.warps):
            shares = self.quantile_shares[cases, k, None]
            quantiles[:, warp.target] *= 1 - shares
            quantiles[:, warp.target] += shares * warp.undo(warped[:, k])
        by_level = self.support.snap(self.standardiser.undo(quantiles.mT))
        return self.support.clip(by_level, new.is_beyond).mT

    def leading_outputs(self) -> Array:
        """Return, for each target, the output that has more of a say in its mean."""
        outputs = np.arange(len(self.standardiser.mean))
        for k, warp in enumerate(self.warps):
            if self.mean_shares[0, k] > 0.5:
                outputs[warp.target] = len(outputs) + k
        return outputs

    def slopes(self, new: Predicted) -> Array:
        """Return how fast each target moves with its leading output."""
        slopes = np.tile(self.standardiser.scale, (len(new.values), 1))
        for target, output in enumerate(self.leading_outputs()):
            if (k := output - slopes.shape[1]) >= 0:
                distances = self.warps[k].distances(new.values[:, output])
                slopes[:, target] *= self.warps[k].scale * self.smears[0, k] * distances
        return slopes

    def _cases(self, new: Predicted) -> Array:
        return np.where(new.is_copy, -1, np.where(new.leads > 0, len(self.noise.errors), new.ways))

    def state(self) -> Record:
        """Return the fields to save, but for the standardiser."""
        own = {"support": self.support.state(), "warps": [warp.state() for warp in self.warps]}
        return self.noise.state() | own | {name: getattr(self, name) for name in _MIXES}

    @classmethod
    def restore(cls, saved: Record, standardiser: Standardiser, model: Model | None) -> Self:
        """Undo `state`."""
        targets = len(standardiser.mean)
        warps = tuple(Warp.restore(own, targets) for own in saved["warps"])
        ways, undated = (1, 1) if model is None else (len(model.ways), model.ways.undated)
        sizes = {"cases": ways + 1, "warps*": len(warps)}
        check_fields(saved, dict.fromkeys(_MIXES, "real cases warps*"), sizes)
        layout = Layout(0) if model is None else model.point_map.layout
        noise = Noise.restore(saved, layout, undated, targets + len(warps))
        support = Support.restore(saved["support"], targets)
        return cls(standardiser, support, noise, warps, *(saved[name] for name in _MIXES))


_MIXES = ("smears", "mean_shares", "quantile_shares")


def _mixes(judged: Judged, noise: Noise, warps: tuple[Warp, ...], backend: Backend) -> Array:
    """Return a row for each warp: its smear, and its shares of the mean and of the quantiles."""
    rows, said = judged
    some = spaced_rows(len(rows), _MOST_JUDGED)
    quantiles = noise.quantiles(said.take(some), LEVELS, backend)
    mixes = []
    for output, warp in enumerate(warps, rows.Y.shape[1] - len(warps)):
        y = rows.Y[:, warp.target]
        plain, warped = said.values[:, [warp.target, output]].T
        smear = rows.mass @ warp.distances(rows.Y[:, output])
        smear /= rows.mass @ warp.distances(warped)
        change = warp.undo(warped, smear) - plain
        mean_share = rows.mass @ (change * (y - plain)) / (rows.mass @ change**2 or 1)

        both = np.array([quantiles[:, warp.target], warp.undo(quantiles[:, output])])
        mixed = (np.tensordot([1 - share, share], both, 1) for share in _QUANTILE_SHARES)
        losses = [rows.mass[some] @ pinball_losses(y[some], own, LEVELS) for own in mixed]
        mixes.append((smear, np.clip(mean_share, 0, 1), _QUANTILE_SHARES[np.argmin(losses)]))
    return np.array(mixes)
