"""Reaching the kernels of a list through scikit-learn's parameters."""

from typing import Any, Self

from sklearn.base import clone

from .._estimator import SupportEstimator
from ..kernels import Kernel
from ._defaults import all_kernels


class KernelListEstimator(SupportEstimator):
    """Base of the estimators whose parameter `kernels` may be a list."""

    kernels: Any

    _kernel_parameter = "kernels"
    _several_kernels = True

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters; if `deep`, also each kernel's, as in ``kernels__0__gamma``."""
        params: dict[str, Any] = super().get_params(deep)
        if deep and isinstance(self.kernels, list | tuple):
            for j, kernel in enumerate(self.kernels):
                params[f"kernels__{j}"] = kernel
                if isinstance(kernel, Kernel):
                    params |= {f"kernels__{j}__{k}": v for k, v in kernel.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters, including ``kernels__0`` and ``kernels__0__gamma``."""
        self.kernels = params.pop("kernels", self.kernels)
        if isinstance(self.kernels, list | tuple):
            for key in sorted(key for key in params if key.startswith("kernels__")):
                self._set_listed(key, params.pop(key))
        super().set_params(**params)
        return self

    def _set_listed(self, key: str, value: Any) -> None:
        """Change a copy of the list and of its kernel, which other estimators may share."""
        position, _, name = key.removeprefix("kernels__").partition("__")
        kernels = list(self.kernels)
        if position not in map(str, range(len(kernels))):
            raise ValueError(f"Invalid parameter {key!r} for {len(kernels)} kernels.")
        if name:
            value = clone(Kernel._of(kernels[int(position)], key)).set_params(**{name: value})
        kernels[int(position)] = value
        self.kernels = kernels

    def _default_kernels(self) -> list[Kernel]:
        return all_kernels()
