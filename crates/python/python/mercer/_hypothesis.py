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
    """The rows for this kernel. Those with words in them stay objects until `_bound`."""
    if choice.is_callable(kernel):
        return X
    if choice.takes_text(kernel):
        return _inputs.texts(X)
    if not sp.issparse(X):
        values = np.asarray(X)
        values = values[:, None] if values.ndim == 1 else values
        if values.ndim == 2 and values.dtype.kind in "OSUT" and any(map(_has_words, values.T)):
            return values.astype(object)
        X = values if np.ndim(X) == 1 else X
    rows = _inputs.numbers(X, name)
    _native.require_finite(rows)
    return rows


def _has_words(column: Any) -> bool:
    try:
        column.astype(np.float64)
    except (TypeError, ValueError):
        return any(isinstance(cell, str | bytes) for cell in column)
    return False


def _indicators(column: Any, place: int) -> Any:
    """A column of words as a column of 0 and 1 for each, so that all are equally far apart."""
    for row, cell in enumerate(column):
        if not isinstance(cell, str | bytes):
            raise ValueError(f"column {place} holds words, but row {row} is {cell!r}; remove it or fill it in")
    words, codes = np.unique(column, return_inverse=True)
    if len(words) == len(column):
        raise ValueError(f'no word in column {place} is repeated; for text, use a string kernel such as "spectrum"')
    return sp.csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)))


def _bound(kernel: choice.KernelLike, rows: Any) -> tuple[_native.Kernel | None, Rows]:
    if choice.is_precomputed(kernel):
        return None, _inputs.gram(rows)
    if callable(kernel) and choice.is_callable(kernel):
        return None, choice.Callback(kernel, None).square(rows)
    if isinstance(rows, np.ndarray) and rows.dtype == object:
        parts = [
            _indicators(column, place) if _has_words(column) else sp.csr_array(_inputs.numbers(column[:, None]))
            for place, column in enumerate(rows.T)
        ]
        rows = _inputs.native_rows(sp.hstack(parts, format="csr"))
    return choice.expression(kernel), rows


def _result(answer: tuple[float, float, list[_native.Kernel]]) -> PermutationResult:
    return PermutationResult(answer[0], answer[1], tuple(map(Kernel, answer[2])))


def mmd_test(
    X: Any, Y: Any, *, kernel: choice.KernelLike = "rbf", n_permutations: int = 999, random_state: Any = 0
) -> PermutationResult:
    """Tests whether two samples share a distribution, by the unbiased squared maximum mean discrepancy.

    A vector counts as one column, and a column of words as categories. `kernel` is an expression,
    whose automatic parameters are drawn from both samples together, a kernel object or a function
    of two sets of rows. With "precomputed", `X` is the Gram matrix of both samples, and `Y` the
    number of its rows that are the first.
    """
    first = _sample(kernel, X, "X")
    if choice.is_precomputed(kernel):
        pooled, size = first, whole("Y, the size of the first sample,", Y)
    else:
        names, other_names = _inputs.header(X), _inputs.header(Y)
        if names and other_names and names != other_names:
            raise ValueError(f"X has the columns {names}, but Y has {other_names}; give the same ones")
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
