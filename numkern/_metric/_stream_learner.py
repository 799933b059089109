"""Learning a metric from a stream of labelled rows."""

from typing import Any, Self

import numpy as np

from .._estimator import FunctionLearner, Workload, only_if
from .._inputs import check_targets
from .._typing import Array, Matrix
from ..backends import get_backend, to_host
from ._label_learner import LabelLearner
from ._labels import can_pair, encode_labels, labelled_rows
from ._pairs import group_rows
from ._reservoir import Reservoir, reservoir_bytes
from ._stream import Stream


class StreamLearner(LabelLearner):
    """Goes on from a fit, a batch at a time."""

    @only_if(FunctionLearner._can_stream)
    def partial_fit(self, X: Any, y: Any) -> Self:
        """Learn from one more batch of labelled rows, in at most ten iterations.

        On a new model this is `fit`, which fixes the kernel, the basis and `n_components`: make
        the first batch a fair sample of at least `n_basis` rows. Later rows are paired with each
        other and with a random 4096 of the stream so far, which the model holds. `fit` holds none,
        so after it, rows of a single class only wait there until another class arrives.
        """
        if not hasattr(self, "gram_"):
            self._fit_labels(X, y, begins_stream=True)
            batch, _ = self._batch(self._check_new(X), y, self._stream_random())
            self._reservoir = batch.cut()
            return self
        self._check_parameters()
        self._warn_of_new_size()
        X = self._check_new(X)
        work = self._check_room(X)
        random = self._stream_random()
        batch, positions = self._batch(X, y, random)
        if not len(batch.y):
            return self
        with self._backend(len(batch.y)) as backend:
            self._warn_of_far_row(X, positions, None, backend)
        rows = batch if self._reservoir is None else self._reservoir.joined(batch)
        if can_pair(rows.y):
            self._update(rows, len(batch.y), work, random)
        else:
            self.n_samples_seen_ += len(batch.y)
        self._reservoir = rows.cut()
        return self

    def _check_room(self, X: Matrix) -> Workload:
        """Return the sizes of an update, or refuse the batch before it is copied."""
        n = X.shape[0] + (0 if self._reservoir is None else len(self._reservoir.y))
        kept = reservoir_bytes(self._reservoir, X, self.unlabeled is None)
        backend = get_backend(self.device, self.n_jobs, self.memory_limit)
        work = self._stream_workload(X, n)
        work = self._with_labels(work, X, self.kernel_._domain, n, kept, backend)
        work.reserve(backend)
        return work

    def _update(
        self, rows: Reservoir, new: int, work: Workload, random: np.random.RandomState
    ) -> None:
        """Take some steps on a stream's rows at hand, of which `new` have just arrived."""
        with self._fitting(afresh=False) as (backend, history):
            labels = encode_labels(rows.y)
            n = len(labels)
            placement = self._place(rows.X, self.kernel_._domain, work, backend)
            order = random.permutation(n)
            stream = self._stream
            if stream is None:
                fitted = self._functions, self.gram_, self.jitter_
                stream = Stream.resume(*fitted, rows.X, order[: self.n_basis], random, backend)
            groups = group_rows(order, labels, random)
            problem = self._problem(self._pair_loss(), stream, history)
            features = self._features(placement, groups, stream.basis, backend)
            forgotten = (self.n_samples_seen_ + new) / n - 1
            by_group = [labels[group] for group in groups]
            W = problem.update(features, stream.W, by_group, random, stream.start, forgotten)
            objective, threshold = problem.assess(W)
            self._store(stream.basis, W, objective, new)
            self._stream = stream._replace(W=W)
            if self._open is None:
                self.threshold_ = threshold
            elif rows.stands_for(self.n_samples_seen_):
                sample = self._geometry_rows(groups[0])
                self._open_up(rows.X[sample], labels[sample], random, backend)

    def _batch(self, X: Matrix, y: Any, random: np.random.RandomState) -> tuple[Reservoir, Array]:
        """Return the labelled rows, and their positions in X."""
        known, y = labelled_rows(check_targets(y, X.shape[0]), self.unlabeled)
        batch = Reservoir(to_host(X if known.all() else X[known]), y, random.random_sample(len(y)))
        return batch, np.flatnonzero(known)
