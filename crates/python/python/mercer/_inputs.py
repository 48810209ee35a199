"""Rows, targets and weights in the forms that the native module takes.

Plain arrays and CSR matrices pass unchecked, since Rust checks their values as it reads them. All else goes through
scikit-learn's validation, which takes longer than a small fit.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.utils import _safe_indexing, check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
#: A two-dimensional array of float64 or float32, a CSR matrix of float64, or a list of strings.
Rows: TypeAlias = Any

_PLAIN = (np.ndarray, sp.csr_array, sp.csr_matrix)
PRECISIONS = (np.dtype(np.float64), np.dtype(np.float32))
_INDEX_TYPES = (np.dtype(np.int32), np.dtype(np.int64))
#: Typed without the narrowing in SciPy's stubs, whose class for any sparse matrix has no methods.
is_sparse: Callable[[Any], bool] = sp.issparse


def is_plain(X: Any) -> bool:
    return type(X) in _PLAIN and X.ndim == 2 and X.dtype in PRECISIONS and X.size > 0


def numeric(X: Any) -> dict[str, Any]:
    """The arguments under which scikit-learn's validation gives `X` as numeric rows."""
    # It sees the types in a pandas frame, but would widen any other table to the first on the list.
    is_single = not hasattr(X, "iloc") and header(X) and np.asarray(X[:1]).dtype == np.float32
    return {"accept_sparse": "csr", "dtype": np.float32 if is_single else list(PRECISIONS), "ensure_all_finite": False}


def count(rows: Any) -> int:
    return rows.shape[0] if hasattr(rows, "shape") else len(rows)


def header(table: Any) -> list[Any]:
    """The names of a table's columns; none for anything else. An Arrow table's `columns` are the data."""
    return list(table.column_names if hasattr(type(table), "column_names") else getattr(table, "columns", ()))


def take(rows: Any, places: Indices | slice) -> Any:
    return _safe_indexing(rows.tocsr() if is_sparse(rows) else rows, places)


def stack(parts: list[Any]) -> Any:
    """The rows of all parts, one after another."""
    shapes = {getattr(part, "shape", ())[1:] for part in parts}
    if len(shapes) > 1:
        raise ValueError(f"the rows have different shapes, {sorted(shapes)}; give the same columns in each set")
    if any(is_sparse(part) for part in parts):
        return native_rows(sp.vstack([sp.csr_array(part) for part in parts], format="csr"))
    return [row for part in parts for row in part] if isinstance(parts[0], list) else np.concatenate(parts)


def numbers(X: Any, name: str = "X") -> Rows:
    return native_rows(X if is_plain(X) else check_array(X, input_name=name, **numeric(X)))


def native_rows(X: Any) -> Rows:
    """Validated rows, dense if that is the quicker form. The caller's matrix is never changed."""
    if type(X) is np.ndarray or not is_sparse(X):
        return X
    # SciPy lets the arrays run past the last row's end, and hold indices of two types.
    used = X.indptr[-1]
    is_tidy = len(X.data) == len(X.indices) == used and X.indices.dtype == X.indptr.dtype in _INDEX_TYPES
    if not is_tidy or type(X) is not sp.csr_array or X.dtype != np.float64:
        index = X.indptr.dtype if is_tidy else np.int64
        indices, starts = X.indices[:used].astype(index, copy=False), X.indptr.astype(index, copy=False)
        X = sp.csr_array((X.data[:used], indices, starts), shape=X.shape, dtype=np.float64)
    if X.shape[0] * X.shape[1] <= max(3 * X.nnz, 4096):
        return X.toarray()
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def texts(X: Any) -> list[str]:
    """The strings in a list, an array, a series or a table of one column."""
    items = np.asarray(X, dtype=object)
    if items.ndim == 0 or items.size != len(items) or items.size == 0:
        raise ValueError(f"a string kernel needs a list of strings, one a row, but got the shape {items.shape}")
    for row, item in enumerate(items.flat):
        if not isinstance(item, str):
            raise ValueError(f"a string kernel needs strings, but row {row} is {item!r}; remove it or fill it in")
    return list(items.flat)


def gram(X: Any) -> Floats:
    """Validated rows as precomputed kernel values."""
    if is_sparse(X):
        raise TypeError("a precomputed matrix cannot be sparse; call its `toarray()`")
    return np.asarray(X, dtype=np.float64)


def weights(sample_weight: Any, rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    values = np.asarray(sample_weight, dtype=np.float64)
    if values.shape not in ((), (rows,)):
        raise ValueError(f"`sample_weight` has the shape {values.shape}; give one weight for each of the {rows} rows")
    return np.full(rows, values)


def labels(y: Any) -> tuple[NDArray[Any], Indices]:
    """The distinct labels in order, and each row's place among them."""
    if type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "iubUf":
        classes = np.unique(y)
        if y.dtype.kind != "f" or all(label.is_integer() for label in classes.tolist()):
            return classes, classes.searchsorted(y)
    y = column_or_1d(y, warn=True)
    check_classification_targets(y)
    return np.unique(y, return_inverse=True)


def targets(y: Any, *, several: bool) -> Floats:
    """Numeric targets, as a vector or, if there may be `several`, also as a matrix."""
    if type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "fiu":
        return y.astype(np.float64, copy=False)
    if is_sparse(y):
        y = y.toarray()
    values = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
    return values if several else column_or_1d(values, warn=True)


def as_columns(values: Floats) -> Floats:
    return values[:, None] if values.ndim == 1 else values


def in_blocks(function: Callable[[Any], NDArray[Any]], rows: Any, width: int, dtype: Any = np.float64) -> NDArray[Any]:
    """`function` of the rows, taken so few at a time that `width` numbers for each stay small."""
    total, step = count(rows), max(64, (1 << 22) // width)
    if total <= step:
        return function(rows).astype(dtype, copy=False)
    first = function(take(rows, slice(0, step)))
    out = np.empty((total, *first.shape[1:]), dtype)
    out[:step] = first
    for start in range(step, total, step):
        out[start : start + step] = function(take(rows, slice(start, start + step)))
    return out


def precision(X: Any, rows: Rows) -> np.dtype[Any]:
    """The type of the features of `X`, which was read as `rows`. A frame has no one type until it is read."""
    return PRECISIONS[getattr(X if is_sparse(X) else rows, "dtype", None) == PRECISIONS[1]]
