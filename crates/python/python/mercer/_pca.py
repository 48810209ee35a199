"""Kernel principal component analysis."""

import copy
import warnings
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import NotFittedError, PositiveSpectrumWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from . import _inputs, _native
from ._base import KernelModel
from ._checks import choice, flag, number, positive, refusal, seed, whole
from ._config import using_jobs
from ._inputs import Floats, Rows
from ._kernel_choice import Gamma, KernelLike, gamma_value, is_precomputed


class KernelPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, KernelModel):
    """Kernel PCA, with the parameters and attributes of `sklearn.decomposition.KernelPCA`.

    Mercer chooses the eigensolver, so every `eigen_solver` and `iterated_power` gives the same,
    accurate components; `tol`, `max_iter` and `random_state` control its iteration. A component with
    a negative eigenvalue is left as zeros, with a warning. For many rows, `n_centers` builds the
    components on so many of them, drawn by `random_state`.
    """

    _calls_pairs = True
    _least_rows = 2

    def __init__(
        self,
        n_components: int | None = None,
        *,
        kernel: KernelLike = "linear",
        gamma: Gamma = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        alpha: float = 1.0,
        fit_inverse_transform: bool = False,
        eigen_solver: str = "auto",
        tol: float = 0,
        max_iter: int | None = None,
        iterated_power: int | str = "auto",
        remove_zero_eig: bool = False,
        random_state: Any = None,
        copy_X: bool = True,
        n_jobs: int | None = None,
        n_centers: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.alpha = alpha
        self.fit_inverse_transform = fit_inverse_transform
        self.eigen_solver = eigen_solver
        self.tol = tol
        self.max_iter = max_iter
        self.iterated_power = iterated_power
        self.remove_zero_eig = remove_zero_eig
        self.random_state = random_state
        self.copy_X = copy_X
        self.n_jobs = n_jobs
        self.n_centers = n_centers

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _estimator(self, kernel: _native.Kernel | None) -> _native.Estimator:
        choice("eigen_solver", self.eigen_solver, ("auto", "dense", "arpack", "randomized"))
        count = None if self.n_components is None else whole("n_components", self.n_components)
        if not (isinstance(self.iterated_power, str) and self.iterated_power == "auto"):
            whole("iterated_power", self.iterated_power, 0)
        settings: dict[str, Any] = {"components": count, "centers": self._centers()}
        if number("tol", self.tol) != 0:
            settings["tolerance"] = positive("tol", self.tol)
        limit = None if self.max_iter is None else whole("max_iter", self.max_iter)
        # Without centers the seed only starts the iteration, so by default a fit repeats to the bit.
        drawn = 0 if self.n_centers is None and self.random_state is None else seed(self.random_state)
        return _native.Estimator("pca", kernel, settings, seed=drawn, iterations=limit)

    def _centers(self) -> int | None:
        return None if self.n_centers is None else whole("n_centers", self.n_centers)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Finds the components. `y` is not used."""
        learns_inverse = flag("fit_inverse_transform", self.fit_inverse_transform)
        if learns_inverse and is_precomputed(self.kernel):
            raise ValueError("`fit_inverse_transform` needs the rows themselves, not a precomputed matrix")
        if not 0 <= number("alpha", self.alpha) < np.inf:
            raise refusal("alpha", "a number from 0 up", self.alpha)
        self._inverse: _native.Model | None = None
        rows, problem = self._prepare(X, None, None)
        with using_jobs(self.n_jobs):
            model, self._eigenvalues, negative = self._components(rows, problem)
        self._keep(model)
        self.X_fit_ = copy.copy(rows) if flag("copy_X", self.copy_X) else rows
        if self._reads != "text":
            self.gamma_ = gamma_value(self._keywords().get("gamma", self.gamma), rows, _native.Problem(None))
        found, total = len(self._eigenvalues), _inputs.count(rows)
        wanted = total if self.n_components is None else min(self.n_components, total)
        drops_zeros = flag("remove_zero_eig", self.remove_zero_eig) or self.n_components is None
        self._n_features_out = found if drops_zeros else wanted
        if found < wanted and negative is not None:
            message = f"the kernel is indefinite: eigenvalues down to {negative:.6g} were dropped"
            warnings.warn(message, PositiveSpectrumWarning, stacklevel=2)
        if learns_inverse:
            with using_jobs(self.n_jobs):
                self._learn_inverse(X, rows)
        return self

    def _components(self, rows: Rows, problem: _native.Problem) -> tuple[_native.Model, Floats, float | None]:
        """The projection, the eigenvalues, and the most negative one that was dropped."""
        kernel, values = self._native_kernel(rows, problem), self._training_input(rows)
        try:
            model = self._estimator(kernel).fit(values, problem)
        except _native.NoComponents:
            # A native model has at least one score, so the function that is always 0 stands in.
            zeros = _native.Problem(None, values=np.zeros((_inputs.count(rows), 1)))
            return _native.Estimator("ridge", kernel, {}).fit(values, zeros), np.empty(0), None
        return model, model.structure.eigenvalues, model.structure.negative_eigenvalue

    def _learn_inverse(self, X: Any, rows: Rows) -> None:
        if self._reads == "text" or sp.issparse(X):
            raise ValueError("`fit_inverse_transform` needs dense numeric rows")
        scores = self.X_transformed_fit_ = self._padded(self._ask(_native.Model.scores, X))
        problem = _native.Problem(None, values=np.asarray(rows, dtype=np.float64))
        if str(self.kernel_) == "linear()":
            # The scores are then linear in the rows, so there is an exact way back.
            estimator = _native.Estimator("primal-ridge", None, {"alpha": 0.0})
        else:
            settings = {"alpha": number("alpha", self.alpha), "intercept": False, "centers": self._centers()}
            estimator = _native.Estimator("ridge", self._model.kernel, settings)
        self._inverse = estimator.fit(self._callback.square(scores) if self._callback else scores, problem)

    def _padded(self, values: Floats) -> Floats:
        """With zeros for the components that were asked for but do not exist."""
        missing = self._n_features_out - values.shape[-1]
        return (
            np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, missing)])
            if missing > 0
            else values[..., : self._n_features_out]
        )

    def transform(self, X: Any) -> NDArray[Any]:
        """Each row's coordinates along the components."""
        rows = self._queries(X)
        with using_jobs(self.n_jobs):
            scores = self._answer(_native.Model.scores, rows)
        return self._padded(scores).astype(_inputs.precision(X, rows), copy=False)

    def inverse_transform(self, X: Any) -> Floats:
        """Rows whose coordinates are about `X`. It needs `fit_inverse_transform=True`."""
        check_is_fitted(self)
        if self._inverse is None:
            raise NotFittedError("there is no inverse; fit with `fit_inverse_transform=True`")
        scores = _inputs.numbers(X)
        return self._inverse.scores(self._callback.block(scores, self.X_transformed_fit_) if self._callback else scores)

    @property
    def eigenvalues_(self) -> Floats:
        """The eigenvalues of the centered Gram matrix, largest first."""
        check_is_fitted(self)
        return self._padded(self._eigenvalues)

    @property
    def eigenvectors_(self) -> Floats:
        """Their unit eigenvectors, as columns; zeros where the eigenvalue is 0."""
        roots = np.sqrt(self.eigenvalues_)
        if self.n_centers is not None:
            scores = self._padded(self._model.scores(self._training_input(self.X_fit_)))
            return np.divide(scores, roots, out=np.zeros_like(scores), where=roots > 0)
        return self._padded(self._by_training_row(_inputs.count(self.X_fit_))) * roots
