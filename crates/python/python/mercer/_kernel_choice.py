"""What `kernel=`, `gamma=`, `degree=` and `coef0=` come to."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from sklearn.metrics.pairwise import pairwise_kernels

from . import _inputs, _native
from ._checks import finite, positive, refusal
from ._inputs import Floats, Rows
from .kernels import Kernel

KernelLike: TypeAlias = str | Kernel | Callable[..., Any]
Gamma: TypeAlias = float | str | None

#: The parameters that each of scikit-learn's names reads. Any other text is an expression.
NAMES = {
    "linear": (),
    "cosine": (),
    "additive_chi2": (),
    "rbf": ("gamma",),
    "laplacian": ("gamma",),
    "chi2": ("gamma",),
    "sigmoid": ("gamma", "coef0"),
    "poly": ("degree", "gamma", "coef0"),
    "polynomial": ("degree", "gamma", "coef0"),
}

_parsed = lru_cache(maxsize=256)(_native.Kernel)


def is_name(kernel: Any) -> bool:
    return isinstance(kernel, str) and kernel in NAMES


def is_precomputed(kernel: Any) -> bool:
    return isinstance(kernel, str) and kernel == "precomputed"


def is_callable(kernel: Any) -> bool:
    return callable(kernel) and not isinstance(kernel, Kernel)


def expression(kernel: Any) -> _native.Kernel:
    if isinstance(kernel, Kernel):
        return kernel._native
    if not isinstance(kernel, str):
        raise refusal("kernel", 'a name, an expression, a kernel object, a callable or "precomputed"', kernel)
    return _parsed(kernel)


def takes_text(kernel: Any) -> bool:
    return not (is_name(kernel) or is_precomputed(kernel) or is_callable(kernel)) and expression(kernel).takes_text


def bare_names(kernel: Any) -> list[str]:
    """The last part of each parameter's name, such as `gamma` for `rbf#2.gamma`."""
    return [name.rpartition(".")[2] for name, _ in expression(kernel).parameters()]


def short_parameters(kernel: Any) -> dict[str, float | None]:
    """Each parameter by its bare name, or by its full name where several parts have that."""
    bare, parameters = bare_names(kernel), expression(kernel).parameters()
    return {own if bare.count(own) == 1 else name: value for own, (name, value) in zip(bare, parameters, strict=True)}


def with_changes(kernel: str | Kernel, changes: dict[str, Any], beside: Collection[str]) -> str | Kernel:
    """The kernel after `kernel__name=value` for each change. Parameters given `beside` it would undo theirs."""
    if is_name(kernel) or is_precomputed(kernel):
        name = next(iter(changes))
        raise ValueError(f"`kernel__{name}` needs a kernel object or an expression; beside {kernel!r}, set `{name}`")
    now = short_parameters(kernel)
    changes = {name: value for name, value in changes.items() if name not in now or now[name] != value}
    for name in changes:
        if (bare := name.rpartition(".")[2]) in beside:
            raise ValueError(f"`{bare}` would override `kernel__{name}`; give only one of them")
    values = [(name, finite(f"kernel__{name}", value)) for name, value in changes.items()]
    return Kernel(expression(kernel).changed(values)) if values else kernel


def gamma_value(gamma: Any, rows: Rows, problem: _native.Problem) -> float:
    if gamma is None or isinstance(gamma, str) and gamma == "auto":
        return 1 / rows.shape[1]
    if isinstance(gamma, str):
        if gamma != "scale":
            raise refusal("gamma", 'a positive number, "scale" or "auto"', gamma)
        return _native.scaled_gamma(rows, problem)
    return positive("gamma", gamma)


def native_kernel(kernel: Any, given: dict[str, Any], rows: Rows, problem: _native.Problem) -> _native.Kernel:
    """The kernel for a name, with scikit-learn's meanings and defaults, or for an expression.

    An expression holds its own parameters, and each of those `given` must be one of them.
    """
    if not is_name(kernel):
        if isinstance(given.get("gamma"), str) and not takes_text(kernel):
            given = given | {"gamma": gamma_value(given["gamma"], rows, problem)}
        changes = [(name, finite(name, value)) for name, value in given.items()]
        return expression(kernel).changed(changes) if changes else expression(kernel)
    values = {}
    for name in NAMES[kernel]:
        value = given.get(name)
        if name != "gamma":
            values[name] = {"degree": 3.0, "coef0": 1.0}[name] if value is None else finite(name, value)
        else:
            values[name] = 1.0 if value is None and kernel == "chi2" else gamma_value(value, rows, problem)
    tag = "polynomial" if kernel == "poly" else kernel
    if tag == "additive_chi2" or not values.get("degree", 0.0).is_integer():
        tag = f"sklearn.{tag}"
    return _native.Kernel(f"{tag}({', '.join(f'{name}={value!r}' for name, value in values.items())})")


@dataclass
class Callback:
    """A Python kernel. It is called on the calling thread, and its values reach Rust as a precomputed matrix."""

    function: Callable[..., Any]
    #: The keywords of a function of two rows; `None` for a function of two sets of rows.
    pair_keywords: dict[str, Any] | None

    def block(self, rows: Any, others: Any) -> Floats:
        if self.pair_keywords is not None:
            return _inputs.gram(pairwise_kernels(rows, others, metric=self.function, **self.pair_keywords))
        values = self.function(rows, others)
        values = np.asarray(values.toarray() if _inputs.is_sparse(values) else values, dtype=np.float64)
        expected = (_inputs.count(rows), _inputs.count(others))
        if values.shape != expected:
            raise ValueError(
                f"the kernel gave the shape {values.shape}; it must give {expected}, a value for each pair"
            )
        return values

    def square(self, rows: Any) -> Floats:
        if self.pair_keywords is not None:
            # Given the same rows twice, scikit-learn calls the function once for each pair.
            return self.block(rows, rows)
        return _inputs.in_blocks(lambda some: self.block(some, rows), rows, max(_inputs.count(rows), 1))
