"""Support vector machines with one score: the two regressions, and novelty detection."""

from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from . import _native
from ._base import KernelRegressor
from ._checks import number
from ._inputs import Floats, Indices, Rows
from ._kernel_choice import Gamma, KernelLike
from ._svm import SupportVectorMachine

#: What stands for an infinite C: a bound that no coefficient of a solvable problem reaches.
_UNBOUNDED = 1e30
_NO_TUBE = "no function within `epsilon` of every target was found; give `C` a finite value"


class SVR(KernelRegressor, SupportVectorMachine):
    """epsilon-support vector regression, with the parameters and attributes of `sklearn.svm.SVR`.

    Errors up to `epsilon` are free, and each unit beyond costs `C`.
    For many rows, `n_centers` builds the function on so many of them, drawn by `random_state`.
    """

    _takes_several = False
    _search_axis = ("C", "c", False)

    def __init__(
        self,
        *,
        kernel: KernelLike = "rbf",
        degree: float = 3,
        gamma: Gamma = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
        n_centers: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.C = C
        self.epsilon = epsilon
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.n_centers = n_centers
        self.random_state = random_state

    def _estimator(self, kernel: _native.Kernel | None) -> _native.Estimator:
        if np.inf == self.C and self.n_centers is not None:
            raise ValueError("`C` must be finite with `n_centers`; give it a finite value")
        c = _UNBOUNDED if np.inf == self.C else number("C", self.C)
        return self._solver("svr", kernel, {"c": c, "epsilon": number("epsilon", self.epsilon)})

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> Rows:
        try:
            return super()._fit(X, y, sample_weight)
        except _native.IllConditioned as error:
            if np.inf == self.C:
                raise ValueError(_NO_TUBE) from error
            raise

    def _keep(self, model: _native.Model) -> None:
        if np.inf == self.C and not model.converged:
            raise ValueError(_NO_TUBE)
        super()._keep(model)


class NuSVR(KernelRegressor, SupportVectorMachine):
    """nu-support vector regression, with the parameters and attributes of `sklearn.svm.NuSVR`.

    It finds the tube outside which lie at most the share `nu` of the rows.
    """

    _takes_several = False
    _search_axis = ("C", "c", False)

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: KernelLike = "rbf",
        degree: float = 3,
        gamma: Gamma = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
    ) -> None:
        self.nu = nu
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.tol = tol
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter

    def _estimator(self, kernel: _native.Kernel | None) -> _native.Estimator:
        return self._solver("nu-svr", kernel, {"c": number("C", self.C), "nu": number("nu", self.nu)})


class OneClassSVM(OutlierMixin, SupportVectorMachine):
    """Novelty detection, with the parameters and attributes of `sklearn.svm.OneClassSVM`.

    At most the share `nu` of the training rows are outliers.
    For many rows, `n_centers` builds the function on so many of them, drawn by `random_state`.
    """

    def __init__(
        self,
        *,
        kernel: KernelLike = "rbf",
        degree: float = 3,
        gamma: Gamma = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
        n_centers: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.nu = nu
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.n_centers = n_centers
        self.random_state = random_state

    def _estimator(self, kernel: _native.Kernel | None) -> _native.Estimator:
        return self._solver("one-class", kernel, {"nu": number("nu", self.nu)})

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learns the region in which most rows lie. `y` is not used."""
        self._fit(X, None, sample_weight)
        return self

    @property
    def offset_(self) -> Floats:
        """What `score_samples` exceeds `decision_function` by."""
        return -self.intercept_

    def predict(self, X: Any) -> Indices:
        """1 for a normal row, and -1 for an outlier."""
        return 1 - 2 * self._ask(_native.Model.decide, X)

    def decision_function(self, X: Any) -> Floats:
        """Negative for outliers. A row that is on the boundary, to the solver's tolerance, is not below 0."""
        scores = self._ask(_native.Model.scores, X)[:, 0]
        scores[(self._model.structure.threshold <= scores) & (scores < 0)] = 0
        return scores

    def score_samples(self, X: Any) -> Floats:
        """The weighted sum of each row's kernel values with the support vectors."""
        return self.decision_function(X) + self.offset_
