"""How much held-out rows miss each kernel, and each view that kernels belong to."""

from collections.abc import Sequence

import numpy as np

from .._typing import Array
from ._path import FoldModel, Trial

_NO_VIEW = "other kernels"
_SHUFFLES = 5


def views_of(kernel_names: Sequence[str]) -> list[str]:
    """Return each kernel's view: the part of its name before ": ", as `kernel_bank` writes it."""
    return [name.rpartition(": ")[0] or _NO_VIEW for name in kernel_names]


def has_views(kernel_names: Sequence[str]) -> bool:
    return set(views_of(kernel_names)) != {_NO_VIEW}


def view_importances(kernel_names: Sequence[str], trial: Trial | None) -> dict[str, float]:
    """Return the `importances` of the views."""
    views = np.array(views_of(kernel_names))
    names = list(dict.fromkeys(views.tolist()))
    shares = importances(np.array([views == name for name in names]), trial)
    return dict(zip(names, shares.tolist(), strict=True))


def importances(members: Array, trial: Trial | None) -> Array:
    """Return each set of kernels' share of the rises in held-out loss, or equal ones if none rises.

    `members` has a row of flags for each set.
    """
    rises = np.zeros(len(members))
    if trial is not None and len(members) > 1:
        rises = np.array([_rise(trial, flags) for flags in members]).clip(0)
    return rises / rises.sum() if rises.any() else np.full(len(members), 1 / len(members))


def _rise(trial: Trial, members: Array) -> float:
    """Return the mean rise in the loss when some kernels read other rows of the fold."""
    if not any(model.weights[members].any() for model in trial.models):
        return 0.0
    random = np.random.RandomState(0)

    def changes(model: FoldModel) -> Array:
        """Errors are affine in the kernel, so only these kernels' part is evaluated again."""
        n = len(model.fold.held)
        readers = np.array([np.arange(n), *(random.permutation(n) for _ in range(_SHUFFLES))])
        weights = model.weights * members
        if not weights.any():
            return np.zeros((_SHUFFLES, n, *trial.errors.shape[1:]))
        own, *shuffled = model.errors(weights, readers)
        return np.asarray(np.array(shuffled) - own)

    by_shuffle = np.concatenate([changes(model) for model in trial.models], axis=1)
    losses = [trial.targets.mean_loss(trial.errors + change) for change in by_shuffle]
    return float(np.mean(losses)) - trial.targets.mean_loss(trial.errors)
