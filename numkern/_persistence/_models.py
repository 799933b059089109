"""Models as records."""

from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._state import ESTIMATORS, Record
from ._migrations import MIGRATIONS


def describe(model: Any) -> Record:
    """Return all that a fitted model holds, as values that `encode` takes."""
    if isinstance(model, Pipeline):
        raise TypeError(
            "numkern.save takes only numkern's estimators, and no Pipeline. Save model[-1] with "
            "it, and model[:-1] with skops, as 'Pipelines' in docs/saving.md shows. Use pickle "
            "only for a file that you trust, and that this release will open."
        )
    tag = ESTIMATORS.tag_of(model, f"a {type(model).__name__}: it takes only numkern's estimators")
    check_is_fitted(model, msg="This %(name)s is not fitted; call fit before numkern.save.")
    return {"estimator": tag, "parameters": model.get_params(deep=False), "state": model._state()}


def rebuild(saved: Record, version: int) -> Any:
    """Undo `describe`, for a record of that format version."""
    model = ESTIMATORS[saved["estimator"]](**saved["parameters"])
    state = saved["state"]
    for migrate in MIGRATIONS[version - 1 :]:
        state = migrate(state)
    model._restore(state)
    return model


def lost_attributes(model: Any, rebuilt: Any) -> list[str]:
    """Return the names of what a user has put on a model, and a file has no place for."""
    missing = vars(model).keys() - vars(rebuilt).keys()
    lost = sorted(f"the attribute {name}" for name in missing if not name.startswith("_"))
    if str(model.get_metadata_routing()) != str(rebuilt.get_metadata_routing()):
        lost.append("metadata requests such as set_fit_request")
    return lost
