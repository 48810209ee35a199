"""Kernels as objects: `0.5 * rbf(gamma=2) + polynomial(degree=2)`.

Each kernel and feature map that is linked into the native module is a function of this module,
with the name and the parameters that `mercer kernels` lists. A name with a dot, such as
`acme.cauchy`, is reached as `kernels.acme.cauchy`. A parameter that is left out takes its default
or is drawn from the training data.
"""

import json
from collections.abc import Callable, Iterable
from numbers import Integral, Real
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _inputs, _native


class Kernel:
    """A kernel from its expression. `+`, `*` and `**` compose kernels, and calling one gives its matrix."""

    def __init__(self, expression: "str | _native.Kernel") -> None:
        self._native = _native.Kernel(expression) if isinstance(expression, str) else expression

    @property
    def parameters(self) -> dict[str, float | None]:
        """Each numeric parameter by its full name; `None` where it will be drawn from data."""
        return dict(self._native.parameters())

    @property
    def is_psd(self) -> bool:
        """Whether it promises positive semi-definite matrices."""
        return self._native.is_psd

    def replace(self, **changes: float) -> "Kernel":
        """A copy with other values, by full name or by a bare name that only one part has."""
        return Kernel(self._native.changed(list(changes.items())))

    def __call__(self, X: Any, Y: Any = None) -> NDArray[Any]:
        """The value for each row of `X` and each of `Y`. Automatic parameters are drawn from `Y`, or else from `X`."""
        read: Callable[[Any], Any] = _inputs.texts if self._native.takes_text else _inputs.numbers
        rows, others = read(X), None if Y is None or Y is X else read(Y)
        columns = rows if others is None else others
        if not self._native.takes_text and rows.shape[1] != columns.shape[1]:
            raise ValueError(f"X has {rows.shape[1]} columns, but Y has {columns.shape[1]}; give the same ones")
        dtype = np.result_type(_inputs.precision(rows, rows), _inputs.precision(columns, columns))
        out = np.empty((_inputs.count(rows), _inputs.count(columns)), dtype)
        self._native.fill(rows, others, out)
        return out

    def __add__(self, other: "Kernel | float") -> "Kernel":
        return Kernel(f"({self}) + ({_argument(other)})")

    def __radd__(self, other: float) -> "Kernel":
        return Kernel(f"{_argument(other)} + ({self})")

    def __mul__(self, other: "Kernel | float") -> "Kernel":
        return Kernel(f"({self}) * ({other})") if isinstance(other, Kernel) else self.__rmul__(other)

    def __rmul__(self, factor: float) -> "Kernel":
        return Kernel(f"{_argument(factor)} * ({self})")

    def __pow__(self, exponent: int) -> "Kernel":
        return Kernel(f"({self})^{_argument(exponent)}")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Kernel) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))

    def __repr__(self) -> str:
        return str(self._native)


class FeatureMap:
    """A feature map, as an argument of `mapped`. It is checked when that kernel is made."""

    def __init__(self, expression: str) -> None:
        self._expression = expression

    def __repr__(self) -> str:
        return self._expression


def _argument(value: object) -> str:
    if isinstance(value, Kernel | FeatureMap):
        return repr(value)
    if isinstance(value, str):
        return json.dumps(value)
    if isinstance(value, Real):
        return repr(int(value) if isinstance(value, Integral) else float(value))
    if isinstance(value, Iterable):
        return f"[{', '.join(map(_argument, value))}]"
    raise TypeError(f"a kernel's argument must be a number, a string, a kernel or a list, not {value!r}")


def _constructor(name: str, is_kernel: bool, formula: str, parameters: list[str]) -> Callable[..., Any]:
    def construct(*places: object, **named: object) -> Kernel | FeatureMap:
        given = [*map(_argument, places), *(f"{k}={_argument(v)}" for k, v in named.items() if v is not None)]
        expression = f"{name}({', '.join(given)})"
        return Kernel(expression) if is_kernel else FeatureMap(expression)

    construct.__name__ = construct.__qualname__ = name
    construct.__doc__ = "\n".join([formula, "", *parameters])
    return construct


def _registry() -> SimpleNamespace:
    root = SimpleNamespace()
    for name, is_kernel, formula, parameters in _native.declarations():
        *prefixes, last = name.split(".")
        space = root
        for prefix in prefixes:
            space = vars(space).setdefault(prefix, SimpleNamespace())
        setattr(space, last, _constructor(name, is_kernel, formula, parameters))
    return root


_REGISTRY = _registry()


def names() -> list[str]:
    """The name of every kernel that is linked in."""
    return [name for name, is_kernel, _, _ in _native.declarations() if is_kernel]


def __getattr__(name: str) -> Any:
    if name.startswith("_") or not hasattr(_REGISTRY, name):
        raise AttributeError(f"there is no kernel `{name}`; `mercer.kernels.names()` lists those that are linked in")
    return getattr(_REGISTRY, name)


def __dir__() -> list[str]:
    return ["FeatureMap", "Kernel", "names", *vars(_REGISTRY)]
