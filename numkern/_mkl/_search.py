"""The state of a search for the kernel weights: its best point, its cuts and its accuracy."""

import numpy as np

from .._typing import TINY, Array
from ._certificate import Cuts
from ._norm_objective import p_norm
from ._objective import Iterate, MarginObjective

#: An evaluation that leaves more than this share of the gap has made no progress.
STUCK = 0.95

_CROSSING = 1e-7  # the share by which ordinary rounding may lift the lower bound over the upper
_BLURRED = 0.1  # the rest of the gap, as a share of the rounding

# The inner solves' relative gap. Near the optimum a Newton step squares the outer gap, so they
# get a share of that square; but no less is asked than a share of `tol` or of the gap itself.
_LOOSEST = 0.05
_OF_SQUARED_GAP = 0.1
_OF_TOL = 0.2
_OF_GAP = 0.05
_TIGHTEST = 1e-13
_SETTLED_DIVISOR = 100  # of `tol`, where a single solve is the whole fit
# The bound needs accurate slopes, which a small inner gap does not always bring. So that gap has
# a further factor, which falls while the search is stuck, and recovers when it is not.
_TIGHTENING = 0.7
_LOOSENING = 4
_MOST_TIGHTENING = 1e-4

# A probe goes a share of the way to the cuts' minimiser, so as to rise by a share of the gap.
_FIRST_REACH = 0.05
_REACH_RANGE = (1e-6, 0.5)
_REACH_CHANGE = (0.25, 2)
_PROBE_RISE = 0.3


class WeightSearch:
    """Evaluates the objective for a stepping rule, and keeps the best bounds seen."""

    def __init__(
        self, objective: MarginObjective, theta: Array, tol: float, start: Iterate | None
    ) -> None:
        self.objective = objective
        first_tol = tol / _SETTLED_DIVISOR if objective.settled else _LOOSEST
        self.best = objective.evaluate(theta, start, first_tol)
        self.cuts = Cuts(len(theta), objective.kept_cuts, objective.kept_solves)
        self.cuts.add(self.best, objective.bound(self.best))
        #: Evaluations in a row that neither converged nor narrowed the gap.
        self.failures = 0
        self._tol = tol
        self._tightening = 1.0
        self._reach = _FIRST_REACH
        self._cuts_minimiser = theta

    @property
    def upper(self) -> float:
        """An upper bound on the optimum, with room for rounding."""
        return self.best.upper + self.best.doubt

    @property
    def lower(self) -> float:
        """A lower bound on the optimum, with room for rounding."""
        return max(self.cuts.bound - self.best.doubt, 0.0)

    @property
    def gap(self) -> float:
        """The relative duality gap."""
        if self.upper == 0:  # no objective is negative
            return 0.0
        gap = 1 - self.lower / self.upper
        # Bounds that cross are wrong by at least that much, which is no certificate.
        return -gap if gap < -_CROSSING else max(gap, 0.0)

    @property
    def blurred(self) -> bool:
        """Whether rounding makes up so much of the gap that more steps would not narrow it."""
        return self.best.upper - self.cuts.bound < _BLURRED * self.best.doubt

    @property
    def weights(self) -> Array:
        """The best point's weights on the stack's own kernels, scaled to r² = 1."""
        return self.objective.weights(self.best.theta / self.best.r2)

    def evaluate(self, theta: Array, start: Iterate) -> Iterate:
        """Evaluate the objective as accurately as the gap calls for, and learn from the result."""
        gap = self.gap
        wanted = min(_OF_SQUARED_GAP * gap**2, _LOOSEST)
        enough = min(_OF_TOL * self._tol, _OF_GAP * gap)
        tol = max(self._tightening * max(wanted, enough), _TIGHTEST)
        point = self.objective.evaluate(theta, start, tol)
        self.cuts.add(point, self.objective.bound(point))
        if point.upper < self.best.upper:
            self.best = point
        if self.gap > self._tol:
            self._cuts_minimiser = self.cuts.minimize(self.best)[0]
        stuck = self.gap > STUCK * gap
        if stuck:
            self._tightening = max(_TIGHTENING * self._tightening, _MOST_TIGHTENING)
        else:
            self._tightening = min(_LOOSENING * self._tightening, 1.0)
        self.failures = self.failures + 1 if stuck and not point.converged else 0
        return point

    def probe(self, center: Iterate, norm: str | None = None) -> Iterate:
        """Evaluate toward the minimiser of the cuts, and return the better of that and `center`.

        At a kink the slopes of one solve cannot close the gap; those from just across it can.
        """
        gap = self.gap
        theta = (1 - self._reach) * center.theta / center.r2 + self._reach * self._cuts_minimiser
        trial = self.evaluate(theta / length(theta, norm), center)
        rise = max(trial.value / (center.value or center.upper) - 1, TINY)
        change = np.clip(_PROBE_RISE * gap / rise, *_REACH_CHANGE)
        self._reach = float(np.clip(self._reach * change, *_REACH_RANGE))
        return trial if descends(center, trial) else center


def length(theta: Array, norm: str | None) -> float:
    """Return the "l1" or "l2" `norm` of θ, or 1 if there is none."""
    return 1.0 if norm is None else p_norm(theta, {"l1": 1, "l2": 2}[norm])


def descends(center: Iterate, trial: Iterate, change: float = 0.0) -> bool:
    """Return whether the objective changed by at most `change`, as far as the solves can tell."""
    bar = (center.value + center.upper) / 2
    return trial.value <= bar + change or trial.upper <= center.upper + change
