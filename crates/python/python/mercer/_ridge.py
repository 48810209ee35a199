"""Exact kernel ridge regression."""

from typing import Any, Self

import numpy as np

from . import _inputs, _native
from ._base import KernelRegressor
from ._checks import flag, number, refusal
from ._inputs import Floats, Rows
from ._kernel_choice import Gamma, KernelLike


class _ExactRidge(KernelRegressor):
    X_fit_: Rows

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fits the model on one target or several. A weight of k counts as k copies of its row."""
        self.X_fit_ = self._fit(X, y, sample_weight)
        return self

    @property
    def dual_coef_(self) -> Floats:
        """The coefficient of each training row, for each target."""
        return self._shaped(self._by_training_row(_inputs.count(self.X_fit_)))

    @property
    def intercept_(self) -> Any:
        """The constant of each target; zero without `fit_intercept`."""
        return self._shaped(self._structure().intercepts)[()]


class KernelRidge(_ExactRidge):
    """Kernel ridge regression, with the parameters and attributes of `sklearn.kernel_ridge.KernelRidge`.

    `fit_intercept=True` adds a constant that is not penalised. `alpha` may hold a penalty for each target.
    """

    _calls_pairs = True
    _search_axis = ("alpha", "alpha", True)

    def __init__(
        self,
        alpha: Any = 1,
        *,
        kernel: KernelLike = "linear",
        gamma: Gamma = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        fit_intercept: bool = False,
    ) -> None:
        self.alpha = alpha
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.fit_intercept = fit_intercept

    def _estimator(self, kernel: _native.Kernel | None, alpha: Any = None) -> _native.Estimator:
        penalty = number("alpha", self.alpha if alpha is None else alpha)
        settings = {"alpha": penalty, "intercept": flag("fit_intercept", self.fit_intercept)}
        return _native.Estimator("ridge", kernel, settings)

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> Rows:
        if np.ndim(self.alpha) == 0:
            return super()._fit(X, y, sample_weight)
        rows, problem = self._prepare(X, y, sample_weight)
        alphas, columns = np.ravel(self.alpha), _inputs.as_columns(_inputs.targets(y, several=True)).T
        if len(alphas) not in (1, len(columns)):
            raise refusal("alpha", f"one number, or one for each of the {len(columns)} targets", self.alpha)
        kernel, values = self._native_kernel(rows, problem), self._training_input(rows)
        weights = _inputs.weights(sample_weight, _inputs.count(rows))
        models = [
            self._estimator(kernel, alpha).fit(values, _native.Problem(weights, values=column[:, None]))
            for alpha, column in zip(np.broadcast_to(alphas, len(columns)), columns, strict=True)
        ]
        self._keep(_native.Model.side_by_side(models, values))
        return rows


class KernelRidgeCV(_ExactRidge):
    """Kernel ridge regression at the penalty with the least leave-one-out error.

    The errors are exact, and all come from one eigendecomposition. By default `alphas` runs from
    1e-6 to 1000, two a decade. After a fit, `alpha_` is the best of them and `errors_` holds the
    mean squared error of each.
    """

    _least_rows = 2

    def __init__(
        self,
        alphas: Any = None,
        *,
        kernel: KernelLike = "rbf",
        gamma: Gamma = "scale",
        degree: float = 3,
        coef0: float = 1,
        fit_intercept: bool = True,
    ) -> None:
        self.alphas = alphas
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.fit_intercept = fit_intercept

    def _estimator(self, kernel: _native.Kernel | None) -> _native.Estimator:
        settings: dict[str, Any] = {"intercept": flag("fit_intercept", self.fit_intercept)}
        if self.alphas is not None:
            settings["alphas"] = [number("alphas", alpha) for alpha in np.ravel(self.alphas)]
        return _native.Estimator("ridge-cv", kernel, settings)

    @property
    def alpha_(self) -> float:
        """The best penalty."""
        return self._structure().alpha

    @property
    def errors_(self) -> Floats:
        """The mean squared leave-one-out error at each penalty."""
        return self._structure().errors
