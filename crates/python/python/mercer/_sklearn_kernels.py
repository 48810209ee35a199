"""The kernels of `sklearn.gaussian_process` as Mercer's expressions, and fitted values back again."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.gaussian_process import kernels as gp

from . import _native


class _NoCounterpart(Exception):
    pass


@dataclass
class Slot:
    """Where one of an expression's numbers came from. That number is `factor * value ** power`."""

    #: The kernel that holds it, and the attribute; `None` for a number that is only notation.
    owner: Any = None
    name: str = ""
    #: Its place, if the attribute is an array.
    place: int | None = None
    factor: float = 1.0
    power: float = 1.0

    @property
    def bounds(self) -> tuple[float, float] | None:
        """`None` if it is fixed."""
        bounds = "fixed" if self.owner is None else getattr(self.owner, f"{self.name}_bounds")
        if isinstance(bounds, str):
            return None
        rows = np.atleast_2d(bounds)
        low, high = rows[(self.place or 0) % len(rows)]
        return max(float(low), 0.0), float(high)

    def to_native(self, value: float) -> float:
        return math.inf if value == 0 and self.power < 0 else self.factor * value**self.power

    def get(self) -> float:
        return float(np.ravel(getattr(self.owner, self.name))[self.place or 0])

    def set(self, native: float) -> None:
        """Takes a fitted number back. One on a bound becomes that bound to the last bit."""
        on_bound = [bound for bound in self.bounds or () if self.to_native(bound) == native]
        value = on_bound[0] if on_bound else (native / self.factor) ** (1 / self.power)
        if self.place is None:
            setattr(self.owner, self.name, value)
        else:
            values = np.array(getattr(self.owner, self.name), dtype=np.float64)
            values[self.place] = value
            setattr(self.owner, self.name, values)


@dataclass
class Translation:
    """A scikit-learn kernel as a native one plus white noise. Its slots write into the kernel that it was made from."""

    kernel: _native.Kernel
    #: By the names of the native kernel's parameters, and `noise` if there is a white term.
    slots: dict[str, Slot]

    @property
    def noise(self) -> float:
        return self.slots["noise"].get() if "noise" in self.slots else 0.0

    @property
    def free(self) -> dict[str, Slot]:
        return {name: slot for name, slot in self.slots.items() if slot.bounds}

    def settings(self) -> dict[str, Any]:
        """The native estimator's `held` and `bounds`."""
        free = self.free
        bounds = [[name, *sorted(map(slot.to_native, slot.bounds or ()))] for name, slot in free.items()]
        return {"held": [name for name in self.slots if name not in free and name != "noise"], "bounds": bounds}


def translate(kernel: gp.Kernel, width: int) -> Translation | None:
    """For rows of `width` columns; `None` if Mercer has no kernel with exactly the same values."""
    terms = _terms(kernel)
    whites = [term for term in terms if type(term) is gp.WhiteKernel][:1]
    # A second white term stays in the sum, where it has no counterpart.
    others = [term for term in terms if not whites or term is not whites[0]]
    slots: list[Slot] = []
    try:
        text = " + ".join(_expression(term, width, slots) for term in others)
    except _NoCounterpart:
        return None
    if not others:
        text, slots = "constant(value=0)", [Slot()]
    native = _native.Kernel(text)
    named = {name: slot for (name, _), slot in zip(native.parameters(), slots, strict=True)}
    return Translation(native, named | ({"noise": Slot(whites[0], "noise_level")} if whites else {}))


def theta_places(kernel: gp.Kernel, width: int) -> dict[str, int]:
    """The place in `kernel.theta` of each free parameter of its translation, found by numbering them."""
    numbered = translate(kernel.clone_with_theta(np.log(np.arange(1, kernel.n_dims + 1))), width)
    return {name: round(slot.get()) - 1 for name, slot in numbered.free.items()} if numbered else {}


def _terms(kernel: gp.Kernel) -> list[gp.Kernel]:
    return _terms(kernel.k1) + _terms(kernel.k2) if type(kernel) is gp.Sum else [kernel]


def _expression(kernel: Any, width: int, slots: list[Slot]) -> str:
    def number(name: str, **details: Any) -> str:
        slots.append(Slot(kernel, name, **details))
        return repr(slots[-1].to_native(slots[-1].get()))

    def notation(value: float) -> str:
        slots.append(Slot())
        return repr(float(value))

    kind = type(kernel)
    if kind in (gp.Sum, gp.Product):
        first, second = _expression(kernel.k1, width, slots), _expression(kernel.k2, width, slots)
        return f"({first} {'+' if kind is gp.Sum else '*'} {second})"
    if kind is gp.Exponentiation and kernel.exponent in range(1, 64):
        return f"({_expression(kernel.kernel, width, slots)})^{notation(kernel.exponent)}"
    if kind is gp.ConstantKernel:
        return f"constant(value={number('constant_value')})"
    if kind is gp.DotProduct:
        return f"(linear + constant(value={number('sigma_0', power=2)}))"
    if kind is gp.RationalQuadratic and np.size(kernel.length_scale) == 1:
        return f"rational_quadratic(alpha={number('alpha')}, length_scale={number('length_scale')})"
    # On more columns it takes one sine of the distance, where `periodic` takes one of each coordinate.
    if kind is gp.ExpSineSquared and width == 1:
        return f"periodic(period={number('periodicity')}, length_scale={number('length_scale')})"
    if kind is gp.RBF or kind is gp.Matern and kernel.nu in (0.5, 1.5, 2.5, np.inf):
        is_smooth = kind is gp.RBF or kernel.nu == np.inf
        start = "rbf(gamma=" if is_smooth else f"matern(nu={notation(kernel.nu)}, length_scale="
        if kernel.anisotropic:
            unit = notation(0.5 if is_smooth else 1)
            scales = ", ".join(number("length_scale", place=place) for place in range(len(kernel.length_scale)))
            return f"length_scales({start}{unit}), scales=[{scales}])"
        return f"{start}{number('length_scale', factor=0.5, power=-2) if is_smooth else number('length_scale')})"
    raise _NoCounterpart
