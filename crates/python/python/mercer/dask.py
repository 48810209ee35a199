"""Fitting, predicting and searching on Dask. It needs the extra `mercer[dask]`."""

import copy
from typing import Any, Self

import numpy as np
from joblib import parallel_config

try:
    import dask
    import dask.array as da
except ImportError as error:
    raise ImportError("`mercer.dask` needs Dask; install `mercer[dask]`") from error

from . import _inputs, _native, _nystroem_ridge, _search
from ._base import column_names
from ._inputs import Indices
from ._nystroem_ridge import rows_in_use

__all__ = ["KernelSearchCV", "NystroemRidge", "predict"]


def _blocks(X: Any) -> list[Any]:
    """The delayed blocks of whole rows. Unoptimised, so that features and targets share the tasks that load them."""
    if not dask.is_dask_collection(X) or not hasattr(X, "to_delayed"):
        raise TypeError(f"expected a Dask array or data frame, not {type(X).__name__}; use `dask.array.from_array`")
    if isinstance(X, da.Array):
        whole_rows = X.rechunk({1: -1}) if X.ndim == 2 and X.numblocks[1] > 1 else X
        return list(whole_rows.to_delayed(optimize_graph=False).ravel())
    return list(X.to_delayed(optimize_graph=False))


def _lengths(X: Any) -> tuple[int, ...]:
    if isinstance(X, da.Array) and not np.isnan(X.shape[0]):
        return X.chunks[0]
    return dask.compute(*map(dask.delayed(_inputs.count), _blocks(X)))


def _aligned(values: Any, name: str, lengths: tuple[int, ...]) -> list[Any]:
    """Targets or weights in blocks of these lengths."""
    if not dask.is_dask_collection(values):
        values = da.from_array(np.asarray(values))
    own = _lengths(values)
    if sum(own) != sum(lengths):
        raise ValueError(f"there are {sum(lengths)} rows, but `{name}` has {sum(own)}; give one for each row")
    if own == lengths:
        return _blocks(values)
    array = values.copy().compute_chunk_sizes() if isinstance(values, da.Array) else values.to_dask_array(lengths=own)
    return _blocks(array.rechunk({0: lengths}))


def _usable(block: Any, weights: Any) -> Indices:
    total = _inputs.count(block)
    return rows_in_use(_inputs.weights(weights, total), total)


def _pick(block: Any, weights: Any, places: Indices) -> Any:
    return _inputs.take(block, _usable(block, weights)[places])


def _sum(reader: "NystroemRidge", nothing: _native.Sums, number: int, block: Any, y: Any, weights: Any) -> _native.Sums:
    if len(_usable(block, weights)) == 0:
        return nothing
    try:
        return nothing.added(*reader._chunk(reader._read(block, reset=False), y, weights))
    except ValueError as error:
        raise ValueError(f"in block {number}: {error}") from None


class NystroemRidge(_nystroem_ridge.NystroemRidge):
    """`mercer.NystroemRidge` on a Dask array or data frame, with the result of the fit on one machine.

    Each block is reduced to sums where it lies, and only the centres and the sums travel.
    `predict` of a Dask collection is lazy.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fits on the current Dask scheduler. `y` and `sample_weight` may be chunked otherwise than `X`."""
        if not dask.is_dask_collection(X):
            return super().fit(X, y, sample_weight)
        blocks, lengths = _blocks(X), _lengths(X)
        targets = _aligned(y, "y", lengths)
        weights = [None] * len(blocks) if sample_weight is None else _aligned(sample_weight, "sample_weight", lengths)
        if sample_weight is not None:
            lengths = dask.compute(*map(dask.delayed(np.count_nonzero), weights))
        starts = np.cumsum([0, *lengths])
        drawn = self._draw(int(starts[-1]))
        by_block = np.split(drawn, np.searchsorted(drawn, starts[1:-1]))
        picks = [
            dask.delayed(_pick)(*own, places - start)
            for *own, places, start in zip(blocks, weights, by_block, starts[:-1], strict=True)
            if len(places)
        ]
        parts = dask.compute(*picks)
        # The first part shows the columns' names, and stand-in targets show their shape.
        shape = y.shape[1:] if dask.is_dask_collection(y) else np.shape(y)[1:]
        self._prepare(parts[0], np.zeros((1, *shape)), None)
        self._sums, self._target_names = None, column_names(y)
        centers = _inputs.stack([self._read(part, reset=False) for part in parts])
        reader, nothing = dask.delayed(copy.copy(self), traverse=False), dask.delayed(self._no_sums(centers))
        sums = [
            dask.delayed(_sum)(reader, nothing, number, *own)
            for number, own in enumerate(zip(blocks, targets, weights, strict=True))
        ]
        while len(sums) > 1:
            pairs = zip(sums[::2], sums[1::2], strict=False)
            sums = [*(dask.delayed(_merge)(*pair) for pair in pairs), *sums[len(sums) // 2 * 2 :]]
        return self._solve(sums[0].compute())

    def predict(self, X: Any) -> Any:
        """The predictions: a Dask array for a Dask collection, and otherwise a NumPy array."""
        return predict(self, X) if dask.is_dask_collection(X) else super().predict(X)


def _merge(first: _native.Sums, second: _native.Sums) -> _native.Sums:
    return first.merged(second)


def _answer(model: Any, method: str, block: Any, nothing: Any) -> Any:
    return np.asarray(getattr(model, method)(block)) if _inputs.count(block) else nothing


def predict(model: Any, X: Any, method: str = "predict") -> Any:
    """A lazy array of any fitted model's answers, block by block.

    `method` may also be `decision_function`, `predict_proba` or `transform`. One row is computed
    at once, to learn the shape and the type of the answers.
    """
    blocks = _blocks(X)
    firsts = (dask.delayed(_inputs.take)(block, slice(0, 1)).compute() for block in blocks)
    example = next((first for first in firsts if _inputs.count(first)), None)
    if example is None:
        raise ValueError("there are no rows; give at least one")
    nothing = np.asarray(getattr(model, method)(example))[:0]
    lengths = X.chunks[0] if isinstance(X, da.Array) else [np.nan] * len(blocks)
    # The fitted attributes are part of no Dask name, so the model gets a name that is never reused.
    shared = dask.delayed(copy.copy(model), pure=False, traverse=False)
    answers = [
        da.from_delayed(
            dask.delayed(_answer)(shared, method, block, nothing), (length, *nothing.shape[1:]), meta=nothing
        )
        for block, length in zip(blocks, lengths, strict=True)
    ]
    return da.concatenate(answers)


class KernelSearchCV(_search.KernelSearchCV):
    """`mercer.KernelSearchCV` on the workers of the current `distributed.Client`.

    A task is one family of candidates that share their Gram matrix. Each worker gets all of the rows.
    """

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Scores the candidates on the workers, and refits the best here."""
        X, y = dask.compute(X, y, traverse=False)
        with parallel_config(backend="dask", n_jobs=-1):
            return super().fit(X, y, **params)
