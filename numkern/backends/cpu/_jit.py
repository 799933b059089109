"""Compiler settings, and the scalar operations that LLVM can vectorise."""

import gc
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import intrinsic, register_jitable

from .._disk_cache import cache_on_disk
from .._interface import MAX_WORKING_SET

# Full fastmath would also assume that NaN and infinity never occur.
_OPTIONS = {
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "no_cfunc_wrapper": True,  # nothing calls a loop from C
}
_HELPER_OPTIONS = _OPTIONS | {"_nrt": False}
#: `tag` has room for positions below this.
TAGS = MAX_WORKING_SET


def jit(function: Callable[..., Any]) -> Any:
    """Compile a serial loop that releases the GIL, cached on disk where that is possible."""
    loop = numba.njit(**_OPTIONS, nogil=True)(function)
    if not numba.config.DISABLE_JIT:
        cache_on_disk(loop)
        loop.compile = _collector_paused()(loop.compile)
    return loop


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Compiling makes so many objects that the collector would scan the whole heap many times."""
    with global_compiler_lock:  # so that threads restore it in turn
        was_enabled = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if was_enabled:
                gc.enable()


def helper(function: Callable[..., Any]) -> Any:
    """Compile a part of a loop, which neither allocates nor is called from Python.

    It then needs no wrapper, which is slow to compile, and no atomic counting of references to
    its arrays, which can take longer than a pass over a short row.
    """
    return register_jitable(**_HELPER_OPTIONS)(function)


def _integer_like(value: Any) -> Any:
    return ir.IntType(32 if isinstance(value.type, ir.FloatType) else 64)


@intrinsic
def larger(_: Any, a: Any, b: Any) -> Any:
    """Return max(a, b) for floats that are not NaN; unlike `max`, its reductions vectorise."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = args[0].type
        function = builder.module.declare_intrinsic(
            "llvm.maxnum", [kind], ir.FunctionType(kind, [kind, kind])
        )
        return builder.call(function, args, fastmath=("nnan", "nsz"))

    return a(a, a), build


@intrinsic
def tag(_: Any, value: Any, position: Any) -> Any:
    """Hide `position` in a float's last bits, so that a vectorised max is also an argmax."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        integer = _integer_like(args[0])
        bits = builder.and_(builder.bitcast(args[0], integer), integer(-TAGS))
        label = builder.trunc(args[1], integer) if integer.width < 64 else args[1]
        return builder.bitcast(builder.or_(bits, label), args[0].type)

    return value(value, types.int64), build


@intrinsic
def untag(_: Any, value: Any) -> Any:
    """Return the position that `tag` hid."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        integer = _integer_like(args[0])
        label = builder.and_(builder.bitcast(args[0], integer), integer(TAGS - 1))
        return builder.zext(label, ir.IntType(64)) if integer.width < 64 else label

    return types.int64(value), build


@intrinsic
def count_bits(_: Any, word: Any) -> Any:
    """Return how many bits of a uint64 are set."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.uint64), build


_TAYLOR = [1 / math.factorial(k) for k in range(14)]
_LN2_HIGH = 0.6931471803691238
_LN2_LOW = 1.9082149292705877e-10
_UNDERFLOW = 708.0  # beyond this, exp(−x) is subnormal
_ROUND = 1.5 * 2.0**52 + 1023  # adding it leaves the biased exponent in the last bits


@intrinsic
def exp_minus(_: Any, x: Any) -> Any:
    """Return exp(−x) for x ≥ 0, to two units in the last place; 0 in place of subnormals.

    libm's exp is a call, which stops vectorisation. This is a range-reduced polynomial, emitted
    directly so that the caller's "reassoc" flag cannot undo the reduction.
    """

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        real = ir.DoubleType()
        integer = ir.IntType(64)
        x = args[0]
        fused = builder.module.declare_intrinsic(
            "llvm.fmuladd", [real], ir.FunctionType(real, [real] * 3)
        )

        def fma(*values: Any) -> Any:
            return builder.call(fused, [real(v) if isinstance(v, float) else v for v in values])

        rounded = fma(x, -1 / math.log(2), _ROUND)
        power = builder.bitcast(builder.shl(builder.bitcast(rounded, integer), integer(52)), real)
        k = builder.fsub(rounded, real(_ROUND), flags=("contract",))
        r = fma(k, -_LN2_LOW, fma(k, -_LN2_HIGH, builder.fneg(x)))
        # Even and odd terms form two short dependency chains in place of one long one.
        square = fma(r, r, -0.0)
        even = _TAYLOR[-2]
        odd = _TAYLOR[-1]
        for degree in range(len(_TAYLOR) - 4, -1, -2):
            even = fma(even, square, _TAYLOR[degree])
            odd = fma(odd, square, _TAYLOR[degree + 1])
        value = fma(fma(odd, r, even), power, -0.0)
        return builder.select(builder.fcmp_ordered(">", x, real(_UNDERFLOW)), real(0.0), value)

    return types.float64(types.float64), build
