"""Bringing the states of older formats up to date. docs/file-format.md says what each lacks."""

import numpy as np

from .._state import Record


def _to_version_2(state: Record) -> Record:
    """Version 1 read every column of a table or a precomputed stack, and repaired no kernel.

    It held out no rows, and kept no witness. Its metrics had no open set, and a strength that
    ignored their scale.
    """
    jitter = np.zeros(len(state["weights_"])) if "weights_" in state else 0.0
    if state["terms"] is None:
        kind = {"input": "precomputed", "diagonal": None, "support_vectors_": np.empty((0, 0))}
    else:
        kind = {"input": "table", "columns_read": None}
    held_out = dict.fromkeys(["C_", "cv_results", "view_importances", "softmax_factor"])
    others = {"jitter_": jitter, "witness": None, "open_set": None, "relative_scale": 1.0}
    return state | kind | held_out | others


def _to_version_3(state: Record) -> Record:
    """Version 2 read no raw table but AutoKernel's, and its several classes went by votes.

    Its "importances_" were shares of the model, and its ball kept no held-out scores.
    """
    if "encoders" in state:
        return _auto_kernel(state)
    if state.get("open_set"):
        state = state | {"open_set": state["open_set"] | {"columns": state["columns_read"]}}
    absent = dict.fromkeys(["encoded_support", "importances", "held_out"])
    return state | absent | {"shares_": state.get("importances_"), "couples_pairs": False}


def _auto_kernel(state: Record) -> Record:
    """It had no codes, copies, groups or warps, and kept no targets."""
    targets = len(state["target_mean"])
    new: Record = {
        "encoders": [_encoder(saved) for saved in state["encoders"]],
        "model": None if state["model"] is None else _model(state["model"], targets),
        "observations": None,
    }
    labels = state["column_labels"]
    if labels is not None and labels[0].startswith("[\n"):  # an Arrow table's printed columns
        new["column_labels"] = state["feature_names_in_"]
    if "classes_" in state:
        new["logits"] = {
            "slopes": np.array([state["slope"]]),
            "offsets": state["offsets"][None],
            "log_factors": np.zeros(len(state["classes_"])),
            "copies": None,
        }
    else:
        new["distribution"] = _distribution(state, targets)
    return state | new


def _distribution(state: Record, targets: int) -> Record:
    """Its errors were symmetric, in proportion to the spread, and without limits."""
    shared = {
        "weights": state["residual_weights"],
        "observations": state["effective_rows"],
        "predictions": None,
        "log_scale": None,
        "least_spread": 0.0,
    }
    zeros = np.zeros(targets)
    no_limits = {"floors": zeros - np.inf, "lows": zeros - np.inf, "highs": zeros + np.inf}
    no_warps = dict.fromkeys(["smears", "mean_shares", "quantile_shares"], np.empty((2, 0)))
    return no_warps | {
        "warps": [],
        "errors": [[shared | {"errors": sizes} for sizes in state["residuals"].T]],
        "drifts": zeros,
        "copies": None,
        "copy_errors": [],
        "support": no_limits | {"origins": zeros, "steps": zeros},
    }


def _encoder(saved: Record) -> Record:
    added: dict[str, Record] = {
        "numbers": {"mark": ".", "unit": ""},
        "dates": {"order": None, "first_year": 1969, "is_zoned": None},
        # Rare levels were left out, so an unknown one is no surprise.
        "categories": {"kind": "one_hot", "matches_spellings": False, "expects_new_levels": True},
    }
    return saved | added[saved["kind"]]


def _model(saved: Record, targets: int) -> Record:
    """The members' shares were part of their coefficients, and the guide came last."""
    if saved["kind"] == "exact":
        machines = zip(saved["kernels"], saved["coefficients"], strict=True)
        members = [
            {"kind": "machine", "kernel": _kernel(kernel), "coefficients": coefficients}
            for kernel, coefficients in machines
        ][::-1]
    else:
        cells = saved | {"kernel": _kernel(saved["kernel"]), "entries": saved["members"]}
        no_effects = np.empty((0, saved["means"].shape[1]))
        members = [cells, saved["trend"] | {"kind": "trend", "effects": no_effects}]
    points = saved["points"]
    return {
        "scalings": saved["views"],
        "coded": np.empty(0, int),
        "also_coded": [],
        "features": [],
        "points": points.reshape(len(points), 2 * points.shape[2]),
        "ways": {"has_groups": False, "key": None, "reach": None, "timeline": None},
        "blends": [{"members": members, "shares": np.ones((1, len(members))), "errors": None}],
        "bundles": np.zeros(targets, int),
        "novelty": None,
    }


def _kernel(saved: Record) -> Record:
    return saved | {"terms": [_term(term) for term in saved["terms"]]}


def _term(saved: Record) -> Record:
    if saved["metric"].ndim == 2:
        return saved | {"kind": "projected", "codes": np.empty(0, int), "levels": np.empty(0, int)}
    squared = {0: True, 1: False}[saved["view"]]
    own = {"squared": squared, "scales": saved["metric"], "mismatch": np.empty(0)}
    return saved | {"kind": "stationary"} | own


#: Each takes a state of one version, from 1 on, to the next.
MIGRATIONS = [_to_version_2, _to_version_3]
