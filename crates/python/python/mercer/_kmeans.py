"""Kernel k-means."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClusterMixin

from . import _native
from ._base import KernelModel
from ._checks import choice, seed, whole
from ._inputs import Indices
from ._kernel_choice import Gamma, KernelLike


class KernelKMeans(ClusterMixin, KernelModel):
    """k-means in a kernel's feature space.

    It keeps the best of `n_init` k-means++ starts; or `init` lists the training row at which each
    cluster starts. For many rows, `n_centers` builds the means on so many of them. After a fit,
    `labels_` holds each row's cluster and `inertia_` the sum of squared distances to the means.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        kernel: KernelLike = "rbf",
        gamma: Gamma = "scale",
        degree: float = 3,
        coef0: float = 1,
        init: Any = "k-means++",
        n_init: int = 4,
        max_iter: int = 500,
        n_centers: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.n_centers = n_centers
        self.random_state = random_state

    def _estimator(self, kernel: _native.Kernel | None) -> _native.Estimator:
        if isinstance(self.init, str):
            choice("init", self.init, ("k-means++",))
        starts = [] if isinstance(self.init, str) else np.ravel(self.init).tolist()
        settings = {
            "clusters": whole("n_clusters", self.n_clusters),
            "starts": whole("n_init", self.n_init),
            "start_rows": [whole("each row number in init", row, 0) for row in starts],
            "centers": None if self.n_centers is None else whole("n_centers", self.n_centers),
        }
        limit = whole("max_iter", self.max_iter)
        return _native.Estimator("kmeans", kernel, settings, seed=seed(self.random_state), iterations=limit)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Finds the clusters. `y` is not used."""
        self._fit(X, None, sample_weight)
        self.labels_, self.inertia_ = self._structure().labels, self._structure().inertia
        self.n_iter_ = int(self._structure().iterations[0])
        return self

    def predict(self, X: Any) -> Indices:
        """The cluster whose mean is nearest to each row."""
        return self._ask(_native.Model.decide, X)
