"""Running a CUDA kernel's source against something other than `numba.cuda`."""

from types import FunctionType


def rebind(function, names, wrap=lambda function: function):
    """Return `function` and its helpers, with other values for some global `names`."""
    scope = function.__globals__ | names
    for name in function.__code__.co_names:
        if hasattr(scope.get(name), "py_func"):
            scope[name] = rebind(scope[name].py_func, names, wrap)
    return wrap(FunctionType(function.__code__, scope, function.__name__))
