"""Kernel tests of two samples and of independence."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from . import _inputs, _native
from . import _kernel_choice as choice
from ._checks import seed, whole
from ._inputs import Rows
from .kernels import Kernel


@dataclass(frozen=True)
class PermutationResult:
    """The outcome of a permutation test."""

    #: The statistic of the data as they are.
    statistic: float
    #: (1 + the permutations whose statistic is at least as large) / (1 + the permutations).
    pvalue: float
    #: The kernels with their automatic parameters resolved, leaving out any precomputed or callable one.
    kernels: tuple[Kernel, ...]


def _sample(kernel: choice.KernelLike, X: Any, name: str) -> Any:
    if choice.is_callable(kernel):
        return X
    if choice.takes_text(kernel):
        return _inputs.texts(X)
    rows = _inputs.numbers(np.reshape(np.asarray(X), (-1, 1)) if not sp.issparse(X) and np.ndim(X) == 1 else X, name)
    _native.require_finite(rows)
    return rows


def _bound(kernel: choice.KernelLike, rows: Any) -> tuple[_native.Kernel | None, Rows]:
    if choice.is_precomputed(kernel):
        return None, _inputs.gram(rows)
    if callable(kernel) and choice.is_callable(kernel):
        return None, choice.Callback(kernel, None).square(rows)
    return choice.expression(kernel), rows


def _result(answer: tuple[float, float, list[_native.Kernel]]) -> PermutationResult:
    return PermutationResult(answer[0], answer[1], tuple(map(Kernel, answer[2])))


def mmd_test(
    X: Any, Y: Any, *, kernel: choice.KernelLike = "rbf", n_permutations: int = 999, random_state: Any = 0
) -> PermutationResult:
    """Tests whether two samples share a distribution, by the unbiased squared maximum mean discrepancy.

    A vector counts as one column. `kernel` is an expression, whose automatic parameters are drawn from
    both samples together, a kernel object or a function of two sets of rows. With "precomputed", `X`
    is the Gram matrix of both samples, and `Y` the number of its rows that are the first.
    """
    first = _sample(kernel, X, "X")
    if choice.is_precomputed(kernel):
        pooled, size = first, whole("Y, the size of the first sample,", Y)
    else:
        if hasattr(X, "columns") and hasattr(Y, "columns") and list(X.columns) != list(Y.columns):
            raise ValueError(f"X has the columns {list(X.columns)}, but Y has {list(Y.columns)}; give the same ones")
        pooled, size = _inputs.stack([first, _sample(kernel, Y, "Y")]), _inputs.count(first)
    count = whole("n_permutations", n_permutations)
    return _result(_native.mmd(*_bound(kernel, pooled), size, count, seed(random_state)))


def hsic_test(
    X: Any,
    Y: Any,
    *,
    kernel: choice.KernelLike = "rbf",
    kernel_y: choice.KernelLike | None = None,
    n_permutations: int = 999,
    random_state: Any = 0,
) -> PermutationResult:
    """Tests whether the rows of `X` and those of `Y` are independent, by the statistic tr(K H L H) / n².

    The kernels are as in `mmd_test`; "precomputed" takes that variable's Gram matrix. Without
    `kernel_y`, `Y` gets `kernel` too, with automatic parameters of its own.
    """
    other = kernel if kernel_y is None else kernel_y
    sides = *_bound(kernel, _sample(kernel, X, "X")), *_bound(other, _sample(other, Y, "Y"))
    return _result(_native.hsic(*sides, whole("n_permutations", n_permutations), seed(random_state)))
