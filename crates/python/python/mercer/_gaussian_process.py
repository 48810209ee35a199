"""Gaussian process regression."""

from typing import Any, Self

import numpy as np
import scipy.linalg
from sklearn.base import clone
from sklearn.gaussian_process import kernels as gp
from sklearn.utils import Tags, check_array

from . import _inputs, _native
from ._base import KernelRegressor
from ._checks import flag, generator, number, refusal, whole
from ._inputs import Floats, Rows
from ._kernel_choice import is_callable, is_precomputed
from ._process import Process
from ._sklearn_kernels import Translation
from .kernels import Kernel

_JITTER = 1e-10


class GaussianProcessRegressor(Process, KernelRegressor):
    """Gaussian process regression, with the parameters of `sklearn.gaussian_process.GaussianProcessRegressor`.

    `kernel` is any of scikit-learn's Gaussian process kernels, whose bounds and `WhiteKernel` keep
    their meanings, or anything that Mercer's other estimators take. With the latter, `alpha` is
    the variance of the white noise, and `fit_noise=True` fits it too; `noise_` is the result.
    `optimizer=None` keeps every parameter as it is given.

    `n_centers` inducing points give a sparse variational model, which are `centers_` after a fit. Such
    a model needs noise, so unless `alpha` or a `WhiteKernel` says how much, that is fitted.
    """

    #: For the pickles of the first release, which have none of these.
    n_targets: int | None = None
    n_centers: int | None = None
    _known_noise: Floats = np.zeros(1)

    def __init__(
        self,
        kernel: Any = None,
        *,
        alpha: Any = _JITTER,
        optimizer: Any = "fmin_l_bfgs_b",
        n_restarts_optimizer: int = 0,
        normalize_y: bool = False,
        copy_X_train: bool = True,
        n_targets: int | None = None,
        fit_noise: bool = False,
        n_centers: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.kernel = kernel
        self.alpha = alpha
        self.optimizer = optimizer
        self.n_restarts_optimizer = n_restarts_optimizer
        self.normalize_y = normalize_y
        self.copy_X_train = copy_X_train
        self.n_targets = n_targets
        self.fit_noise = fit_noise
        self.n_centers = n_centers
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags

    def _default_kernel(self) -> gp.Kernel:
        return gp.ConstantKernel() * gp.RBF()

    def fit(self, X: Any, y: Any) -> Self:  # type: ignore[override]
        """Fits the kernel's parameters by the marginal likelihood, and then the posterior."""
        rows, _ = self._prepare(X, y, None)
        if flag("fit_noise", self.fit_noise) and self._given_sklearn_kernel() is not None:
            raise ValueError("with a scikit-learn kernel, add a `WhiteKernel` in place of `fit_noise=True`")
        self._targets = check_array(_inputs.targets(y, several=True), ensure_2d=False, input_name="y")
        found = _inputs.as_columns(self._targets).shape[1]
        if self.n_targets is not None and whole("n_targets", self.n_targets) != found:
            raise ValueError(f"`n_targets` is {self.n_targets}, but `y` has {found}; change it or leave it out")
        spread = np.std(self._targets, axis=0)
        is_normalized = flag("normalize_y", self.normalize_y)
        self._y_train_mean = np.mean(self._targets, axis=0) if is_normalized else np.zeros(found)
        self._y_train_std = np.where(spread > 0, spread, 1.0) if is_normalized else np.ones(found)
        self.y_train_ = (self._targets - self._y_train_mean) / self._y_train_std
        self._known_noise = self._noise_levels(_inputs.count(rows))
        self._fit_process(rows)
        #: The part of the noise that error bars include.
        self._white: float = self._structure().noise
        del self._targets
        return self

    def _noise_levels(self, rows: int) -> Floats:
        """`alpha`, as one level or one for each row."""
        levels = np.ravel(self.alpha if np.ndim(self.alpha) else number("alpha", self.alpha)).astype(np.float64)
        if len(levels) not in (1, rows):
            raise ValueError(f"`alpha` has {len(levels)} levels for {rows} rows; give one, or one for each row")
        if not np.all((levels >= 0) & (levels < np.inf)):
            raise refusal("alpha", "a number from 0 up, or one for each row", self.alpha)
        return levels

    def _translate(self, kernel: gp.Kernel) -> Translation | None:
        own = super()._translate(kernel)
        if (
            self.n_centers is not None
            and (own is None or callable(self.optimizer))
            and not self.__sklearn_is_fitted__()
        ):
            raise ValueError(
                f"`n_centers` needs Mercer's own optimiser, and a kernel that it has: it cannot fit {kernel}"
            )
        return own

    def _fit_native(self, kernel: _native.Kernel | None, rows: Rows, settings: dict[str, Any], white: float) -> Any:
        fits_noise = any(bound[0] == "noise" for bound in settings.get("bounds", ()))
        if self.n_centers is not None:
            settings = {**settings, "centers": whole("n_centers", self.n_centers)}
        lacks_noise = self.n_centers is not None and white == 0 and self._known_noise.max() == _JITTER
        if self._sklearn_kernel is None and len(self._known_noise) == 1:
            white, self._known_noise = float(self._known_noise[0]), np.zeros(1)
        if (self.fit_noise or lacks_noise) and self.optimizer is not None:
            white, fits_noise = white or 0.1, True
        noise = {"alpha": white, "fit_noise": fits_noise, "known_noise": self._known_noise.tolist()}
        estimator = _native.Estimator("gp", kernel, settings | noise, seed=self._seed())
        problem = _native.Problem(None, values=_inputs.as_columns(self._targets))
        return (estimator.fit_standardized if self.normalize_y else estimator.fit)(rows, problem)

    def _native_likelihood(self, kernel: _native.Kernel | None, rows: Rows, white: float, names: list[str]) -> Any:
        problem = _native.Problem(None, values=_inputs.as_columns(self.y_train_))
        centers = None if self.n_centers is None else self.centers_
        noise = white or (0.0 if centers is None else self._white)
        return _native.gp_likelihood(kernel, rows, problem, (noise, self._known_noise.tolist()), centers, names)

    @property
    def noise_(self) -> float:
        """The variance of the noise: `alpha`, unless it has a level for each row, and any `WhiteKernel`."""
        return self._structure().noise + (float(self._known_noise[0]) if len(self._known_noise) == 1 else 0.0)

    @property
    def alpha_(self) -> Floats:
        """The coefficient of each training row, or of each center, in the posterior mean."""
        return self._shaped(self._structure().coefficients)

    @property
    def centers_(self) -> Rows:
        """The inducing points of a sparse model."""
        if self.n_centers is None or self._reads not in ("numbers", "text"):
            raise AttributeError("only a model with `n_centers` and a kernel of Mercer's has centers")
        return self._structure().rows

    @property
    def L_(self) -> Floats:
        """The lower Cholesky factor of the training rows' covariance with its noise. It is computed when asked for."""
        kernel, rows = self.kernel_, self.X_train_
        if self.n_centers is not None:
            raise AttributeError("a model with `n_centers` never factors the training rows' covariance")
        if self._sklearn_kernel is not None:
            matrix = kernel(self._for_calling(rows))
        else:
            matrix = self._callback.square(rows) if self._callback else rows if kernel is None else kernel(rows)
            matrix = matrix + self._white * np.eye(len(matrix))
        return scipy.linalg.cholesky(matrix + np.diag(np.broadcast_to(self._known_noise, len(matrix))), lower=True)

    def _shaped(self, values: Floats) -> Floats:
        # As in scikit-learn, one target loses its axis even if it came as a column.
        return values[..., 0] if values.shape[-1] == 1 else values

    def predict(
        self, X: Any, return_std: bool = False, return_cov: bool = False, *, latent: bool = False, prior: Any = None
    ) -> Any:
        """The posterior mean, and with it the standard deviation or the covariance. Before a fit, the prior's.

        Those are of a new observation, or with `latent=True` of the function itself. With a scikit-learn
        kernel, an observation's noise is its `WhiteKernel` and not `alpha`. With a precomputed kernel, `prior`
        is k(x, x) for each row of `X`, or for a covariance all of K(X, X).
        """
        if return_std and return_cov:
            raise RuntimeError("ask for `return_std` or `return_cov`, not both")
        if not self.__sklearn_is_fitted__():
            return self._predict_by_prior(X, return_std, return_cov, latent)
        rows = self._queries(X)
        mean = self._shaped(self._answer(_native.Model.scores, rows))
        if not (return_std or return_cov):
            return mean
        if self._reads == "gram" and prior is None:
            raise ValueError("a precomputed matrix lacks the new rows' own kernel values; give them as `prior`")
        noise, units = 0.0 if flag("latent", latent) else self._white, np.array(_native.gp_units(self._model))
        if return_std:
            variances = self._in_blocks(_native.gp_variances, rows, self._diagonal(rows, prior, latent=latent))
            return mean, self._shaped(np.sqrt(variances + noise)[:, None] * units)
        if self._callback is not None:
            has_white = self._sklearn_kernel is not None and not latent
            prior = self._sklearn_kernel(rows) if has_white else self._callback.square(rows)
            rows = self._callback.block(rows, self._training)
        covariance = _native.gp_covariance(self._model, rows, None if prior is None else _inputs.gram(prior))
        covariance[np.diag_indices_from(covariance)] += noise
        return mean, self._shaped(covariance[..., None] * units**2)

    def _predict_by_prior(self, X: Any, return_std: bool, return_cov: bool, latent: bool) -> Any:
        kernel: Any = self._given_sklearn_kernel()
        noise = 0.0
        if kernel is not None:
            kernel, X = clone(kernel), check_array(X) if kernel.requires_vector_input else np.asarray(X)
        elif is_precomputed(self.kernel):
            self._require_fit()
        else:
            kernel = self.kernel if is_callable(self.kernel) or isinstance(self.kernel, Kernel) else Kernel(self.kernel)
            noise = 0.0 if latent or np.ndim(self.alpha) else number("alpha", self.alpha)
        each = np.ones(1 if self.n_targets is None else whole("n_targets", self.n_targets))
        mean, has_white = (
            self._shaped(np.zeros((_inputs.count(X), len(each)))),
            isinstance(kernel, gp.Kernel) and not latent,
        )
        if return_std and has_white:
            return mean, self._shaped(np.sqrt(kernel.diag(X))[:, None] * each)
        if not (return_std or return_cov):
            return mean
        covariance = (kernel(X) if has_white else kernel(X, X)) + noise * np.eye(len(mean))
        return mean, self._shaped((covariance if return_cov else np.sqrt(np.diagonal(covariance)))[..., None] * each)

    def sample_y(self, X: Any, n_samples: int = 1, random_state: Any = 0) -> Floats:
        """Draws of the function, with any `WhiteKernel`: a row for each row of `X`, and the draws along the last axis.

        Before a fit they come from the prior.
        """
        rng, count = generator(random_state), whole("n_samples", n_samples)
        mean, covariance = self.predict(X, return_cov=True, latent=self._given_sklearn_kernel() is None)
        if mean.ndim == 1:
            return rng.multivariate_normal(mean, covariance, count).T
        draws = [rng.multivariate_normal(own, covariance[..., target], count).T for target, own in enumerate(mean.T)]
        return np.stack(draws, axis=1)
