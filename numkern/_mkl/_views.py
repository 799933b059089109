"""The views that kernels belong to, and how much held-out rows miss each of them."""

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
    """Return each view's share of the rises in held-out loss; equal shares if there is no rise."""
    views = views_of(kernel_names)
    names = list(dict.fromkeys(views))
    rises = np.zeros(len(names))
    if trial is not None and len(names) > 1:
        rises = np.array([_rise(trial, np.array(views) == name) for name in names]).clip(0)
    shares = rises / rises.sum() if rises.any() else np.full(len(names), 1 / len(names))
    return dict(zip(names, shares.tolist(), strict=True))


def _rise(trial: Trial, members: Array) -> float:
    """Return the mean rise in the loss when some kernels read other rows of the fold."""
    random = np.random.RandomState(0)

    def own_part(model: FoldModel, inputs: Array) -> Array:
        weights = model.weights * members
        if not weights.any():
            return np.zeros((len(inputs), *trial.errors.shape[1:]))
        return model.errors(weights, inputs)

    # Errors are affine in the kernel, so only this view's part has to be evaluated again.
    unshuffled = np.concatenate([own_part(model, model.fold.held) for model in trial.models])
    loss = trial.targets.mean_loss(trial.errors)
    total = 0.0
    for _ in range(_SHUFFLES):
        shuffled = [own_part(model, random.permutation(model.fold.held)) for model in trial.models]
        errors = trial.errors + (np.concatenate(shuffled) - unshuffled)
        total += trial.targets.mean_loss(errors) - loss
    return total / _SHUFFLES
