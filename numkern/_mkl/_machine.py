"""The fit that classifiers and regressors share, whichever objective they minimise."""

from collections.abc import Sequence
from copy import copy
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._checks import LARGEST_COST, check_number, check_weights
from .._definite import warn_of_jitter
from .._estimator import Claim, EncodedRows, RawTables, TrainingRows, Witness, is_raw_table
from .._history import History
from .._holdout import Split, check_groups, split_recurring, split_units
from .._inputs import check_targets
from .._operators import FixedKernel, GramStack
from .._optim import MarginLoss
from .._state import Record, check_fields, require
from .._typing import Array
from ..backends import Backend, to_host
from ._claims import FittedSVM, check_same_input, claim_of, witness_of
from ._defaults import default_kernels_named, kernel_lists
from ._importances import has_views, importances, view_importances, views_of
from ._kernel_list import KernelListEstimator
from ._objective import Iterate, MarginObjective
from ._outlying import warn_of_far_row
from ._path import FOLDS, PATH_TOL, Fold, Score, Trial, follow_path
from ._problem import SVMProblem
from ._rounding import warn_of_hidden_kernels
from ._search import WeightSearch
from ._sizes import reserve_search
from ._targets import Targets
from ._weights import learn_weights

_UNFOLDED_C = 1.0  # what "auto" stands for, where there are too few rows to hold any out


class KernelMachine(KernelListEstimator):
    """Base of the SVMs that learn a weighted sum of kernels.

    One subclass says what is predicted, another what is minimised, and an estimator joins two.
    """

    C: float | str
    _witness: Witness | None
    _importances: Array

    #: Whether a fit changes the scales of the kernels that allow it.
    _learns_scales: ClassVar[bool] = False
    _fields = KernelListEstimator._fields | {
        "weights_": "figure kernels",
        "shares_": "figure kernels",
        "importances": "real? kernels",
        "jitter_": "real kernels",
        "duality_gap_": "figure",
        "n_support_": "index strata",
        "dual_coef_": "real others support",
        "intercept_": "real machines",
        "C_": "real?",
    }

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn the kernel and the model.

        `sample_weight` multiplies C for each row. Under ``C="auto"``, the rows of each of the
        `groups` are held out together, so that the model is chosen and calibrated for new groups.
        """
        with self._fitting() as (backend, history):
            training = self._read_problem(X, y, sample_weight, backend)
            groups = check_groups(groups, len(training.data))
            self.__dict__.pop("_importances", None)  # of an earlier fit
            if self._automatic:
                training = self._choose(training, groups)
                C = self.C_
            else:
                training = training.weighing_features()
                C = float(self.C)
            kernels, search = self._minimize(training, C, history)
            self._store(training, kernels, search)
        return self

    @property
    def importances_(self) -> Array:
        """Each kernel's usefulness on held-out rows."""
        check_is_fitted(self)
        if not hasattr(self, "_importances"):
            raise AttributeError(
                "importances_ are measured on held-out rows, and this model has none: fit it with "
                "C='auto'. shares_ says what the model is made of."
            )
        return self._importances

    # What is predicted

    def _encode(self, y: Array) -> tuple[Array, int]:
        """Check y; return labels that are equal where it is, and the terms of the losses a row."""
        raise NotImplementedError

    def _distinct_targets(
        self, data: TrainingRows, y: Array, labels: Array, weights: Array
    ) -> tuple[Array, Array, Targets]:
        """Return the distinct rows that count, their sample weights and their targets."""
        raise NotImplementedError

    def _keep_held_out(self, best: Trial | None) -> None:
        """Keep what else the held-out rows say at the chosen C."""

    # What is minimised

    def _objective(self, stack: GramStack, losses: Sequence[MarginLoss]) -> MarginObjective:
        raise NotImplementedError

    def _minimize(
        self, training: SVMProblem, C: float, history: History
    ) -> tuple[list[FixedKernel], WeightSearch]:
        """Return the kernels to keep, and the finished search for their weights."""
        raise NotImplementedError

    def _fold_stacks(self, training: SVMProblem, trains: list[Array]) -> list[GramStack]:
        """Return the kernels on all rows, for each of the folds that train on those."""
        return training.fold_stacks(len(trains))

    @property
    def _weight_norm(self) -> float | None:
        """p, if the weights' p-norm takes the place of the squared radius."""
        return None

    def _kernel_size(self, stack: GramStack) -> float:
        """Return roughly the squared radius of the kernel on which the SVMs run."""
        return 1.0

    # The fit

    @property
    def _automatic(self) -> bool:
        return isinstance(self.C, str) and self.C == "auto"

    def _check_parameters(self) -> None:
        if not self._automatic:
            if isinstance(self.C, str):
                raise TypeError(f"C must be a positive finite number or 'auto', got {self.C!r}.")
            check_number("C", self.C, most=LARGEST_COST)
        super()._check_parameters()

    def _read_problem(
        self, X: Any, y: Any, sample_weight: Any, backend: Backend, known: RawTables | None = None
    ) -> SVMProblem:
        """Check the input and the memory. The encoding of a raw table may be `known`."""
        data: TrainingRows
        if self._reads_raw_tables and (known or is_raw_table(X)):
            data = EncodedRows.read(X, sample_weight, self._kernels(), self, False, known)
        else:
            data = self._read_training(X, y)
        n = len(data)
        y = check_targets(y, n)
        labels, terms_per_row = self._encode(y)
        weights = check_weights(to_host(sample_weight), n)

        search = terms_per_row, self._automatic, self._learns_scales, backend
        budget = reserve_search(data, *search)
        if isinstance(data, EncodedRows):  # whose width is known only once they are loaded
            data = data.loaded()
            budget = reserve_search(data, *search)
        rows, weights, targets = self._distinct_targets(data, y, labels, weights)
        return SVMProblem(data, rows, weights, targets, budget, backend)

    def _choose(self, training: SVMProblem, groups: Array | None) -> SVMProblem:
        """Choose C on held-out folds, and keep what they show.

        Return the problem with the better list of kernels, if the user gave none.
        """
        strata = training.targets.strata
        units = training.data.units(training.rows, groups)
        splits = split_units(units, FOLDS, strata)
        if not splits and split_units(training.data.units(training.rows, None), FOLDS, strata):
            raise ValueError(
                "No group can be held out, as the others would lack a class or have too few rows. "
                "Give each class several groups, or leave groups out."
            )
        # Then no unit is a group, and so the units rank the rows.
        crosses_groups = groups is None or units.min() > groups.max()
        if crosses_groups and training.data.will_recur(training.rows, units, training.weights):
            splits = split_recurring(training.weights, FOLDS, strata)
        training = training.weighing_features([split.train for split in splits])
        candidates = [training]
        if splits and self._reads_raw_tables:
            candidates = [training.with_kernels(own) for own in kernel_lists().values()]
        # Each is judged in turn and kept only if it is better, so that no two hold their folds.
        leader = self._try(candidates[0], splits, None)
        chosen = candidates[0]
        for candidate in candidates[1:]:
            score = self._try(candidate, splits, leader)
            if score.loss < leader.loss:
                leader, chosen = score, candidate
        return chosen

    def _try(self, training: SVMProblem, splits: list[Split], leader: Score | None) -> Score:
        """Return the least held-out loss over C. Unless the `leader` has less, keep that fit."""
        folds = self._folds(training, splits)
        best = None
        losses: dict[float, float] = {}
        if folds:
            cost = training.targets.weights.mean() * self._kernel_size(folds[0].stack)
            usual = Score(2.0 ** -round(np.log2(cost)), np.inf)
            rival = leader if leader and leader.loss < np.inf else usual
            best, losses = follow_path(folds, self._learn_roughly, rival)
        score = Score(_UNFOLDED_C, np.inf) if best is None else Score(best.C, best.loss)
        if leader is None or score.loss < leader.loss:
            tried = sorted(losses)
            names = training.data.names
            self.C_ = score.C
            self.cv_results_ = {"C": np.array(tried), "loss": np.array([losses[C] for C in tried])}
            self._importances = importances(np.eye(len(names), dtype=bool), best)
            if has_views(names):
                self.view_importances_ = view_importances(names, best)
            self._keep_held_out(best)
        return score

    def _folds(self, training: SVMProblem, splits: list[Split]) -> list[Fold]:
        """Return the folds whose other rows can be learned from."""
        if not splits:
            return []
        stacks = self._fold_stacks(training, [split.train for split in splits])
        return [
            Fold(stack, training.targets, train, held)
            for (train, held), stack in zip(splits, stacks, strict=True)
            if stack.subset(train).squared_diameters().any()
        ]

    def _learn_roughly(
        self, stack: GramStack, losses: Sequence[MarginLoss], start: Iterate | None
    ) -> WeightSearch:
        objective = self._objective(stack, losses)
        return learn_weights(objective, "newton", None, PATH_TOL, self.max_iter, History(), start)

    def _store(
        self, training: SVMProblem, kernels: Sequence[FixedKernel], search: WeightSearch
    ) -> None:
        """Keep the best model of a search."""
        best = search.best
        objective = search.objective
        warn_of_hidden_kernels(training, objective.stack, objective.varying)
        warn_of_far_row(training, objective, self._weight_norm is None, self._automatic)
        self.weights_ = search.weights
        self.kernel_ = training.data.fitted_kernel(kernels, search.weights)
        self.kernel_names_ = training.data.names
        self.shares_ = objective.shares(best)
        self.jitter_ = objective.stack.jitter
        self.objective_ = search.upper
        self.duality_gap_ = search.gap

        expansion = training.targets.expansion(objective.losses, best.svms, training.rows)
        self._keep_support(training.data, training.rows[expansion.support])
        self.dual_coef_ = expansion.dual_coef
        self.n_support_ = expansion.n_support
        self.intercept_ = expansion.intercept
        # `shares_` are those of ‖w‖². With one kernel, only the objective is at stake.
        several = len(search.weights) > 1
        whole = sum(svm.squared_norm for svm in best.svms) if several else 2 * best.upper
        from_jitter = search.weights * self.jitter_ * (expansion.dual_coef**2).sum()
        warn_of_jitter(self.kernel_names_, from_jitter, whole)
        self._witness = witness_of(search, training)

    def _claim(self, X: Any, y: Any, sample_weight: Any, backend: Backend) -> Claim:
        """Return what `numkern.verify` checks."""
        blank = copy(self)  # reading data records its columns and classes
        domain = self.kernel_._domain
        known = domain if isinstance(domain, RawTables) else None
        if self._reads_raw_tables and not known:
            blank.kernels = default_kernels_named(self.kernel_names_)
        training = blank._read_problem(to_host(X), y, sample_weight, backend, known)
        if known:
            training = training.with_kernels(default_kernels_named(self.kernel_names_))
        check_same_input(self, blank)
        fitted = FittedSVM(
            C=self.C_ if self._automatic else float(self.C),
            norm=self._weight_norm,
            kernel=self.kernel_,
            weights=self.weights_,
            jitter=self.jitter_,
            support=self.support_,
            support_vectors=self._kept_rows(),
            n_support=self.n_support_,
            dual_coef=self.dual_coef_,
            intercept=self.intercept_,
            witness=self._witness,
        )
        return claim_of(fitted, training, y)

    # Saving

    def _state(self) -> Record:
        results = getattr(self, "cv_results_", None)
        shares = getattr(self, "view_importances_", None)
        return super()._state() | {
            "witness": self._witness and self._witness.state(),
            "kernel_names": np.array(self.kernel_names_, dtype=object),
            "cv_results": results if results and len(results["C"]) else None,
            "view_importances": None if shares is None else np.array(list(shares.values())),
        }

    def _restore(self, state: Record) -> dict[str, int]:
        sizes = super()._restore(state)
        fields = {
            "kernel_names": "text kernels",
            "cv_results": {"C": "real tried", "loss": "real tried"},
            "view_importances": "real? views",
        }
        check_fields(state, fields, sizes)
        require(sum(self.n_support_.tolist()) == sizes["support"], "n_support_")
        self.kernel_names_ = state["kernel_names"].tolist()
        self._witness = state["witness"] and Witness.restore(state["witness"], sizes)
        if state["C_"] is not None:
            self.cv_results_ = state["cv_results"] or {"C": np.array([]), "loss": np.array([])}
        if state["view_importances"] is not None:
            views = dict.fromkeys(views_of(self.kernel_names_))
            require(len(views) == sizes["views"], "view_importances")
            shares = state["view_importances"].tolist()
            self.view_importances_ = dict(zip(views, shares, strict=True))
        return sizes
