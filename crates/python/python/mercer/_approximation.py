"""Feature maps whose dot products approximate a kernel.

NumPy draws their random numbers in scikit-learn's order, so that a seed gives the same features.
"""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from . import _inputs, _native
from ._base import KernelInput
from ._checks import generator, number, positive, refusal, whole
from ._config import get_config, using_jobs
from ._inputs import Floats, Rows
from ._kernel_choice import Gamma, KernelLike, gamma_value
from ._nystroem_ridge import draw_rows


class _FeatureMap(ClassNamePrefixFeaturesOutMixin, TransformerMixin, KernelInput):
    _outcome = "_map"
    _map: _native.FeatureMap

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _training_rows(self, X: Any) -> Rows:
        rows = super()._training_rows(X)
        if self._reads != "pairs":
            _native.require_finite(rows)
        return rows

    def _features(self, rows: Rows) -> Floats:
        return self._map.apply(rows)

    def transform(self, X: Any) -> NDArray[Any]:
        """The features of each row."""
        rows = self._queries(X)
        if self._reads != "pairs":
            # Checked whole, so that an error counts rows from the first and not from its block.
            _native.require_finite(rows)
        dtype, size = _inputs.precision(X, rows), 8 * _inputs.count(rows) * self._n_features_out
        # Blocks spare a second copy, and pass any budget. Where neither is needed they only cost time.
        if self._reads == "numbers" and dtype == np.float64 and size <= get_config()["memory"]:
            return self._features(rows)
        return _inputs.in_blocks(self._features, rows, self._n_features_out, dtype)


class Nystroem(_FeatureMap):
    """The Nystroem map, with the parameters and attributes of `sklearn.kernel_approximation.Nystroem`.

    For regression on these features, `NystroemRidge` is quicker and does not store them.
    """

    _calls_pairs = True

    def __init__(
        self,
        kernel: KernelLike = "rbf",
        *,
        gamma: Gamma = None,
        coef0: float | None = None,
        degree: float | None = None,
        kernel_params: dict[str, Any] | None = None,
        n_components: int = 100,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.coef0 = coef0
        self.degree = degree
        self.kernel_params = kernel_params
        self.n_components = n_components
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Draws the centers from the rows. `y` is not used."""
        rows = self._training_rows(X)
        total, wanted = _inputs.count(rows), whole("n_components", self.n_components)
        kernel = self._native_kernel(rows, _native.Problem(None))
        if wanted > total:
            warnings.warn(f"`n_components` is {wanted}, but {total} rows give only {total} features", stacklevel=2)
        places = self.component_indices_ = draw_rows(total, wanted, self.random_state)
        centers = self.components_ = _inputs.take(rows, places)
        self._n_features_out = len(places)
        with using_jobs(self.n_jobs):
            if kernel is not None:
                self._map = _native.FeatureMap.nystroem(kernel.bound(rows), centers)
            else:
                own = self._callback.square(centers) if self._callback else centers[:, places]
                self._map = _native.FeatureMap.nystroem(None, own)
        return self

    def _features(self, rows: Rows) -> Floats:
        with using_jobs(self.n_jobs):
            if self._callback:
                return self._map.apply(self._callback.block(rows, self.components_))
            return self._map.apply(rows[:, self.component_indices_] if self._reads == "gram" else rows)

    @property
    def normalization_(self) -> Floats | None:
        """The inverse square root of the centers' own Gram matrix."""
        check_is_fitted(self)
        return self._map.normalization()


class RBFSampler(_FeatureMap):
    """Random Fourier features, with the parameters and attributes of `sklearn.kernel_approximation.RBFSampler`."""

    kernel = "rbf"

    def __init__(self, *, gamma: Gamma = 1.0, n_components: int = 100, random_state: Any = None) -> None:
        self.gamma = gamma
        self.n_components = n_components
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Draws the frequencies and the phases. `y` is not used."""
        rows, rng = self._training_rows(X), generator(self.random_state)
        count = self._n_features_out = whole("n_components", self.n_components)
        spread = np.sqrt(2 * gamma_value(self.gamma, rows, _native.Problem(None)))
        frequencies, phases = rng.normal(0, spread, (rows.shape[1], count)), rng.uniform(0, 2 * np.pi, count)
        self.random_weights_ = frequencies.astype(_inputs.precision(X, rows), copy=False)
        self.random_offset_ = phases.astype(_inputs.precision(X, rows), copy=False)
        self._map = _native.FeatureMap.fourier(frequencies, phases.tolist())
        return self


class PolynomialCountSketch(_FeatureMap):
    """The tensor sketch, with the parameters and attributes of scikit-learn's `PolynomialCountSketch`."""

    kernel = "poly"

    def __init__(
        self,
        *,
        gamma: float = 1.0,
        degree: int = 2,
        coef0: float = 0.0,
        n_components: int = 100,
        random_state: Any = None,
    ) -> None:
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.n_components = n_components
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Draws the hash functions. `y` is not used."""
        width, rng = self._training_rows(X).shape[1], generator(self.random_state)
        count = self._n_features_out = whole("n_components", self.n_components)
        if count > 1 << 22:
            raise refusal("n_components", "at most 4,194,304", count)
        if not 0 <= number("coef0", self.coef0) < np.inf:
            raise refusal("coef0", "a number from 0 up", self.coef0)
        shape = (whole("degree", self.degree), width + bool(self.coef0))
        self.indexHash_, self.bitHash_ = rng.randint(count, size=shape), rng.choice([-1, 1], size=shape)
        # Rust always has a last column for the constant.
        constant = [(0, 0), (0, width + 1 - shape[1])]
        sizes = np.sqrt([positive("gamma", self.gamma)] * width + [self.coef0])
        buckets = np.pad(self.indexHash_, constant).ravel().tolist()
        self._map = _native.FeatureMap.sketch(np.pad(self.bitHash_, constant) * sizes, buckets, count)
        return self
