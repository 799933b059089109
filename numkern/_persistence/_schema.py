"""The fields of each model in the file, and how they map to the estimators' private objects.

A refactoring may change `describe` and `rebuild`. A change to the fields is a new format version.
"""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..backends import EXP, POWER
from ..estimators._ball import EnclosingBall
from ..estimators._classifier import KernelClassifier
from ..estimators._dictionary import KernelDictionaryLearner
from ..estimators._learner import FunctionLearner
from ..estimators._metric import KernelMetricLearner
from ..estimators._multiple_kernel import MultipleKernelClassifier
from ..estimators._radius_margin import RadiusMarginClassifier
from ..estimators._reservoir import Reservoir
from ..kernels._basis import Functions, Landmarks
from ..kernels._evaluation import Term
from ..kernels._fourier import FourierFeatures
from ..kernels._mixture import Mixture, PrecomputedMixture
from ..kernels._sources import Measure
from ..solvers._atoms import CodeLoss
from ..solvers._dictionary import Memory
from ._fields import Record, check_fields, require
from ._values import needs_pickle

# A field that ends in "_" is the public attribute of that name. `check_fields` reads the rest.
_COMMON = {
    "n_features_in_": "index",
    "feature_names_in_": "text? features",
    "objective_": "figure",
    "n_iter_": "index",
    "term_weights": "real terms",
}
_CLASSIFIER = _COMMON | {
    "classes_": "label classes",
    "kernel_names": "text kernels",
    "weights_": "figure kernels",
    "importances_": "figure kernels",
    "duality_gap_": "figure",
    "support_": "index support",
    "support_vectors_": "rows? support features",
    "n_support_": "index classes",
    "dual_coef_": "real others support",
    "intercept_": "real pairs",
}
_RADIUS_MARGIN = _CLASSIFIER | {"radius_": "figure", "feature_importances_": "figure? features"}
_BALL = _COMMON | {
    "support_": "index support",
    "support_vectors_": "rows support features",
    "dual_coef_": "real one support",
    "radius_": "real",
    "offset_": "real",
    "center_norm": "real",
}
_LEARNER = _COMMON | {
    "gram_": "real outputs outputs",
    "coherence_": "figure",
    "n_samples_seen_": "index",
    "landmarks": "rows? expansion features",
    "frequencies": "real? read waves",
    "coefficients": "real expansion outputs",
}
_STREAM = {"basis": "real expansion rank", "functions": "real rank outputs"}
_METRIC = _LEARNER | {
    "scale_": "real",
    "threshold_": "real",
    "stream": _STREAM | {"variances": "real rank", "start": "real rank outputs"},
    "reservoir": {"rows": "rows kept features", "labels": "label kept", "keys": "real kept"},
}
_SUMS = {"rows": "index", "squares": "real outputs outputs", "products": "real rank outputs"}
_TERM = {
    "columns": "index? read",
    "scales": "real? read",
    "center": "real? read",
    "parameter": "figure",
    "gamma": "real",
    "coef0": "real",
    "normalize": "flag",
    "learnable": "flag",
}
ESTIMATORS: dict[str, tuple[type, Record]] = {
    "radius_margin_classifier": (RadiusMarginClassifier, _RADIUS_MARGIN),
    "multiple_kernel_classifier": (MultipleKernelClassifier, _CLASSIFIER),
    "enclosing_ball": (EnclosingBall, _BALL),
    "kernel_metric_learner": (KernelMetricLearner, _METRIC),
    "kernel_dictionary_learner": (KernelDictionaryLearner, _LEARNER | {"stream": _STREAM | _SUMS}),
}
_LINKS = {"exp": EXP, "power": POWER}
_MEASURES = {"inner": "inner", "manhattan": "manhattan", "chi2": "chi2"}
_MAX_DEGREE = 1000  # a compiled loop multiplies this many times


def describe(model: Any) -> Record:
    """Return all that a fitted model holds, as values that `encode` takes."""
    tag = next((tag for tag, (cls, _) in ESTIMATORS.items() if type(model) is cls), None)
    if tag is None:
        raise needs_pickle(f"a {type(model).__name__}: it takes only numkern's own five estimators")
    check_is_fitted(model, msg="This %(name)s is not fitted; call fit before numkern.save.")
    state = {name: getattr(model, name, None) for name in ESTIMATORS[tag][1] if name[-1] == "_"}
    kernel = model.kernel_
    state["history"] = model.history_
    if isinstance(kernel, PrecomputedMixture):
        state.update(terms=None, term_weights=kernel.weights, support_vectors_=None)
    else:
        state.update(terms=list(map(_describe_term, kernel._terms)), term_weights=kernel._weights)
    if isinstance(model, KernelClassifier):
        state["kernel_names"] = np.array(model.kernel_names_, dtype=object)
    elif isinstance(model, EnclosingBall):
        state["center_norm"] = model._center_norm
    else:
        state |= _describe_learner(model)
    return {"estimator": tag, "parameters": model.get_params(deep=False), "state": state}


def rebuild(saved: Record) -> Any:
    """Undo `describe`, refusing fields that disagree: compiled code checks no bounds."""
    cls, fields = ESTIMATORS[saved["estimator"]]
    state = saved["state"]
    model = cls(**saved["parameters"])
    width = state["n_features_in_"]
    sizes = {"one": 1, "features": width, "iterations": state["n_iter_"]}
    check_fields(state, fields, sizes)
    require(width > 0, "n_features_in_")
    vars(model).update({k: state[k] for k in fields if k[-1] == "_" and state[k] is not None})
    model.history_ = state["history"]
    weights = state["term_weights"]
    check_fields(model.history_, dict.fromkeys(model.history_.keys(), "figure iterations"), sizes)
    if state["terms"] is None:
        require(isinstance(model, KernelClassifier) and len(weights) == sizes["kernels"], "terms")
        require(model.support_.max() < width, "support_")
        model.kernel_ = PrecomputedMixture(weights)
        model.support_vectors_ = np.empty((0, 0))
    else:
        require(len(weights) == len(state["terms"]) and weights.min() > 0, "term_weights")
        model.kernel_ = Mixture([_rebuild_term(t, width) for t in state["terms"]], weights, width)
    if isinstance(model, KernelClassifier):
        count = sizes["classes"]
        require(state["support_vectors_"] is not None or not state["terms"], "support_vectors_")
        require(sizes["others"] == count - 1, "dual_coef_")
        require(sizes["pairs"] == count * (count - 1) // 2, "intercept_")
        require(sum(model.n_support_.tolist()) == sizes["support"], "n_support_")
        model.kernel_names_ = state["kernel_names"].tolist()
    elif isinstance(model, EnclosingBall):
        model._center_norm = state["center_norm"]
    else:
        _rebuild_learner(model, state, sizes)
    return model


def _describe_term(term: Term) -> Record:
    measure = term.measure
    if measure.kind == "function":
        raise needs_pickle("a model whose kernel is a function")
    vectors = {"columns": measure.columns, "scales": measure.scales, "center": term.center}
    return {
        "measure": next(tag for tag, kind in _MEASURES.items() if kind == measure.kind),
        "link": next(tag for tag, link in _LINKS.items() if link == term.link),
        **{name: None if v is None else np.array(v) for name, v in vectors.items()},
        **{name: getattr(term, name) for name in _TERM if name not in vectors},
    }


def _rebuild_term(saved: Record, width: int) -> Term:
    check_fields(saved, _TERM, {"read": width} if saved["columns"] is None else {})
    columns, scales, center = (
        None if saved[name] is None else tuple(saved[name].tolist())
        for name in ("columns", "scales", "center")
    )
    link = _LINKS[saved["link"]]
    parameter = saved["parameter"]
    require(columns is None or max(columns) < width, "columns")
    require(parameter >= 0 if link == EXP else parameter in range(1, _MAX_DEGREE + 1), "parameter")
    measure = Measure(_MEASURES[saved["measure"]], columns, scales)
    rest = {name: saved[name] for name in ("gamma", "coef0", "normalize", "learnable")}
    return Term(measure, link, parameter, center=center, **rest)


def _describe_learner(model: Any) -> Record:
    # The stream's basis shares this expansion, and the expansion shares `kernel_`.
    expansion = model._functions.expansion
    state = {
        "landmarks": expansion.rows if isinstance(expansion, Landmarks) else None,
        "frequencies": None if isinstance(expansion, Landmarks) else expansion.frequencies,
        "coefficients": model._functions.coefficients,
        "output": _output(model),
        "stream": None,
    }
    if isinstance(model, KernelMetricLearner):
        kept = model._reservoir
        reservoir = {"rows": kept.X, "labels": kept.y, "keys": kept.keys}
        state["reservoir"] = None if kept.X is None else reservoir
    if model._stream is not None:
        if isinstance(model, KernelMetricLearner):
            basis, variances, start, W = model._stream
            rest: Record = {"variances": variances, "start": start}
        else:
            basis, W, past = model._stream
            rest = {"rows": past.rows, "squares": past.loss.squares, "products": past.loss.products}
        state["stream"] = {"basis": basis.coefficients, "functions": W, **rest}
    return state


def _rebuild_learner(model: Any, state: Record, sizes: dict[str, int]) -> None:
    require((state["landmarks"] is None) != (state["frequencies"] is None), "landmarks")
    expansion: Landmarks | FourierFeatures = Landmarks(model.kernel_, state["landmarks"])
    if state["landmarks"] is None:
        measure = model.kernel_._terms[0].measure
        read = sizes["features"] if measure.columns is None else len(measure.columns)
        require((sizes["read"], 2 * sizes["waves"]) == (read, sizes["expansion"]), "frequencies")
        expansion = FourierFeatures(measure, state["frequencies"])
    model._functions = Functions(expansion, state["coefficients"])
    model._stream = None
    if isinstance(model, KernelMetricLearner):
        kept = state["reservoir"]
        parts = () if kept is None else (kept["rows"], kept["labels"], kept["keys"])
        model._reservoir = Reservoir(*parts)
    if (stream := state["stream"]) is not None:
        basis = Functions(expansion, stream["basis"])
        W = stream["functions"]
        if isinstance(model, KernelMetricLearner):
            model._stream = basis, stream["variances"], stream["start"], W
        else:
            loss = CodeLoss(stream["squares"], stream["products"])
            model._stream = basis, W, Memory(stream["rows"], loss)
    require(state["output"] in (None, "default", "pandas", "polars"), "output")
    if state["output"] is not None:
        model.set_output(transform=state["output"])


def _output(model: FunctionLearner) -> str | None:
    """Return what `set_output` was given. It has no getter, so compare with what it leaves."""
    blank = vars(type(model)())
    for choice in ("default", "pandas", "polars"):
        marked = vars(type(model)().set_output(transform=choice))
        if all(vars(model).get(name) == marked[name] for name in marked.keys() - blank):
            return choice
    return None
