"""Values that nobody gave, told apart from equal ones that somebody did.

`SVC(kernel="polynomial(degree=2)")` has degree 2, and with `degree=3` it has degree 3, although 3 is that parameter's
default. The mark is the value's type, so it survives `get_params`, `clone` and pickle. Pickles name these classes.
"""

import inspect
from collections.abc import Collection
from typing import Any


class DefaultInt(int):
    __slots__ = ()


class DefaultFloat(float):
    __slots__ = ()


class DefaultStr(str):
    __slots__ = ()


_MARKED: dict[type, type] = {int: DefaultInt, float: DefaultFloat, str: DefaultStr}


def as_default(value: Any) -> Any:
    return _MARKED[type(value)](value) if type(value) in _MARKED else value


def is_given(value: Any) -> bool:
    return value is not None and not isinstance(value, (DefaultInt, DefaultFloat, DefaultStr))


def mark_defaults(function: Any, names: Collection[str]) -> None:
    """Marks the defaults of these keywords. The signature keeps the plain values, which scikit-learn requires."""
    defaults = getattr(function, "__kwdefaults__", None) or {}
    if marked := {name: as_default(value) for name, value in defaults.items() if name in names}:
        function.__signature__ = inspect.signature(function)
        defaults.update(marked)


def equals_default(owner: type, name: str, value: Any) -> bool:
    declared = inspect.signature(owner).parameters.get(name)
    return declared is not None and isinstance(value, int | float | str) and value == declared.default
