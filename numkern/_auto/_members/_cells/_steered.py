"""Cells under a Gaussian kernel whose metric follows the target's gradients, as in `Steered`.

The metric is learned on each of two samples that share no group. Either one can then judge the
other's, and the member takes their sum.
"""

from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import NamedTuple, Self

import numpy as np

from ...._gp import (
    LearnedKernel,
    ProjectedTerm,
    TrainingSet,
    for_search,
    kernel_ridge,
    rms_distance,
)
from ...._parallel import map_in_batches
from ...._typing import Array
from ....backends import Backend
from ..._response import NumberResponse
from .._folds import fold_numbers
from .._member import Fitted, Job, Member
from .._steered import gradient_outer_product, metric_root
from ._member import fit_in_cells
from ._patches import find_patches
from ._tree import Stretch

_SAMPLE_POINTS = 1500
_FEWEST_POINTS = 100  # of a sample; fewer cannot tell a direction from chance
_MOST_INPUTS = 0.6  # for each point of a cell, so that the metric fits in the room of one
_RAREST_LEVEL = 0.02  # of the points; rarer ones take most of the time, and show no direction
_STEPS = 3  # each takes the gradients of a fit under the last one's metric
_STEERING_RIDGE = 0.03
_MOST_DIRECTIONS = 64  # a distance takes as long as they are many
# The member doubles the time of a fit. So mixing the columns must leave at most this share of the
# squared error that scaling them does.
_WORTHWHILE = 0.93
_PATCHES = 4
_WIDTHS = (2.0, 1.0, 0.5, 0.25)  # in root mean squared distances
_RIDGES = (1.0, 0.1, 0.01, 0.001)
_ROUGH_WIDTHS = (2.0, 0.7)  # for only telling whether it is worthwhile
_ROUGH_RIDGES = (0.5, 0.02)
# The metric flatters the samples' points. If they are less than this share, that is let pass.
_NEGLIGIBLE = 0.1


class Half(NamedTuple):
    """The positions of half of the points, and of a sample of those."""

    points: Array
    sample: Array


class Kernels(NamedTuple):
    """The final kernel, and some points each with a kernel that was learned without them."""

    final: LearnedKernel
    without: list[tuple[Array, LearnedKernel]]


class SteeredCells(Member):
    """Finds directions that are not columns, on a table where they matter."""

    def suits(self, job: Job) -> bool:
        halves = _halves(job)
        if min(len(half.sample) for half in halves) < _FEWEST_POINTS:
            return False
        first, second = (_centered(job.data, half.sample) for half in halves)
        metrics = _Metrics.on(first)
        if not 1 < metrics.X.shape[1] <= _MOST_INPUTS * job.plan.cell_size:
            return False
        G = metrics.steer(first, job.backend)
        judges = [second.take(part) for part in np.array_split(np.arange(len(second)), 2)]
        mixing, scaling = (
            min(
                _error(metrics.kernel(own, *trial), judges, job)
                for trial in product(_ROUGH_WIDTHS, _ROUGH_RIDGES)
            )
            for own in (G, np.diag(G.diagonal()))
        )
        return mixing < _WORTHWHILE * scaling

    def learn(self, job: Job, needed: None) -> Kernels:
        halves = _halves(job)
        samples = [_centered(job.data, half.sample) for half in halves]
        metrics = _Metrics.on(samples[0])
        first, second = (metrics.steer(sample, job.backend) for sample in samples)

        stretch = _stretch(metrics.kernel(first, 1.0, 0.0))
        patches = find_patches(job, stretch, halves[1].sample[:_PATCHES], halves[0].sample)
        trials = product(_WIDTHS, _RIDGES)
        best = min(trials, key=lambda trial: _error(metrics.kernel(first, *trial), patches, job))

        without = []
        if sum(map(len, samples)) > _NEGLIGIBLE * len(job.data):
            without.append((halves[0].points, metrics.kernel(second, *best)))
            without.append((halves[1].points, metrics.kernel(first, *best)))
        return Kernels(metrics.kernel(first + second, *best), without)

    def condition(self, job: Job, learned: Kernels) -> Fitted:
        fit = fit_in_cells(job, learned.final, _stretch(learned.final))
        for held, kernel in learned.without:
            fit.held_out[:, held] = fit_in_cells(job, kernel, _stretch(kernel)).held_out[:, held]
        return fit


@dataclass(frozen=True)
class _Metrics:
    """Turns outer products of gradients into kernels. X holds some points' inputs to the term."""

    term: ProjectedTerm
    X: Array

    @classmethod
    def on(cls, data: TrainingSet) -> Self:
        term = ProjectedTerm.unmapped(data)
        indicators = term.inputs(data.points)[:, data.layout.numbers :]
        is_common = (indicators != 0).mean(axis=0) >= _RAREST_LEVEL
        term = replace(term, codes=term.codes[is_common], levels=term.levels[is_common])
        return cls(term, term.inputs(data.points))

    def kernel(self, G: Array, width: float, ridge: float) -> LearnedKernel:
        return self._mapped(metric_root(G)[:, -_MOST_DIRECTIONS:], width, ridge)

    def steer(self, data: TrainingSet, backend: Backend) -> Array:
        """Return the outer product for a fit to these points, with a trace of 1."""
        X = self.term.inputs(data.points)
        root = np.eye(X.shape[1])
        for _ in range(_STEPS):
            kernel = self._mapped(root, 1.0, _STEERING_RIDGE)
            metric = root @ root.T
            G: Array = metric @ gradient_outer_product(kernel, data, X, backend) @ metric
            root = metric_root(G)[:, -_MOST_DIRECTIONS:]
        return G / float(np.trace(G) or 1)

    def _mapped(self, root: Array, width: float, ridge: float) -> LearnedKernel:
        metric = root / (width * rms_distance(self.X @ root))
        return LearnedKernel((replace(self.term, metric=metric.astype(np.float32)),), ridge)


def _halves(job: Job) -> list[Half]:
    """Return two that share no group."""
    size = min(_SAMPLE_POINTS, job.plan.cell_size)
    order = job.data.shuffled()
    half_of = fold_numbers(job.data, 2)
    return [Half(np.flatnonzero(half_of == k), order[half_of[order] == k][:size]) for k in (0, 1)]


def _centered(data: TrainingSet, index: Array) -> TrainingSet:
    """Return some points under the squared error, since the hinge takes a fit for each class."""
    sample = for_search(data.take(index).centered()[0])
    return replace(sample, free_side=np.zeros_like(sample.free_side))


def _error(kernel: LearnedKernel, patches: list[TrainingSet], job: Job) -> float:
    """Return the squared error of held-out points, each predicted from its own patch."""

    def task(patch: TrainingSet) -> float:
        held_out = kernel_ridge(patch, kernel, job.backend).held_out[0]
        return NumberResponse().loss(patch, held_out)

    return sum(map_in_batches(job.backend, task, patches, job.plan.at_once))


def _stretch(kernel: LearnedKernel) -> Stretch:
    """Return the kernel's metric on the smooth numbers, and its relevance on the codes."""
    (term,) = kernel.terms
    assert isinstance(term, ProjectedTerm)
    layout = term.layout
    axes, lengths, _ = np.linalg.svd(term.metric[: layout.numbers].astype(float), False)
    scales = term.relevance()[layout.coordinate_columns]
    return partial(_stretched, (axes * lengths) @ axes.T, scales)


def _stretched(of_numbers: Array, scales: Array, coordinates: Array) -> Array:
    stretched: Array = coordinates * scales
    stretched[..., : len(of_numbers)] = coordinates[..., : len(of_numbers)] @ of_numbers
    return stretched
