"""Parameters as plain Python values, or an error under the name that the user wrote.

Ranges that Rust checks under the same name are left to it.
"""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state


def refusal(name: str, expected: str, value: object) -> ValueError:
    return ValueError(f"`{name}` must be {expected}, not {value!r}")


def number(name: str, value: Any) -> float:
    # The abstract class is slow to ask, so the usual types come first.
    if not isinstance(value, (float, int, Real)):
        raise refusal(name, "a number", value)
    return float(value)


def finite(name: str, value: Any) -> float:
    if not math.isfinite(number(name, value)):
        raise refusal(name, "a finite number", value)
    return float(value)


def positive(name: str, value: Any) -> float:
    if not 0 < number(name, value) < math.inf:
        raise refusal(name, "a positive number", value)
    return float(value)


def whole(name: str, value: Any, least: int = 1) -> int:
    if not isinstance(value, (int, Integral)) or not least <= int(value) < 2**63:
        raise refusal(name, f"a whole number from {least} up", value)
    return int(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, (bool, np.bool_)):
        raise refusal(name, "True or False", value)
    return bool(value)


def choice(name: str, value: Any, choices: Collection[str | None]) -> None:
    if not isinstance(value, str | None) or value not in choices:
        raise refusal(name, "one of " + ", ".join(map(repr, choices)), value)


def seed(random_state: Any) -> int:
    """A seed for Rust. A whole number gives what the program's `--seed` does."""
    if isinstance(random_state, Integral):
        return whole("random_state", random_state, 0)
    return int(generator(random_state).randint(2**31 - 1))


def generator(random_state: Any) -> np.random.RandomState:
    try:
        return check_random_state(random_state)
    except ValueError:
        raise refusal(
            "random_state", "None, a whole number from 0 to 2**32 - 1 or a RandomState", random_state
        ) from None
