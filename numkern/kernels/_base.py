"""The base class of all kernels, that of the compiled ones, and the algebra that joins them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import copy
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator

from .._checks import check_number
from .._inputs import Domain, Reads
from .._operators import (
    ElementwiseProduct,
    FixedKernel,
    KernelSet,
    Sample,
    UserFunction,
    WeightedSum,
    diagonal_of,
)
from .._state import PARAMETERS
from .._typing import Array, Matrix
from ..backends import Backend, get_backend

# Cloning, printing and saving recurse into the parts, so a deeper chain of + or * is regrouped.
_LONGEST_CHAIN = 16


class Kernel(BaseEstimator):
    """The base class of kernels. A subclass that defines `__call__` works in every estimator.

    As in scikit-learn, ``__init__`` should only store each argument under its own name; then a
    search can tune them. An attribute `name`, if set, labels the kernel in ``kernel_names_``.

    ``a + b``, ``a * b`` and ``2.0 * a`` are kernels too. The parts of a sum or a product are its
    parameters `k1` and `k2`, and those of a multiple are `factor` and `kernel`.
    """

    name: str | None = None
    __array_ufunc__ = None  # so that a NumPy number times a kernel comes to `__rmul__`

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # An inherited `diag` is that of another kernel, if `__call__` has been overridden since.
        nearest = next(base for base in cls.__mro__ if {"__call__", "diag"} & vars(base).keys())
        if "diag" not in vars(nearest):
            cls.diag = Kernel.diag  # type: ignore[method-assign]

    def __call__(self, X: Any, Y: Any = None) -> Array:
        """Return the kernel matrix between the rows of X and of Y (by default, X).

        It must be symmetric and positive semi-definite, and each entry must depend on its own two
        rows alone. Estimators call it from several threads at once, on blocks of rows: dense
        float64 arrays if X is a numeric table, and otherwise one-dimensional arrays of objects.
        """
        raise NotImplementedError(f"{type(self).__name__} must define __call__(X, Y=None).")

    def diag(self, X: Any) -> Array:
        """Return k(x, x) for each row of X. Override it where there is a shortcut."""
        return diagonal_of(self, X)

    def __add__(self, other: Any) -> "Kernel":
        return Sum._joining(self, other) if callable(other) else NotImplemented

    def __radd__(self, other: Any) -> "Kernel":
        if isinstance(other, int) and other == 0:  # where Python's `sum` starts
            return self
        return Sum._joining(other, self) if callable(other) else NotImplemented

    def __mul__(self, other: Any) -> "Kernel":
        if isinstance(other, Real):
            return Multiple(check_number("A kernel's factor", other), self)
        return Product._joining(self, other) if callable(other) else NotImplemented

    def __rmul__(self, other: Any) -> "Kernel":
        return Product._joining(other, self) if callable(other) else self.__mul__(other)

    @staticmethod
    def _of(kernel: Any, argument: str) -> "Kernel":
        """Return `kernel`, wrapped if it is a plain function."""
        if isinstance(kernel, Kernel):
            return kernel
        if isinstance(kernel, type) or not callable(kernel):
            raise TypeError(
                f"{argument} must be a kernel such as numkern.kernels.RBF() or a function f(X, Y), "
                f"got {kernel!r}."
            )
        return _Function(kernel)

    @staticmethod
    def _common_reads(kernels: Sequence["Kernel"]) -> Reads:
        return Reads.common_to([kernel._reads() for kernel in kernels])

    def _reads(self) -> Reads:
        return Reads(tables=True, objects=True)

    def _fix(self, sample: Sample) -> FixedKernel:
        """Return this kernel as a fitted model holds it, out of reach of later changes to it."""
        frozen = self._frozen(sample)
        diag = None if type(self).diag is Kernel.diag else frozen.diag
        return FixedKernel(UserFunction(self._label(), frozen, diag))

    def _frozen(self, sample: Sample) -> Self:
        """Return a copy that has its own copies of the kernels among its attributes."""
        frozen = copy(self)
        frozen.__dict__.update({name: _freeze(held, sample) for name, held in vars(self).items()})
        return frozen

    def _label(self) -> str:
        if self.name is not None:
            return str(self.name)
        with suppress(AttributeError):  # from a subclass that does not store its arguments
            return " ".join(repr(self).split())
        return type(self).__name__


class _Function(Kernel):
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.name = getattr(function, "__name__", type(function).__name__)

    def _fix(self, sample: Sample) -> FixedKernel:
        return FixedKernel(UserFunction(self._label(), self.function))


class CompiledKernel(Kernel):
    """Base of the kernels that the backends evaluate, unless a subclass overrides `__call__`."""

    columns: Any = None
    _non_negative: ClassVar[bool] = False
    #: In a fitted model's copy, which a user's code calls on blocks of rows: the kernel with the
    #: training rows' automatic gamma, or why it could not be fixed; and those rows' domain.
    _trained: FixedKernel | str | None = None
    _trained_on: Domain | None = None

    def __call__(self, X: Any, Y: Any = None) -> Array:
        """Return the kernel matrix between the rows of X and of Y (by default, X).

        An automatic gamma is taken from X.
        """
        with get_backend() as backend:
            X, sample = self._sample_of(X, Y, backend)
            Y = X if Y is None else sample.domain.check(Y, "Y")
            kernels = KernelSet.of([self._for_call(sample)], Y, backend)
            right = kernels.prepare(Y)
            return kernels.matrix(np.ones(1), right if X is Y else kernels.prepare(X), right)

    def diag(self, X: Any) -> Array:
        """Return k(x, x) for each row of X."""
        with get_backend() as backend:
            X, sample = self._sample_of(X, None, backend)
            kernels = KernelSet.of([self._for_call(sample)], X, backend)
            return np.asarray(kernels.diag(kernels.prepare(X))[0])

    def _compile(self, sample: Sample) -> FixedKernel:
        """Check the parameters, and fix the automatic ones on `sample`."""
        raise NotImplementedError

    def _compiled_reads(self) -> Reads:
        return Reads(
            tables=True,
            objects=False,
            columns=lambda index: index.positions(self.columns),
            non_negative=self._non_negative,
        )

    @property
    def _overridden(self) -> bool:
        return type(self).__call__ is not CompiledKernel.__call__

    def _reads(self) -> Reads:
        return super()._reads() if self._overridden else self._compiled_reads()

    def _fix(self, sample: Sample) -> FixedKernel:
        return super()._fix(sample) if self._overridden else self._compile(sample)

    def _frozen(self, sample: Sample) -> Self:
        frozen = super()._frozen(sample)
        frozen._trained_on = sample.domain
        try:
            frozen._trained = self._compile(sample)
        except (AttributeError, TypeError, ValueError) as error:  # it may never be called
            frozen._trained = str(error)
        return frozen

    def _for_call(self, sample: Sample) -> FixedKernel:
        # The user's code may also pass features that it has made, which the model never saw.
        if self._trained is None or not sample.domain.is_like(self._trained_on):
            return self._compile(sample)
        if isinstance(self._trained, str):
            raise ValueError(self._trained)
        return self._trained

    def _sample_of(self, X: Any, Y: Any, backend: Backend) -> tuple[Matrix, Sample]:
        reads = self._compiled_reads().between(X, Y)
        if self._trained is not None:  # blocks of rows have no names to look columns up in
            reads = Reads(reads.tables, reads.objects)
        X, domain, index = reads.check_training(X)
        return X, Sample(X, domain, index, backend)


class _Pair(CompiledKernel):
    def __init__(self, k1: Any, k2: Any, *, name: str | None = None) -> None:
        self.k1 = k1
        self.k2 = k2
        self.name = name

    @classmethod
    def _joining(cls, k1: Any, k2: Any) -> Kernel:
        pair = cls(k1, k2)
        chain = cls._chain(pair, 0)
        if max(depth for _, depth in chain) <= _LONGEST_CHAIN:
            return pair
        balanced: Kernel = cls._balanced([operand for operand, _ in chain])
        return balanced

    @classmethod
    def _chain(cls, kernel: Any, depth: int) -> list[tuple[Any, int]]:
        """Return the operands that this operator joins in `kernel`, each with its depth."""
        if type(kernel) is not cls or kernel.name is not None:
            return [(kernel, depth)]
        return cls._chain(kernel.k1, depth + 1) + cls._chain(kernel.k2, depth + 1)

    @classmethod
    def _balanced(cls, operands: list[Any]) -> Any:
        if len(operands) == 1:
            return operands[0]
        half = len(operands) // 2
        return cls(cls._balanced(operands[:half]), cls._balanced(operands[half:]))

    def _parts(self) -> list[Kernel]:
        return [Kernel._of(self.k1, "k1"), Kernel._of(self.k2, "k2")]

    def _compiled_reads(self) -> Reads:
        return Kernel._common_reads(self._parts())


@PARAMETERS.tagged("sum")
class Sum(_Pair):
    """``k1 + k2``."""

    def __repr__(self) -> str:
        return f"{_operand(self.k1)} + {_operand(self.k2, Sum)}"

    def _compile(self, sample: Sample) -> FixedKernel:
        return FixedKernel(WeightedSum.of([part._fix(sample) for part in self._parts()]))


@PARAMETERS.tagged("product")
class Product(_Pair):
    """``k1 * k2``."""

    def __repr__(self) -> str:
        return f"{_operand(self.k1, Sum)} * {_operand(self.k2, Sum, Product, Multiple)}"

    def _compile(self, sample: Sample) -> FixedKernel:
        kernels = tuple(part._fix(sample) for part in self._parts())
        return FixedKernel(ElementwiseProduct(kernels, (1.0, 1.0)))


@PARAMETERS.tagged("multiple")
class Multiple(CompiledKernel):
    """``factor * kernel``."""

    def __init__(self, factor: float, kernel: Any, *, name: str | None = None) -> None:
        self.factor = factor
        self.kernel = kernel
        self.name = name

    def __repr__(self) -> str:
        return f"{self.factor} * {_operand(self.kernel, Sum, Product, Multiple)}"

    def _compiled_reads(self) -> Reads:
        return Kernel._of(self.kernel, "kernel")._reads()

    def _compile(self, sample: Sample) -> FixedKernel:
        factor = check_number("factor", self.factor)
        return FixedKernel(WeightedSum.of([Kernel._of(self.kernel, "kernel")._fix(sample)], factor))


def _freeze(value: Any, sample: Sample) -> Any:
    """Return a kernel's attribute, with `Kernel._frozen` copies of the kernels in it."""
    if isinstance(value, Kernel):
        return value._frozen(sample)
    if type(value) in (list, tuple) and any(isinstance(item, Kernel) for item in value):
        return type(value)(_freeze(item, sample) for item in value)
    if type(value) is dict and any(isinstance(item, Kernel) for item in value.values()):
        return {key: _freeze(item, sample) for key, item in value.items()}
    return value


def _operand(kernel: Any, *bracketed: type) -> str:
    text = Kernel._of(kernel, "A part")._label() if callable(kernel) else repr(kernel)
    return f"({text})" if isinstance(kernel, bracketed) else text
