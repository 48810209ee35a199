"""What the estimators share: reading input, choosing the kernel, fitting, asking and saving."""

import copy
import warnings
from collections.abc import Callable
from os import PathLike
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, compute_class_weight
from sklearn.utils.validation import check_is_fitted, validate_data

from . import _inputs, _native
from . import _kernel_choice as choice
from ._checks import refusal
from ._defaults import as_default, equals_default, is_given, mark_defaults
from ._inputs import Floats, Indices, Rows
from .kernels import Kernel

_KERNEL_PARAMETERS: tuple[str, ...] = ("gamma", "degree", "coef0")
#: The parameters that mean something else when they are left out than when their default is given.
_MARKED = (*_KERNEL_PARAMETERS, "cache_size")


class KernelInput(BaseEstimator):
    """An estimator that reads whatever its `kernel` takes."""

    kernel: Any
    #: The attribute that a fit sets last, and whose presence marks the estimator as fitted.
    _outcome: ClassVar[str] = "_model"
    #: Whether a callable kernel takes two rows, as outside scikit-learn's SVMs, or two sets of rows.
    _calls_pairs: ClassVar[bool] = False
    _least_rows: ClassVar[int] = 1

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        mark_defaults(cls.__dict__.get("__init__"), _MARKED)

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_marks_defaults": True}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # To the first release, a value that equalled its default was not given.
        if not state.pop("_marks_defaults", False):
            for name in _MARKED:
                if equals_default(type(self), name, state.get(name)):
                    state[name] = as_default(state[name])
        super().__setstate__(state)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters. With `deep`, those of a kernel object are among them, as in `kernel__gamma`."""
        params = super().get_params(deep)
        if deep and isinstance(params.get("kernel"), Kernel):
            params |= {f"kernel__{name}": value for name, value in choice.short_parameters(self.kernel).items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Sets parameters. One such as `kernel__gamma` replaces a kernel object or expression by a changed copy."""
        kernel = params.get("kernel", self.__dict__.get("kernel"))
        nested = [name for name in params if name.startswith("kernel__")]
        if nested and isinstance(kernel, str | Kernel):
            changes = {name.removeprefix("kernel__"): params.pop(name) for name in nested}
            beside = [name for name in _KERNEL_PARAMETERS if is_given(params.get(name, self.__dict__.get(name)))]
            params["kernel"] = choice.with_changes(kernel, changes, beside)
        return super().set_params(**params)

    def __sklearn_is_fitted__(self) -> bool:
        return self._outcome in self.__dict__

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = choice.is_precomputed(self.kernel)
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags

    def _kernel_as_given(self) -> Any:
        return self.kernel

    def _training_rows(self, X: Any) -> Rows:
        """Forgets any earlier fit, so that one that fails leaves no mixture, and reads `X`."""
        for name in (self._outcome, "feature_names_in_", "n_features_in_"):
            self.__dict__.pop(name, None)
        self._callback, kernel = None, self._kernel_as_given()
        if choice.is_callable(kernel):
            self._refuse_kernel_parameters(but_keywords=self._calls_pairs)
            keywords = {"n_jobs": self.__dict__.get("n_jobs"), **self._keywords()} if self._calls_pairs else None
            self._callback = choice.Callback(kernel, keywords)
            self._reads = "pairs" if self._calls_pairs else "objects"
        elif choice.is_precomputed(kernel):
            self._refuse_kernel_parameters(but_keywords=False)
            self._reads = "gram"
        else:
            self._reads = "text" if choice.takes_text(kernel) else "numbers"
        if self._reads == "numbers" and _inputs.is_plain(X) and X.shape[0] >= self._least_rows:
            self.n_features_in_ = X.shape[1]
            return _inputs.native_rows(X)
        rows = self._read(X, reset=True, ensure_min_samples=self._least_rows)
        if self._reads == "gram" and rows.shape[0] != rows.shape[1]:
            raise ValueError(f"a precomputed training matrix must be square, not {rows.shape}; give K(X, X)")
        return rows

    def _queries(self, X: Any) -> Rows:
        state = self.__dict__
        if self._outcome not in state:
            check_is_fitted(self)
        is_quick = self._reads == "numbers" and _inputs.is_plain(X) and "feature_names_in_" not in state
        return _inputs.native_rows(X) if is_quick and X.shape[1] == self.n_features_in_ else self._read(X, reset=False)

    def _read(self, X: Any, *, reset: bool, **demands: Any) -> Rows:
        if self._reads == "text":
            return _inputs.texts(X)
        if self._reads == "objects":
            # The callable sees the rows as they came, but columns that have names must keep them.
            is_table = len(getattr(X, "shape", ())) == 2
            return validate_data(self, X, reset=reset, skip_check_array=True) if is_table else X
        demands["ensure_all_finite"] = self._reads != "numbers"
        rows = validate_data(self, X, reset=reset, **(_inputs.numeric(X) | demands))
        if self._reads == "pairs":
            return rows
        return _inputs.gram(rows) if self._reads == "gram" else _inputs.native_rows(rows)

    def _native_kernel(self, rows: Rows, problem: _native.Problem) -> _native.Kernel | None:
        """The kernel for these training rows; `None` if Rust is to get a matrix of its values."""
        if self._reads not in ("numbers", "text"):
            return None
        return choice.native_kernel(self.kernel, self._kernel_parameters(), rows, problem)

    def _keywords(self) -> dict[str, Any]:
        keywords = self.__dict__.get("kernel_params")
        if not isinstance(keywords, dict | None):
            raise refusal("kernel_params", "None or a dictionary", keywords)
        return keywords or {}

    def _kernel_parameters(self) -> dict[str, Any]:
        """What `gamma`, `degree`, `coef0` and `kernel_params` set in the kernel."""
        own = {name: self.__dict__[name] for name in _KERNEL_PARAMETERS if name in self.__dict__}
        keywords = self._keywords()
        for name, value in keywords.items():
            if is_given(own.get(name)) and own[name] != value:
                raise ValueError(f"`{name}` is {own[name]!r}, but {value!r} in `kernel_params`; give it once")
        if choice.is_name(self.kernel):
            if unknown := [name for name in keywords if name not in choice.NAMES[self.kernel]]:
                raise ValueError(f"`kernel_params` has {unknown}, which `{self.kernel}` does not take; leave them out")
            return own | keywords
        given = {name: value for name, value in own.items() if is_given(value)}
        # A default that is spelt out, as in a saved configuration, is no error where the kernel has no use for it.
        idle = [name for name in given if name not in choice.bare_names(self.kernel)]
        spelt_out = [name for name in idle if equals_default(type(self), name, given[name])]
        return {name: value for name, value in given.items() if name not in spelt_out} | keywords

    def _refuse_kernel_parameters(self, *, but_keywords: bool) -> None:
        given = [name for name in _KERNEL_PARAMETERS if is_given(self.__dict__.get(name))]
        idle = [name for name in given if not equals_default(type(self), name, self.__dict__[name])]
        if self._keywords() and not but_keywords:
            idle.append("kernel_params")
        if idle:
            raise ValueError(f"`{idle[0]}` does not apply to a callable or precomputed kernel; leave it out")


class KernelModel(KernelInput):
    """An estimator whose fit is a native model."""

    _model: _native.Model
    #: The parameter along which a search starts each fit from the last, its native name, and
    #: whether it is walked downwards; `None` if the estimator has no native search.
    _search_axis: ClassVar[tuple[str, str, bool] | None] = None

    def _estimator(self, kernel: _native.Kernel | None) -> _native.Estimator:
        raise NotImplementedError

    def _problem(self, y: Any, weights: Floats | None) -> _native.Problem:
        return _native.Problem(weights)

    def _prepare(self, X: Any, y: Any, sample_weight: Any) -> tuple[Rows, _native.Problem]:
        rows = self._training_rows(X)
        self._target_names = column_names(y)
        return rows, self._problem(y, _inputs.weights(sample_weight, _inputs.count(rows)))

    def _training_input(self, rows: Rows) -> Rows:
        """What Rust trains on: the rows, or the values of a callable kernel."""
        if self._callback is None:
            return rows
        self._training = copy.copy(rows)
        return self._callback.square(rows)

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> Rows:
        rows, problem = self._prepare(X, y, sample_weight)
        self._keep(self._estimator(self._native_kernel(rows, problem)).fit(self._training_input(rows), problem))
        return rows

    def _keep(self, model: _native.Model) -> None:
        self._model = model
        if not model.converged:
            remedy = "scale the data, or loosen the tolerance or any limit on iterations"
            warnings.warn(f"{type(self).__name__} {model.report}; {remedy}", ConvergenceWarning, stacklevel=4)

    def _ask(self, question: Callable[[_native.Model, Rows], NDArray[Any]], X: Any) -> NDArray[Any]:
        return self._answer(question, self._queries(X))

    def _answer(self, question: Callable[[_native.Model, Rows], NDArray[Any]], rows: Rows) -> NDArray[Any]:
        model, callback = self._model, self._callback
        if callback is None:
            return question(model, rows)
        dtype = np.intp if question is _native.Model.decide else np.float64
        return _inputs.in_blocks(
            lambda some: question(model, callback.block(some, self._training)), rows, model.width or 1, dtype
        )

    def _structure(self) -> _native.Structure:
        """Fitted attributes are properties over this, so that a fit pays for none of them."""
        check_is_fitted(self)
        return self._model.structure

    def _by_training_row(self, rows: int) -> Floats:
        """The coefficients, with zeros for the training rows that the model dropped."""
        kept = self._structure().coefficients
        coefficients = np.zeros((rows, kept.shape[1]))
        coefficients[self._structure().support] = kept
        return coefficients

    @property
    def kernel_(self) -> Any:
        """The kernel as it was fitted, with every parameter given; `None` if it was precomputed or a callable."""
        check_is_fitted(self)
        kernel = self._model.kernel
        return None if kernel is None else Kernel(kernel)

    def save(self, path: str | PathLike[str]) -> None:
        """Writes a model file, which `mercer.load`, the program and Rust can read."""
        check_is_fitted(self)
        if self._callback is not None:
            raise ValueError("a model file cannot hold a Python callable; pickle the estimator, or use an expression")
        names = list(getattr(self, "feature_names_in_", [])) if self._reads == "numbers" else []
        self._model.save(path, (names, [own for own in self._target_names if own not in names]) if names else None)


def column_names(y: Any) -> list[str]:
    names = _inputs.header(y) or [getattr(y, "name", None)]
    return names if all(isinstance(name, str) for name in names) else []


def _require_target(estimator: BaseEstimator, y: Any) -> None:
    if y is None:
        # scikit-learn raises the error that its users know.
        validate_data(estimator, y=None)


class KernelClassifier(ClassifierMixin, KernelModel):
    """A classifier. Rust knows each class by its label as text."""

    classes_: NDArray[Any]

    def _problem(self, y: Any, weights: Floats | None) -> _native.Problem:
        _require_target(self, y)
        self.classes_, ids = _inputs.labels(y)
        if "class_weight" in self.__dict__:
            self.class_weight_ = self._class_factors(ids, weights)
        return _native.Problem(weights, classes=(class_names(self.classes_), ids))

    def _class_factors(self, ids: Indices, weights: Floats | None) -> Floats:
        if self.class_weight is None:
            return np.ones(len(self.classes_))
        if not isinstance(self.class_weight, dict) and self.class_weight != "balanced":
            raise refusal("class_weight", 'None, "balanced" or a dictionary', self.class_weight)
        # A class without weight gets an infinite factor. It is dropped, and has no share in a balance.
        with np.errstate(divide="ignore"):
            y = self.classes_[ids]
            factors = compute_class_weight(self.class_weight, classes=self.classes_, y=y, sample_weight=weights)
        return factors if isinstance(self.class_weight, dict) else factors / np.isfinite(factors).mean()

    def _class_weights(self) -> Any:
        if isinstance(self.class_weight, dict):
            return dict(zip(class_names(self.classes_), self.class_weight_.tolist(), strict=True))
        return self.class_weight or "none"

    def _keep(self, model: _native.Model) -> None:
        kept = model.classes
        if len(kept) < len(self.classes_):
            has_weight = np.isin(class_names(self.classes_), kept)
            self.classes_ = self.classes_[has_weight]
            if "class_weight_" in self.__dict__:
                self.class_weight_ = self.class_weight_[has_weight]
        super()._keep(model)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fits the model. A weight of k counts as k copies of its row."""
        self._fit(X, y, sample_weight)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """The class of each row."""
        places = self._ask(_native.Model.decide, X)
        return self.classes_[places]

    def decision_function(self, X: Any) -> Floats:
        """A score for each class, or with two classes one that is positive for the second."""
        return one_or_several(self._ask(_native.Model.scores, X))


class KernelRegressor(RegressorMixin, KernelModel):
    """A regression on one target or, if its tags say so, on several."""

    _takes_several: ClassVar[bool] = True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self._takes_several
        return tags

    def _problem(self, y: Any, weights: Floats | None) -> _native.Problem:
        _require_target(self, y)
        values = _inputs.targets(y, several=self._takes_several)
        self._target_shape = values.shape[1:]
        return _native.Problem(weights, values=_inputs.as_columns(values))

    def _shaped(self, values: Floats) -> Floats:
        """A column for each target, as the training targets were shaped."""
        return values if self._target_shape else values[..., 0]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fits the model. A weight of k counts as k copies of its row."""
        self._fit(X, y, sample_weight)
        return self

    def predict(self, X: Any) -> Any:
        """The predicted target or targets of each row."""
        return self._shaped(self._ask(_native.Model.scores, X))


def class_names(classes: NDArray[Any]) -> list[str]:
    return [str(label) for label in classes.tolist()]


def one_or_several(scores: Floats) -> Floats:
    return scores[:, 0] if scores.shape[1] == 1 else scores
