"""Gaussian process regression."""

import copy
import itertools
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.gaussian_process import kernels as gp
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from . import _inputs, _native
from ._base import KernelRegressor
from ._checks import choice, flag, number, refusal, whole
from ._inputs import Floats, Rows
from ._sklearn_kernels import Slot, translate

#: A tenth of the factor by which one native fit can change a parameter.
_FAR = 1e4
_RETRIES = 4


class GaussianProcessRegressor(KernelRegressor):
    """Gaussian process regression, with the parameters of `sklearn.gaussian_process.GaussianProcessRegressor`.

    `kernel` is one of scikit-learn's Gaussian process kernels, whose bounds and `WhiteKernel` keep
    their meanings, or anything that Mercer's other estimators take. With the latter, `alpha` is
    the variance of the noise, and `fit_noise=True` fits it too; `noise_` is the result.
    `optimizer=None` keeps every parameter as it is given.
    """

    def __init__(
        self,
        kernel: Any = None,
        *,
        alpha: Any = 1e-10,
        optimizer: str | None = "fmin_l_bfgs_b",
        n_restarts_optimizer: int = 0,
        normalize_y: bool = False,
        fit_noise: bool = False,
        random_state: Any = None,
    ) -> None:
        self.kernel = kernel
        self.alpha = alpha
        self.optimizer = optimizer
        self.n_restarts_optimizer = n_restarts_optimizer
        self.normalize_y = normalize_y
        self.fit_noise = fit_noise
        self.random_state = random_state

    def _kernel_as_given(self) -> Any:
        # A scikit-learn kernel is callable, but is translated and never called.
        return "rbf" if self._takes_sklearn_kernel() else self.kernel

    def _takes_sklearn_kernel(self) -> bool:
        return self.kernel is None or isinstance(self.kernel, gp.Kernel)

    def fit(self, X: Any, y: Any) -> Self:  # type: ignore[override]
        """Fits the kernel's parameters by the marginal likelihood, and then the posterior."""
        choice("optimizer", self.optimizer, ("fmin_l_bfgs_b", None))
        noise, weights = self._noise_levels(X)
        rows, problem = self._prepare(X, y, weights)
        self._white, self._sklearn_kernel = 0.0, None
        restarts = whole("n_restarts_optimizer", self.n_restarts_optimizer, 0)
        if self._takes_sklearn_kernel():
            if self.fit_noise:
                raise ValueError("with a scikit-learn kernel, add a `WhiteKernel` in place of `fit_noise=True`")
            fits = [self._fit_within_bounds(kernel, rows, problem, noise) for kernel in self._starts(restarts)]
            model, self._sklearn_kernel, self._white = max(fits, key=lambda fit: fit[0].structure.log_likelihood)
        elif restarts:
            raise ValueError("`n_restarts_optimizer` draws from bounds, which only scikit-learn's kernels have")
        else:
            fits_noise = flag("fit_noise", self.fit_noise) and self.optimizer is not None
            kernel = self._native_kernel(rows, problem)
            model = self._maximize(kernel, self._training_input(rows), problem, noise, fits_noise, [])
        self._keep(model)
        return self

    def _noise_levels(self, X: Any) -> tuple[float, Floats | None]:
        """`alpha` as one variance, which each row's weight divides."""
        if np.ndim(self.alpha) == 0:
            return number("alpha", self.alpha), None
        levels = np.ravel(self.alpha).astype(np.float64)
        if len(levels) == 1:
            return float(levels[0]), None
        if len(levels) != _inputs.count(X) or not np.all((levels > 0) & (levels < np.inf)):
            raise refusal("alpha", "a number from 0 up, or a positive number for each row", self.alpha)
        return 1.0, 1 / levels

    def _starts(self, restarts: int) -> list[gp.Kernel]:
        first = gp.ConstantKernel() * gp.RBF() if self.kernel is None else clone(self.kernel)
        if self.optimizer is None or first.n_dims == 0:
            return [first]
        rng = check_random_state(self.random_state)
        return [first, *(first.clone_with_theta(rng.uniform(*first.bounds.T)) for _ in range(restarts))]

    def _maximize(
        self,
        kernel: _native.Kernel | None,
        rows: Rows,
        problem: _native.Problem,
        noise: float,
        fits_noise: bool,
        held: list[str],
    ) -> _native.Model:
        settings = {"alpha": noise, "fit_kernel": self.optimizer is not None, "fit_noise": fits_noise, "held": held}
        estimator = _native.Estimator("gp", kernel, settings)
        return (estimator.fit_standardized if flag("normalize_y", self.normalize_y) else estimator.fit)(rows, problem)

    def _fit_within_bounds(
        self, kernel: gp.Kernel, rows: Rows, problem: _native.Problem, alpha: float
    ) -> tuple[_native.Model, gp.Kernel, float]:
        """The model, `kernel` with the fitted values, and its white noise.

        Rust knows no bounds, so a parameter that leaves its own is held at the one that it passed, and
        the rest are fitted again. So is one that went as far from its start as Rust lets it go.
        """
        at_bound: set[int] = set()
        for attempt in itertools.count():
            own = translate(kernel)
            if own.noise and np.size(self.alpha) > 1:
                raise ValueError("a `WhiteKernel` cannot join an `alpha` for each row; add its level to `alpha`")
            slots = [*own.slots, own.noise or Slot()]
            free = [
                place for place, slot in enumerate(slots) if self.optimizer and slot.bounds and place not in at_bound
            ]
            held = [name for place, (name, _) in enumerate(own.kernel.parameters()) if place not in free]
            noise = alpha + (own.noise.get() if own.noise else 0)
            model = self._maximize(own.kernel, rows, problem, noise, len(own.slots) in free, held)
            fitted = [value or 0.0 for _, value in (model.kernel or own.kernel).parameters()]
            fitted.append(model.structure.noise - alpha)
            is_settled = True
            for place in free:
                given = slots[place].get()
                start = slots[place].to_native(given)
                value, (low, high) = slots[place].from_native(fitted[place]), slots[place].bounds or (0, np.inf)
                slots[place].set(min(max(value, low), high))
                is_inside = low <= value <= high
                # A first step past a bound may be an overshoot, so it gets a second chance from there.
                if not is_inside and (slots[place].get() == given or attempt >= _RETRIES):
                    at_bound.add(place)
                went_far = attempt < _RETRIES and not start / _FAR <= fitted[place] <= start * _FAR
                is_settled &= is_inside and not went_far
            if is_settled:
                break
        return model, kernel, own.noise.get() if own.noise else 0.0

    @property
    def kernel_(self) -> Any:
        """The kernel with its fitted parameters, of the kind that was given."""
        check_is_fitted(self)
        return super().kernel_ if self._sklearn_kernel is None else copy.deepcopy(self._sklearn_kernel)

    @property
    def noise_(self) -> float:
        """The variance of the noise, `alpha` and any `WhiteKernel` together; 1 if `alpha` has a level for each row."""
        return self._structure().noise

    @property
    def alpha_(self) -> Floats:
        """The coefficient of each training row in the posterior mean."""
        return self._shaped(self._structure().coefficients)

    @property
    def log_marginal_likelihood_value_(self) -> float:
        """The log marginal likelihood at the fitted parameters."""
        return self._structure().log_likelihood

    def _shaped(self, values: Floats) -> Floats:
        # As in scikit-learn, one target loses its axis even if it came as a column.
        return values[..., 0] if values.shape[-1] == 1 else values

    def predict(self, X: Any, return_std: bool = False, return_cov: bool = False) -> Any:
        """The posterior mean, and with it the standard deviation or the covariance.

        Those include a `WhiteKernel`, but not `alpha`.
        """
        if return_std and return_cov:
            raise ValueError("ask for `return_std` or `return_cov`, not both")
        mean = super().predict(X)
        if not (return_std or return_cov):
            return mean
        if self._reads not in ("numbers", "text"):
            raise ValueError("with a precomputed or callable kernel only the mean is known; use an expression")
        rows = self._queries(X)
        if return_std:
            return mean, self._shaped(self._model.deviations(rows, self._white))
        return mean, self._shaped(np.stack(self._model.covariances(rows, self._white), axis=-1))

    def sample_y(self, X: Any, n_samples: int = 1, random_state: Any = 0) -> Floats:
        """Draws from the posterior: a row for each row of `X`, and the draws along the last axis."""
        rng, count = check_random_state(random_state), whole("n_samples", n_samples)
        mean, covariance = self.predict(X, return_cov=True)
        if mean.ndim == 1:
            return rng.multivariate_normal(mean, covariance, count).T
        draws = [rng.multivariate_normal(own, covariance[..., target], count).T for target, own in enumerate(mean.T)]
        return np.stack(draws, axis=1)
