"""The kernels of `sklearn.gaussian_process` as Mercer's expressions, and fitted values back again."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.gaussian_process import kernels as gp

from . import _native


@dataclass
class Slot:
    """Where one of an expression's numbers came from."""

    #: The kernel that holds it, and the attribute; `None` for a number that is only notation.
    owner: Any = None
    name: str = ""
    #: Its place, if the attribute is an array.
    place: int | None = None
    to_native: Callable[[float], float] = float
    from_native: Callable[[float], float] = float

    @property
    def bounds(self) -> tuple[float, float] | None:
        """`None` if it is fixed."""
        bounds = "fixed" if self.owner is None else getattr(self.owner, f"{self.name}_bounds")
        if isinstance(bounds, str):
            return None
        rows = np.atleast_2d(bounds)
        low, high = rows[(self.place or 0) % len(rows)]
        return float(low), float(high)

    def get(self) -> float:
        return float(np.ravel(getattr(self.owner, self.name))[self.place or 0])

    def set(self, value: float) -> None:
        if self.place is None:
            setattr(self.owner, self.name, value)
        else:
            values = np.array(getattr(self.owner, self.name), dtype=np.float64)
            values[self.place] = value
            setattr(self.owner, self.name, values)


@dataclass
class Translation:
    """A scikit-learn kernel as a native one plus noise. Its slots write into the kernel that it was made from."""

    kernel: _native.Kernel
    #: One for each of the native kernel's parameters, in their order.
    slots: list[Slot] = field(default_factory=list)
    noise: Slot | None = None


def translate(kernel: gp.Kernel) -> Translation:
    terms = _terms(kernel)
    whites = [term for term in terms if type(term) is gp.WhiteKernel]
    # A second white term stays in the sum, where it is refused.
    others = [term for term in terms if not whites or term is not whites[0]]
    slots: list[Slot] = []
    text = " + ".join(_expression(term, slots) for term in others)
    if not others:
        text, slots = "constant(value=0)", [Slot()]
    return Translation(_native.Kernel(text), slots, Slot(whites[0], "noise_level") if whites else None)


def _terms(kernel: gp.Kernel) -> list[gp.Kernel]:
    return _terms(kernel.k1) + _terms(kernel.k2) if type(kernel) is gp.Sum else [kernel]


def _expression(kernel: Any, slots: list[Slot]) -> str:
    def number(name: str, **details: Any) -> str:
        slots.append(Slot(kernel, name, **details))
        return repr(slots[-1].to_native(slots[-1].get()))

    def notation(value: float) -> str:
        slots.append(Slot())
        return repr(float(value))

    kind = type(kernel)
    if kind in (gp.Sum, gp.Product):
        first, second = _expression(kernel.k1, slots), _expression(kernel.k2, slots)
        return f"({first} {'+' if kind is gp.Sum else '*'} {second})"
    if kind is gp.Exponentiation and float(kernel.exponent).is_integer():
        return f"({_expression(kernel.kernel, slots)})^{notation(kernel.exponent)}"
    if kind is gp.ConstantKernel:
        return f"constant(value={number('constant_value')})"
    if kind is gp.DotProduct:
        return (
            f"(linear + constant(value={number('sigma_0', to_native=lambda v: v * v, from_native=lambda v: v**0.5)}))"
        )
    if kind is gp.RationalQuadratic:
        return f"rational_quadratic(alpha={number('alpha')}, length_scale={number('length_scale')})"
    if kind is gp.ExpSineSquared:
        return f"periodic(period={number('periodicity')}, length_scale={number('length_scale')})"
    if kind in (gp.RBF, gp.Matern):
        is_smooth = kind is gp.RBF or kernel.nu == np.inf
        start = "rbf(gamma=" if is_smooth else f"matern(nu={notation(kernel.nu)}, length_scale="
        if kernel.anisotropic:
            unit = notation(0.5 if is_smooth else 1)
            scales = ", ".join(number("length_scale", place=place) for place in range(len(kernel.length_scale)))
            return f"length_scales({start}{unit}), scales=[{scales}])"
        if is_smooth:
            gamma = number("length_scale", to_native=lambda v: 0.5 / (v * v), from_native=lambda v: (0.5 / v) ** 0.5)
            return f"{start}{gamma})"
        return f"{start}{number('length_scale')})"
    raise ValueError(
        f"Mercer has no counterpart of `{kernel}` in this place; use one WhiteKernel as a term of the outermost sum, "
        "whole exponents, and ConstantKernel, DotProduct, ExpSineSquared, Matern, RBF or RationalQuadratic"
    )
