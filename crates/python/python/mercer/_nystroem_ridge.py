"""Ridge regression on a sample of centers, in memory or a chunk at a time."""

from typing import Any, Self

import numpy as np

from . import _inputs, _native
from ._base import KernelRegressor
from ._checks import flag, generator, number, positive, seed, whole
from ._inputs import Floats, Indices, Rows
from ._kernel_choice import Gamma, KernelLike

#: The most multiply-adds for which `fit` gathers the sums. Past it, conjugate gradients are far quicker.
_CHEAP_SUMS = 2e10


def draw_rows(total: int, count: int, random_state: Any) -> Indices:
    """Up to `count` distinct numbers below `total`: scikit-learn's draw, unless that would take too much memory."""
    rng = generator(random_state)
    if total <= 10_000_000:
        return rng.permutation(total)[:count]
    return np.random.default_rng(rng.randint(2**31 - 1)).choice(total, min(count, total), replace=False)


def rows_in_use(weights: Floats | None, total: int) -> Indices:
    # Weights that are not valid count here, so that Rust gets to name them.
    return np.arange(total) if weights is None else np.flatnonzero(weights != 0)


class NystroemRidge(KernelRegressor):
    """Kernel ridge regression on `n_components` training rows, in memory of the order of their number squared.

    It is the model of scikit-learn's `Nystroem` followed by `Ridge`, and with the same `random_state`
    has the same centers, but never stores the features. Automatic kernel parameters are drawn from
    the centers. After a fit, `components_` are the centers and `dual_coef_` their coefficients.

    A `fit` with many rows and centers iterates, until its relative residual is below `tol`. All
    else is solved directly, to rounding.
    """

    #: For the pickles of the first release, which have no such parameter.
    tol: float | None = None

    def __init__(
        self,
        n_components: int = 100,
        *,
        alpha: float = 1.0,
        kernel: KernelLike = "rbf",
        gamma: Gamma = None,
        degree: float = 3,
        coef0: float = 1,
        fit_intercept: bool = True,
        tol: float | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fits the model on one target or several. A weight of k counts as k copies of its row."""
        rows, problem = self._prepare(X, y, sample_weight)
        self._sums: _native.Sums | None = None
        settings = {"alpha": number("alpha", self.alpha), "intercept": flag("fit_intercept", self.fit_intercept)}
        if self.tol is not None:
            settings["tolerance"] = positive("tol", self.tol)
        if self._reads not in ("numbers", "text"):
            settings["centers"] = whole("n_components", self.n_components)
            self._keep(
                _native.Estimator("ridge", None, settings, seed=seed(self.random_state)).fit(
                    self._training_input(rows), problem
                )
            )
            return self
        centers = self._centers(rows, sample_weight)
        if _inputs.count(rows) * _inputs.count(centers) ** 2 <= _CHEAP_SUMS:
            return self._solve(self._no_sums(centers).added(rows, problem))
        estimator = _native.Estimator("ridge", self._bound_kernel(centers), {**settings, "centers": (centers,)})
        self._keep(estimator.fit(rows, problem))
        return self

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Adds a chunk of rows, and solves for all rows so far. After an error the model is as it was.

        The centers come from the first chunk, which should stand for all of the rows.
        """
        if not self.__sklearn_is_fitted__():
            rows, problem = self._prepare(X, y, sample_weight)
            return self._solve(self._no_sums(self._centers(rows, sample_weight)).added(rows, problem))
        if self._sums is None:
            raise ValueError("this large or precomputed `fit` kept no sums to add to; use `partial_fit` from the start")
        return self._solve(self._sums.added(*self._chunk(self._queries(X), y, sample_weight)))

    def _chunk(self, rows: Rows, y: Any, sample_weight: Any) -> tuple[Rows, _native.Problem]:
        values = _inputs.as_columns(_inputs.targets(y, several=True))
        return rows, _native.Problem(_inputs.weights(sample_weight, _inputs.count(rows)), values=values)

    def _draw(self, total: int) -> Indices:
        if total == 0:
            raise ValueError("there are no rows, or every weight is zero; give some rows a positive weight")
        return np.sort(draw_rows(total, whole("n_components", self.n_components), self.random_state))

    def _centers(self, rows: Rows, sample_weight: Any) -> Rows:
        total = _inputs.count(rows)
        in_use = rows_in_use(_inputs.weights(sample_weight, total), total)
        _native.require_finite(rows)
        return _inputs.take(rows, in_use[self._draw(len(in_use))])

    def _bound_kernel(self, centers: Rows) -> _native.Kernel:
        kernel = self._native_kernel(centers, _native.Problem(None))
        if kernel is None:
            raise ValueError("a precomputed or callable kernel cannot take rows in chunks; use an expression")
        return kernel.bound(centers)

    def _no_sums(self, centers: Rows) -> _native.Sums:
        shaped = _native.Problem(None, values=np.zeros((_inputs.count(centers), *(self._target_shape or (1,)))))
        intercept = flag("fit_intercept", self.fit_intercept)
        return _native.Sums.empty(self._bound_kernel(centers), centers, shaped, intercept)

    def _solve(self, sums: _native.Sums) -> Self:
        self._keep(sums.solve(number("alpha", self.alpha)))
        self._sums = sums
        return self

    @property
    def components_(self) -> Rows:
        """The centers."""
        if self.kernel_ is None:
            raise AttributeError("a model with a precomputed or callable kernel keeps no centers")
        return self._structure().rows

    @property
    def dual_coef_(self) -> Floats:
        """The coefficient of each center, for each target."""
        return self._shaped(self._structure().coefficients)

    @property
    def intercept_(self) -> Any:
        """The constant of each target."""
        return self._shaped(self._structure().intercepts)[()]
