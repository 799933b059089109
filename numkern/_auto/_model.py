"""From rows to standardised predictions: the points, their blends, and how new each row is."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._gp import NOWHERE
from .._history import History
from .._holdout import split_units
from .._state import Record, check_fields, require
from .._table import Encoding, RawTable
from .._typing import Array
from ..backends import Backend
from ._blend import Blend, fit_blend
from ._importances import column_effects
from ._members import LARGE, SMALL, Job
from ._novelty import Novelty, unlearned_gaps
from ._outcomes import Predicted
from ._points import PointMap
from ._ranges import Ranges
from ._ways import Trial, Ways

_MASKS = 10  # in which the groups are left out, to see how far each lies from the others
_MISTAKEN_SHARE = 0.02  # of the points of new groups, that may be near enough to pass for known


@dataclass(frozen=True)
class Model:
    """Each blend predicts the outputs that have its number in `bundles`; −1 is a constant one."""

    point_map: PointMap
    ways: Ways
    blends: tuple[Blend, ...]
    bundles: Array
    novelty: Novelty | None  # None in a model from a file of format 2

    @property
    def points(self) -> Array:
        return self.blends[0].points

    def points_of(self, table: RawTable, parsed: Array) -> Array:
        """Return the points of a block of new rows, with NaN for what is unlike all of training."""
        points = self.point_map(table, parsed)
        return points if self.novelty is None else self.novelty.marked(points, parsed)

    def predict(self, points: Array, spreads: bool, backend: Backend) -> Predicted:
        """Predict a block of new points, and find their `spreads` if asked."""
        # The doubts have the unknown cells' share, which the spreads must not count again.
        known = points if self.novelty is None else self.novelty.filled(points)
        new = Predicted.familiar(known, np.zeros((len(points), len(self.bundles))))
        if spreads or self.ways.reach is not None:
            new = new._replace(spreads=self._spreads(self.points, known, 0, backend))
        new = new._replace(ways=self.ways.by_group(points, new.spreads))
        new = new._replace(leads=self.ways.leads(known))
        blended = np.where(new.leads > 0, self.ways.undated, new.ways)

        def values_at(own: Array, rows: Array) -> Array:
            values = np.zeros((len(own), len(self.bundles)))
            for k, blend in enumerate(self.blends):
                values[:, self.bundles == k] = blend.values(own, blended[rows], backend)
            return values

        if self.novelty is None:
            return new._replace(values=values_at(points, np.arange(len(points))))
        values, doubts = self.novelty.predict(values_at, points)
        is_beyond = np.asarray(self.novelty.ranges.overshoots(known).any(axis=1))
        return new._replace(values=values, doubts=doubts, is_beyond=is_beyond)

    def describe(self, trial: Trial, index: Array, values: Array, backend: Backend) -> Predicted:
        """Return what `predict` would have said of some of a trial's points, given their values."""
        held = trial.held[index]
        new = Predicted.familiar(self.points[held], values)
        if trial.is_alone:
            spreads = self._spreads(self.points, new.points, 1, backend)
            return new._replace(spreads=spreads, ways=new.ways + self.ways.undated - 1)
        if trial.is_later:
            return self._describe_later(new, backend)
        folds = trial.refits or split_units(trial.units, _MASKS)
        for fold in folds:
            own = np.isin(held, fold.held)
            new.spreads[own] = self._spreads_without(fold.held, new.points[own], backend)
        return new

    def _describe_later(self, new: Predicted, backend: Backend) -> Predicted:
        assert self.ways.timeline is not None
        column, end, horizon = self.ways.timeline
        leads = 1 - (end - new.points[:, column]) / horizon
        is_later = self.points[:, column] >= new.points[:, column].min()
        new = new._replace(
            leads=leads, spreads=self._spreads_without(is_later, new.points, backend)
        )
        if self.ways.key is None:
            return new._replace(ways=self.ways.by_group(new.points, new.spreads))
        known = self.ways.key.groups(self.points)[~is_later]
        return new._replace(ways=np.isin(self.ways.key.groups(new.points), known).astype(int))

    def _spreads_without(self, absent: Array, new: Array, backend: Backend) -> Array:
        training = self.points.copy()
        training[absent] = NOWHERE
        return self._spreads(training, new, 0, backend)

    def _spreads(self, training: Array, new: Array, skip: int, backend: Backend) -> Array:
        spreads = np.ones((len(new), len(self.bundles)))
        for k, blend in enumerate(self.blends):
            own = blend.guide.spreads(training, new, backend, skip)
            spreads[:, self.bundles == k] = own[:, None]
        return spreads

    def state(self) -> Record:
        """Return the fields to save, but for the encoding."""
        return self.point_map.state() | {
            "points": self.points,
            "ways": self.ways.state(),
            "blends": [blend.state() for blend in self.blends],
            "bundles": self.bundles,
            "novelty": None if self.novelty is None else self.novelty.state(),
        }

    @classmethod
    def restore(cls, saved: Record, encoding: Encoding) -> Self:
        """Undo `state`."""
        point_map = PointMap.restore(saved, encoding)
        layout = point_map.layout
        declared = {"points": "real points width", "bundles": "figure outputs"}
        check_fields(saved, declared, {"width": layout.width})
        bundles = saved["bundles"]
        require(
            saved["blends"] and set(bundles) - {-1} == set(range(len(saved["blends"]))), "bundles"
        )
        ways = Ways.restore(saved["ways"], layout.width)
        blends = tuple(
            Blend.restore(own, saved["points"], layout, int(sum(bundles == k)), len(ways))
            for k, own in enumerate(saved["blends"])
        )
        own = saved["novelty"]
        novelty = None if own is None else Novelty.restore(own, point_map, len(bundles))
        return cls(point_map, ways, blends, bundles, novelty)


def fit_model(
    job: Job, point_map: PointMap, ways: Ways, trials: list[Trial], bundles: Array, gaps: Array
) -> tuple[Model, list[Array], Array]:
    """Return the model, each trial's predictions, and the `column_effects`.

    `gaps` flags those of each encoder in the job's sample.
    """
    data = job.data
    width = max(point_map.encoding.columns) + 1
    blends = []
    predictions = [np.zeros((len(trial.held), len(bundles))) for trial in trials]
    effects = np.zeros((width, len(bundles)))
    for k in range(bundles.max() + 1):
        outputs = bundles == k
        own_data = replace(data, Y=data.Y[:, outputs], free_side=data.free_side[:, outputs])
        own_job = replace(job, data=own_data, history=History() if k else job.history)
        blend, held_out = fit_blend(SMALL if job.is_small else LARGE, own_job, trials)
        blends.append(blend)
        for of_all, own in zip(predictions, held_out, strict=True):
            of_all[:, outputs] = own
        effects[:, outputs] = column_effects(blend, own_job, point_map.origins(), width)
    errors = predictions[ways.undated - 1][job.sample] - data.Y[job.sample]
    unlearned = unlearned_gaps(gaps, errors, effects[list(point_map.encoding.encoders)])
    ranges = Ranges.learn(point_map, data, effects, ways.timeline)
    novelty = Novelty.learn(ranges, point_map, data, trials[0].units, unlearned)
    model = Model(point_map, ways, tuple(blends), bundles, novelty)
    if ways.reach is not None:
        judged = np.flatnonzero(np.isin(trials[0].held, job.sample))
        spreads = model.describe(trials[0], judged, predictions[0][judged], job.backend).spreads
        reach = float(np.quantile(spreads[:, 0], _MISTAKEN_SHARE))
        model = replace(model, ways=replace(ways, reach=reach))
    return model, predictions, effects
