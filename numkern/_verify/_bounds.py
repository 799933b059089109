"""The two bounds on the optimum of ½·r²(θ)·‖w‖² + loss. docs/mathematics.md derives them."""

from dataclasses import dataclass

import numpy as np

from .._estimator import Claim
from .._typing import Array
from ._bank import Bank
from ._intervals import LIBRARY_ULPS, Interval, roundings
from ._kernels import Sum
from ._losses import Loss, on_simplex
from ._products import Coefficients, Multiplier


@dataclass(frozen=True)
class Bounds:
    """A claim, with its kernels and its loss."""

    claim: Claim
    bank: Bank
    loss: Loss
    multiplier: Multiplier

    def upper(self) -> float:
        """Return the objective of the model itself, in a ball about the witness's centre."""
        claim = self.claim
        loss = self.loss
        used = np.flatnonzero(claim.weights)
        kernel = Sum([self.bank.kernels[j] for j in used], claim.weights[used].tolist())
        ridge = (claim.weights * self.bank.ridges).sum()
        diagonal = kernel.diagonal + ridge
        center = self._on_all_rows(claim.witness.center)
        vectors = Coefficients(loss.labels, loss.coefficients, center[:, None])

        def task(rows: Array, products: Interval) -> Interval:
            margins = products[0, :, :-1]
            with_center = products[0, :, -1]
            slacks = loss.slacks(rows, margins)
            sums = [
                (loss.coefficients[rows] * margins).sum(),
                loss.value(rows, slacks.positive_part()),
                (center[rows] * with_center).sum(),
            ]
            return Interval.stack([*sums, (diagonal[rows] - 2 * with_center).max(), slacks.max()])

        rows = np.arange(len(claim.rows))
        parts = Interval.stack(
            list(self.multiplier.map(task, [kernel], ridge[None], vectors, rows))
        )
        sums = parts.sum(axis=0)
        squared_norm, value, center_norm = sums[0], sums[1], sums[2]
        farthest, worst_slack = parts[:, 3].max(), parts[:, 4].max()
        if worst_slack.high <= 0 and not loss.coefficients.any():  # a constant that fits
            return 0.0
        size = farthest + center_norm if claim.norm is None else _norm(claim.weights, claim.norm)
        return float((size * squared_norm * loss.factor * loss.factor * 0.5 + value).high)

    def lower(self) -> float:
        """Return the dual bound at the witness, once that is exactly feasible."""
        claim = self.claim
        bank = self.bank
        u = self.loss.feasible(self._on_all_rows(claim.witness.duals.T))
        beta = on_simplex(self._on_all_rows(claim.witness.beta))
        vectors = Coefficients(self.loss.labels, u, beta[:, None])

        def task(rows: Array, products: Interval) -> Interval:
            q = (u[rows] * products[:, :, :-1]).sum(axis=(1, 2))
            v = (beta[rows] * (self._diagonals(rows) - products[:, :, -1])).sum(axis=1)
            return Interval.stack([q, v])

        parts = self.multiplier.map(task, bank.kernels, bank.ridges, vectors, vectors.support)
        sums = Interval.stack(list(parts)).sum(axis=0)
        q = sums.high[0].clip(0)
        v = sums.low[1].clip(0)
        if claim.norm is None:
            most = self._most_in_unit_ball(q, v)
        else:
            most = _norm(q, _conjugate(claim.norm))
        return float((self.loss.dual_term(u) - most * 0.5).low)

    def _most_in_unit_ball(self, q: Array, v: Array) -> Interval:
        """Bound q·θ where r²(θ) ≤ 1, which implies v·θ ≤ 1 and θ_j·r²(K_j) ≤ 1.

        For any μ ≥ 0, it is then at most μ + Σ (q_j − μ·v_j)₊ / r²(K_j).
        """
        kernels = self.bank.kernels
        varies = [not kernel.is_constant() for kernel in kernels] | (self.claim.jitter > 0)
        radii = np.maximum(v, self._squared_radii())[varies]
        q = q[varies]
        v = v[varies]
        if not (radii > 0).all():
            return Interval.of(np.inf)
        candidates = np.append(q[v > 0] / v[v > 0], 0.0)
        mu = min(candidates, key=lambda mu: mu + ((q - mu * v).clip(0) / radii).sum())
        uncovered = (q - mu * Interval.of(v)).positive_part()
        return mu + (uncovered * Interval.of(radii).inverse()).sum()

    def _squared_radii(self) -> Array:
        """Return a lower bound for each kernel: a ball holds the first row and the farthest."""
        bank = self.bank
        rows = np.arange(len(self.claim.rows))
        first = Coefficients(0 * rows, np.zeros((len(rows), 1)), 1.0 * (rows[:, None] == 0))
        at_first = self._diagonals(rows[:1])

        def task(some: Array, products: Interval) -> Array:
            distances = self._diagonals(some) + at_first - 2 * products[:, :, -1]
            return (distances * 0.25).max(axis=1).low

        parts = self.multiplier.map(task, bank.kernels, bank.ridges, first, rows)
        return np.asarray(np.max(list(parts), axis=0))

    def _diagonals(self, rows: Array) -> Interval:
        own = Interval.stack([kernel.diagonal[rows] for kernel in self.bank.kernels])
        return own + self.bank.ridges[:, None]

    def _on_all_rows(self, values: Array) -> Array:
        """Spread values from the witness's rows over the training rows."""
        rows = self.claim.rows
        order = np.argsort(rows)
        out = np.zeros((len(rows), *values.shape[1:]))
        out[order[np.searchsorted(rows[order], self.claim.witness.rows)]] = values
        return out


def _conjugate(p: float) -> float:
    """Return p / (p − 1), rounded down, since a norm falls as its exponent rises."""
    if p in (1, np.inf):
        return np.inf if p == 1 else 1.0
    return max(float((1 + (Interval.of(p) - 1).inverse()).low), 1.0)


def _norm(x: Array, p: float) -> Interval:
    """Return an interval whose upper end bounds the p-norm of non-negative values."""
    top = Interval.of(x.max())
    if p == np.inf or not x.any():
        return top
    library = 1 + roundings(2 * LIBRARY_ULPS)
    shares = np.minimum((x * top.inverse()).high, 1)
    total = (Interval.of(shares**p) * library).sum()
    return top * library * max(total.high, 1.0) ** Interval.of(p).inverse().high
