"""Methods that only some models have."""

from collections.abc import Callable
from functools import partial, update_wrapper
from typing import Any


def only_if(check: Callable[[Any], object]) -> Callable[[Callable[..., Any]], Any]:
    """Hide a method from the models for which `check` raises AttributeError.

    scikit-learn's `available_if` would replace that error, which says how to get the method.
    """
    return partial(_Conditional, check)


class _Conditional:
    def __init__(self, check: Callable[[Any], object], method: Callable[..., Any]) -> None:
        self._check = check
        self._method = method
        update_wrapper(self, method)  # type: ignore[arg-type]

    def __get__(self, model: Any, owner: type | None = None) -> Any:
        if model is not None:
            self._check(model)
        return self._method.__get__(model, owner)
