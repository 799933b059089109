"""Running a CUDA kernel's source against something other than `numba.cuda`."""

from types import FunctionType


def rebind(function, names, helper=None):
    """Return `function` with other values for some global `names`.

    Each function that it calls is rebound too, or else replaced by what `helper` makes of it.
    """
    scope = function.__globals__ | names
    for name in function.__code__.co_names:
        if hasattr(scope.get(name), "py_func"):
            called = scope[name].py_func
            scope[name] = helper(called) if helper else rebind(called, names)
    return FunctionType(function.__code__, scope, function.__name__)
