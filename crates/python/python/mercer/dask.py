"""Fitting, predicting and searching on Dask. It needs the extra `mercer[dask]`."""

import copy
import itertools
from typing import Any, Self

import numpy as np
from joblib import parallel_config
from sklearn.utils.validation import check_is_fitted

try:
    import dask
    import dask.array as da
except ImportError as error:
    raise ImportError("`mercer.dask` needs Dask; install `mercer[dask]`") from error

from . import _inputs, _native, _nystroem_ridge, _search
from ._base import column_names
from ._checks import refusal
from ._inputs import Floats, Indices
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


def _joined(pieces: list[Any], spans: list[tuple[int, int]]) -> Any:
    return np.concatenate([np.asarray(piece)[start:stop] for piece, (start, stop) in zip(pieces, spans, strict=True)])


def _aligned(values: Any, name: str, lengths: tuple[int, ...]) -> list[Any]:
    """Targets or weights in blocks of these lengths.

    They are cut from the very blocks that were measured: Dask's optimiser may partition a frame anew for each use.
    """
    if not dask.is_dask_collection(values):
        values = np.asarray(values)
        if values.ndim == 0:
            raise refusal(name, "an array with an entry for each row", values.item())
        values = da.from_array(values, chunks=(lengths if len(values) == sum(lengths) else -1, *values.shape[1:]))
    blocks, own = _blocks(values), _lengths(values)
    if sum(own) != sum(lengths):
        raise ValueError(f"there are {sum(lengths)} rows, but `{name}` has {sum(own)}; give one for each row")
    if own == lengths:
        return blocks
    starts, cuts, aligned = np.cumsum([0, *own[:-1]]), np.cumsum([0, *lengths]), []
    for start, stop in itertools.pairwise(cuts):
        first = np.searchsorted(starts, start, side="right") - 1
        places = range(first, max(np.searchsorted(starts, stop), first + 1))
        spans = [(int(max(start - starts[place], 0)), int(stop - starts[place])) for place in places]
        aligned.append(dask.delayed(_joined)([blocks[place] for place in places], spans))
    return aligned


def _weights(sample_weight: Any, lengths: tuple[int, ...]) -> list[Any]:
    """The weights of each block, which may be `None` or one number for all of its rows."""
    if dask.is_dask_collection(sample_weight) and getattr(sample_weight, "ndim", 0) == 0:
        sample_weight = sample_weight.compute()
    if dask.is_dask_collection(sample_weight) or np.ndim(sample_weight) > 0:
        return _aligned(sample_weight, "sample_weight", lengths)
    return [sample_weight] * len(lengths)


def _count_usable(length: int, weights: Any) -> int:
    return len(rows_in_use(_inputs.weights(weights, length), length))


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

    Each block is reduced to sums where it lies, and only the centers and the sums travel.
    `predict` of a Dask collection is lazy.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fits on the current Dask scheduler. `y` and `sample_weight` may be chunked otherwise than `X`."""
        if not dask.is_dask_collection(X):
            return super().fit(X, y, sample_weight)
        blocks, lengths = _blocks(X), _lengths(X)
        targets = _aligned(y, "y", lengths)
        weights = _weights(sample_weight, lengths)
        if sample_weight is not None:
            lengths = dask.compute(*map(dask.delayed(_count_usable), lengths, weights))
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

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², as scikit-learn defines it. Of a Dask collection, only a few sums for each block travel."""
        if not dask.is_dask_collection(X):
            return super().score(X, *dask.compute(y, sample_weight, traverse=False))
        check_is_fitted(self)
        lengths, model = _lengths(X), dask.delayed(copy.copy(self), pure=False, traverse=False)
        inputs = zip(_blocks(X), _aligned(y, "y", lengths), _weights(sample_weight, lengths), strict=True)
        parts = [part for part in dask.compute(*(dask.delayed(_errors)(model, *own) for own in inputs)) if part]
        if not parts:
            raise ValueError("there are no rows, or every weight is zero; give some rows a positive weight")
        totals, means, spreads, errors = map(np.array, zip(*parts, strict=True))
        spread = spreads.sum(axis=0) + totals @ (means - np.average(means, axis=0, weights=totals)) ** 2
        error = errors.sum(axis=0)
        # A constant target scores 1 if it is met, and otherwise 0.
        return float(np.mean(1 - np.divide(error, spread, out=np.sign(error), where=spread > 0)))


def _errors(model: NystroemRidge, block: Any, y: Any, weights: Any) -> tuple[float, Floats, Floats, Floats] | None:
    """A block's weight, and for each target its mean, its squares about that mean and its squared errors."""
    if len(_usable(block, weights)) == 0:
        return None
    truth, predicted = _inputs.as_columns(_inputs.targets(y, several=True)), _inputs.as_columns(model.predict(block))
    if truth.shape != predicted.shape:
        raise ValueError(f"the model predicts {predicted.shape[1]} targets, but `y` has {truth.shape[1]}")
    weights = _inputs.weights(1 if weights is None else weights, len(truth))
    mean = np.average(truth, axis=0, weights=weights)
    return weights.sum(), mean, weights @ (truth - mean) ** 2, weights @ (truth - predicted) ** 2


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
        X, y, *values = dask.compute(X, y, *params.values(), traverse=False)
        params = dict(zip(params, values, strict=True))
        with parallel_config(backend="dask", n_jobs=-1):
            return super().fit(X, y, **params)
