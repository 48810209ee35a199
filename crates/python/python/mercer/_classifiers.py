"""The kernel perceptron and kernel logistic regression."""

from typing import Any, Self

import numpy as np

from . import _inputs, _native
from ._base import KernelClassifier, class_names
from ._checks import flag, number, positive, seed, whole
from ._inputs import Floats, Indices
from ._kernel_choice import Gamma, KernelLike


class _Expansion(KernelClassifier):
    def _require_rows(self) -> None:
        # The first release kept only the weights of a linear logistic regression.
        if len(self._structure().support) != len(self._structure().coefficients):
            raise AttributeError("this model kept no `support_` or `dual_coef_`; use `coef_`, or fit it again")

    @property
    def support_(self) -> Indices:
        """The training rows that the model is built on."""
        self._require_rows()
        return self._structure().support

    @property
    def dual_coef_(self) -> Floats:
        """For each score, the coefficient of each of those rows."""
        self._require_rows()
        return self._structure().coefficients.T

    @property
    def coef_(self) -> Floats:
        """Under the linear kernel, each score's weight on each feature."""
        if str(self.kernel_) != "linear()":
            raise AttributeError("only a model with the linear kernel has `coef_`")
        return self._structure().weights

    @property
    def intercept_(self) -> Floats:
        """The constant in each score."""
        return self._structure().intercepts

    @property
    def n_iter_(self) -> int:
        """The solver's steps, which for a perceptron are passes over the rows."""
        return int(self._structure().iterations[0])


class KernelPerceptron(_Expansion):
    """The kernel perceptron, one-vs-rest. It keeps only the rows that it got wrong.

    It stops after a pass without a mistake, or after `max_iter` passes. With `average` it predicts
    by the mean of its functions at every step. A row's weight is the size of its step. For many
    rows, `n_centers` builds the function on so many of them, drawn by `random_state`.
    """

    def __init__(
        self,
        *,
        kernel: KernelLike = "rbf",
        gamma: Gamma = "scale",
        degree: float = 3,
        coef0: float = 1,
        max_iter: int = 100,
        average: bool = False,
        shuffle: bool = True,
        fit_intercept: bool = True,
        n_centers: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.max_iter = max_iter
        self.average = average
        self.shuffle = shuffle
        self.fit_intercept = fit_intercept
        self.n_centers = n_centers
        self.random_state = random_state

    def _estimator(self, kernel: _native.Kernel | None) -> _native.Estimator:
        settings = {
            "epochs": whole("max_iter", self.max_iter),
            "averaged": flag("average", self.average),
            "shuffle": flag("shuffle", self.shuffle),
            "intercept": flag("fit_intercept", self.fit_intercept),
            "centers": None if self.n_centers is None else whole("n_centers", self.n_centers),
        }
        return _native.Estimator("perceptron", kernel, settings, seed=seed(self.random_state))

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Makes one pass over more rows, in their order. The first call must list all of the `classes`."""
        is_first = not self.__sklearn_is_fitted__()
        if is_first and classes is None:
            raise ValueError("the first call of `partial_fit` needs `classes`, a list of every label")
        known = np.unique(classes) if is_first else self.classes_
        if classes is not None and not np.array_equal(np.unique(classes), known):
            raise ValueError(f"`classes` is {classes!r}, but the model has {known!r}; give the same ones or none")
        rows = self._training_rows(X) if is_first else self._queries(X)
        if self._reads not in ("numbers", "text"):
            raise ValueError("a precomputed or callable kernel cannot take rows in chunks; use an expression")
        present, ids = _inputs.labels(y)
        weights = _inputs.weights(sample_weight, _inputs.count(rows))
        problem = _native.Problem(weights, classes=(class_names(present), ids))
        if is_first:
            model = self._estimator(self._native_kernel(rows, problem)).start(class_names(known), rows)
            self._target_names = []
        self._model, self.classes_ = (model if is_first else self._model).updated(rows, problem), known
        return self


class KernelLogisticRegression(_Expansion):
    """Multinomial kernel logistic regression: it minimises |f|² / 2 + C Σ log-loss.

    Its scores are log-odds, so it has probabilities without calibration. For many rows, `n_centers`
    builds the function on so many of them, drawn by `random_state`.
    """

    _search_axis = ("C", "c", False)

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: KernelLike = "rbf",
        gamma: Gamma = "scale",
        degree: float = 3,
        coef0: float = 1,
        fit_intercept: bool = True,
        class_weight: dict[Any, float] | str | None = None,
        tol: float = 1e-3,
        n_centers: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.tol = tol
        self.n_centers = n_centers
        self.random_state = random_state

    def _estimator(self, kernel: _native.Kernel | None) -> _native.Estimator:
        settings = {
            "c": number("C", self.C),
            "intercept": flag("fit_intercept", self.fit_intercept),
            "class_weights": self._class_weights(),
            "tolerance": positive("tol", self.tol),
            "centers": None if self.n_centers is None else whole("n_centers", self.n_centers),
        }
        return _native.Estimator("logistic", kernel, settings, seed=seed(self.random_state))

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class."""
        return self._ask(_native.Model.probabilities, X)

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X))
