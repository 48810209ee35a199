"""Model files, wherever they were made."""

import warnings
from decimal import Decimal
from numbers import Integral, Real
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _inputs, _native
from ._base import one_or_several
from ._inputs import Floats, Rows


def load(path: str | PathLike[str]) -> "SavedModel":
    """Reads a model file that the program, Rust or an estimator's `save` wrote."""
    return SavedModel(_native.Model.load(path))


def _labels(names: list[str]) -> NDArray[Any]:
    """A file holds labels as text. They become numbers or flags where that loses nothing."""
    for parse in (int, float, {"False": False, "True": True}.__getitem__):
        try:
            labels = [parse(name) for name in names]
        except (KeyError, ValueError):
            continue
        if [str(label) for label in labels] == [name.removeprefix("+") for name in names]:
            return np.array(labels)
    return np.array(names)


def _cell(value: Any) -> bool | float | str:
    """Flags and numbers stay what they are. A date prints as ISO 8601, which has one reading."""
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, Integral):
        # A longer one is a code, whose last digits a float would lose.
        return float(value) if abs(int(value)) <= 2**53 else str(value)
    return float(value) if isinstance(value, Real | Decimal) else str(value)


def _cells(column: Any) -> list[Any]:
    """The values of a pandas series, with None for a missing one."""
    gaps = column.isna().tolist()
    return [None if is_gap else _cell(value) for value, is_gap in zip(column.tolist(), gaps, strict=True)]


class SavedModel:
    """A fitted model from a file, with any steps that were saved in it, such as scaling.

    If it was trained on a table, it reads a data frame's columns by name, categories, dates and
    missing cells included. `task` says what it does, and `classes_` holds its labels.
    """

    def __init__(self, model: _native.Model) -> None:
        self._model = model
        self.task = model.task
        self.classes_ = np.array([1, -1]) if self.task == "novelty" else _labels(model.classes)

    def _rows(self, X: Any) -> Rows:
        model = self._model
        names, is_numeric = model.columns or ([], True)
        if names and hasattr(X, "columns"):
            if not (is_numeric and all(name in X.columns and X[name].dtype.kind in "fiu" for name in names)):
                columns = [_cells(column) for _, column in X.items()]
                rows, notes = model.encode([str(name) for name in X.columns], columns)
                for note in notes:
                    warnings.warn(note, stacklevel=3)
                return rows
            X = X[names]
        if model.width is None:
            return _inputs.texts(X)
        if not is_numeric:
            raise ValueError(f"this model reads a table; give a pandas data frame with the columns {names}")
        rows, serials = _inputs.numbers(X), model.serials
        if serials is None:
            return rows
        if rows.shape[1] < max(serials, default=0):
            raise ValueError(f"give kernel values against at least {max(serials)} training rows, not {rows.shape[1]}")
        return rows[:, [serial - 1 for serial in serials]]

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's class, cluster or targets; for novelty, 1 if it is normal and -1 if not."""
        if len(self.classes_):
            return self.classes_[self._model.decide(self._rows(X))]
        return one_or_several(self.transform(X))

    def decision_function(self, X: Any) -> Floats:
        """A score for each class. With two there is one, positive for the second; for novelty, for normal rows."""
        if len(self.classes_) > 2:
            return self._model.class_scores(self._rows(X))
        return one_or_several(self.transform(X))

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class, if the model was trained with them."""
        return self._model.probabilities(self._rows(X))

    def transform(self, X: Any) -> Floats:
        """The raw scores, as `mercer transform` writes them. For an embedding they are the coordinates."""
        return self._model.scores(self._rows(X))

    def save(self, path: str | PathLike[str]) -> None:
        """Writes the model file again."""
        self._model.save(path, None)

    def __repr__(self) -> str:
        return f"SavedModel({'; '.join(f'{name}: {value}' for name, value in self._model.summary())})"
