"""What the support vector machines share: the solver's settings and the fitted attributes."""

import warnings
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from . import _native
from ._base import KernelModel
from ._checks import flag, positive, seed, whole
from ._defaults import is_given
from ._inputs import Floats, Rows


class SupportVectorMachine(KernelModel):
    #: For the machines without these parameters, and for pickles from before they had them.
    n_centers: int | None = None
    random_state: Any = None

    def _solver(self, name: str, kernel: _native.Kernel | None, settings: dict[str, Any]) -> _native.Estimator:
        if self.n_centers is not None:
            settings["centers"] = whole("n_centers", self.n_centers)
        is_random = "centers" in settings or settings.get("probability")
        settings["tolerance"] = positive("tol", self.tol)
        settings["shrinking"] = flag("shrinking", self.shrinking)
        limit = whole("max_iter", self.max_iter, -1)
        cache = min(int(positive("cache_size", self.cache_size) * 2**20), 2**62)
        if not isinstance(self.verbose, np.bool_):
            whole("verbose", self.verbose, 0)
        return _native.Estimator(
            name,
            kernel,
            settings,
            seed=seed(self.random_state) if is_random else 0,
            cache=cache if is_given(self.cache_size) else None,
            iterations=None if limit < 0 else limit,
        )

    def _keep(self, model: _native.Model) -> None:
        if self.verbose:
            print(f"{type(self).__name__} {model.report}, with {len(model.structure.support)} support vectors")
        super()._keep(model)

    def _training_rows(self, X: Any) -> Rows:
        rows = super()._training_rows(X)
        self.shape_fit_ = getattr(rows, "shape", None) or (len(rows),)
        is_sparse = type(X) is not np.ndarray and self._reads == "numbers" and sp.issparse(X)
        self._sparse_type = (sp.csr_matrix if sp.isspmatrix(X) else sp.csr_array) if is_sparse else None
        return rows

    def _prepare(self, X: Any, y: Any, sample_weight: Any) -> tuple[Rows, _native.Problem]:
        if sample_weight is not None and np.any(np.asarray(sample_weight, dtype=np.float64) < 0):
            warnings.warn("rows of negative weight are left out, as in scikit-learn's SVMs", stacklevel=4)
            sample_weight = np.maximum(sample_weight, 0)
        return super()._prepare(X, y, sample_weight)

    def _sign(self) -> float:
        """What turns the native scores into scikit-learn's."""
        return 1.0

    def _stored_like_input(self, values: Any) -> Any:
        return values if self._sparse_type is None else self._sparse_type(values)

    @property
    def support_(self) -> NDArray[np.int32]:
        """The training rows that are support vectors, or centers."""
        return self._structure().support.astype(np.int32)

    @property
    def support_vectors_(self) -> Any:
        """The support vectors; none if the kernel was precomputed or a callable."""
        if self.kernel_ is None:
            return np.empty((0, 0))
        rows = self._structure().rows
        return rows if self._reads == "text" else self._stored_like_input(rows.astype(np.float64, copy=False))

    @property
    def n_support_(self) -> NDArray[np.int32]:
        """The number of support vectors in each class, or in all."""
        return self._structure().groups.astype(np.int32)

    @property
    def dual_coef_(self) -> Any:
        """The signed coefficients of the support vectors, laid out as in scikit-learn."""
        return self._stored_like_input(self._structure().coefficients.T * self._sign())

    @property
    def intercept_(self) -> Floats:
        """The constant in each score."""
        return self._structure().intercepts * self._sign()

    @property
    def coef_(self) -> Any:
        """Under the linear kernel, each score's weight on each feature. It cannot be changed."""
        if str(self.kernel_) != "linear()":
            raise AttributeError("only a model with the linear kernel has `coef_`")
        weights = self._stored_like_input(self._structure().weights * self._sign())
        (weights if self._sparse_type is None else weights.data).setflags(write=False)
        return weights

    @property
    def n_iter_(self) -> Any:
        """The solver's steps."""
        return int(self._structure().iterations[0])

    @property
    def fit_status_(self) -> int:
        """0 if the solver converged, and otherwise 1."""
        check_is_fitted(self)
        return int(not self._model.converged)
