"""What the two Gaussian process estimators share: scikit-learn's kernels, and the fitting of their `theta`.

Such a kernel is translated where Mercer has its counterpart, and Rust then does all. Any other is
called for its matrices and their derivatives, and Rust sees those as precomputed.
"""

import copy
import warnings
from numbers import Integral
from os import PathLike
from typing import Any

import numpy as np
import scipy.optimize
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.gaussian_process import kernels as gp

from . import _inputs, _native
from ._base import KernelModel
from ._checks import flag, generator, refusal, seed, whole
from ._inputs import Floats, Rows
from ._kernel_choice import Callback
from ._sklearn_kernels import Translation, theta_places, translate


class Process(KernelModel):
    """An estimator whose kernel is a covariance."""

    optimizer: Any
    n_restarts_optimizer: int
    random_state: Any
    #: The defaults of these two are for the pickles of the first release, which lack them.
    copy_X_train: bool = True
    _sklearn_kernel: Any = None

    def _default_kernel(self) -> gp.Kernel:
        raise NotImplementedError

    def _fit_native(self, kernel: _native.Kernel | None, rows: Rows, settings: dict[str, Any], white: float) -> Any:
        """The native model. `settings` say what is fitted, and `white` is a `WhiteKernel`'s level."""
        raise NotImplementedError

    def _native_likelihood(self, kernel: _native.Kernel | None, rows: Rows, white: float, names: list[str]) -> Any:
        """`_native.gp_likelihood` on the training targets."""
        raise NotImplementedError

    def _translate(self, kernel: gp.Kernel) -> Translation | None:
        return translate(kernel, self.n_features_in_) if self._reads == "numbers" else None

    def _given_sklearn_kernel(self) -> gp.Kernel | None:
        if self.kernel is None:
            return self._default_kernel()
        return self.kernel if isinstance(self.kernel, gp.Kernel) else None

    def _kernel_as_given(self) -> Any:
        kernel = self._given_sklearn_kernel()
        return "rbf" if kernel is not None and kernel.requires_vector_input else self.kernel

    def _for_calling(self, rows: Rows) -> Rows:
        """Rows as a scikit-learn kernel takes them."""
        if self._reads != "numbers":
            return np.asarray(rows)
        _native.require_finite(rows)
        return np.asarray(rows.toarray() if _inputs.is_sparse(rows) else rows, dtype=np.float64)

    def _queries(self, X: Any) -> Rows:
        self._require_fit()
        rows = super()._queries(X)
        return rows if self._callback is None or self._sklearn_kernel is None else self._for_calling(rows)

    def _seed(self) -> int:
        # Without a whole number, fits are as repeatable as scikit-learn's.
        return seed(self.random_state) if isinstance(self.random_state, Integral) else 0

    def _fit_process(self, rows: Rows) -> None:
        if not (self.optimizer is None or callable(self.optimizer) or self.optimizer == "fmin_l_bfgs_b"):
            raise refusal("optimizer", '"fmin_l_bfgs_b", a callable or None', self.optimizer)
        restarts, rng = whole("n_restarts_optimizer", self.n_restarts_optimizer, 0), generator(self.random_state)
        self.X_train_ = copy.copy(rows) if flag("copy_X_train", self.copy_X_train) else rows
        self._sklearn_kernel, given = None, self._given_sklearn_kernel()
        if given is None:
            if restarts or callable(self.optimizer):
                raise ValueError(
                    "restarts and a callable `optimizer` need bounds, which only scikit-learn's kernels have"
                )
            native = self._native_kernel(rows, _native.Problem(None))
            settings = {"fit_kernel": self.optimizer is not None}
            return self._keep(self._fit_native(native, self._training_input(rows), settings, 0.0))
        kernel = self._sklearn_kernel = clone(given)
        is_native, is_fitted = self._translate(kernel) is not None, self.optimizer is not None and kernel.n_dims > 0
        if not is_native:
            self.X_train_ = self._training = self._for_calling(self.X_train_)
        if is_fitted and restarts and not np.isfinite(kernel.bounds).all():
            raise ValueError("`n_restarts_optimizer` draws from the bounds, which requires that all bounds are finite")
        draws = [rng.uniform(*kernel.bounds.T) for _ in range(restarts if is_fitted else 0)]
        if is_fitted and is_native and not callable(self.optimizer):
            starts = [kernel, *map(kernel.clone_with_theta, draws)]
            models = [self._fit_kernel(start, fits=True, screens=start is kernel) for start in starts]
            best = int(np.argmax([model.structure.log_likelihood for model in models]))
            model, self._sklearn_kernel = models[best], starts[best]
        else:
            if is_fitted:
                kernel.theta = min(map(self._optimize, [kernel.theta, *draws]), key=lambda end: end[1])[0]
            model = self._fit_kernel(kernel, fits=False, screens=False)
        self._callback = None if is_native else Callback(kernel, None)
        if is_fitted:
            self._sklearn_kernel._check_bounds_params()
        return self._keep(model)

    def _fit_kernel(self, kernel: gp.Kernel, *, fits: bool, screens: bool) -> _native.Model:
        """The model under a scikit-learn kernel, into which any fitted values are written."""
        own = self._translate(kernel)
        try:
            if own is None:
                return self._fit_native(None, _inputs.gram(kernel(self.X_train_)), {"fit_kernel": False}, 0.0)
            settings = {"fit_kernel": fits, "screen": screens, **(own.settings() if fits else {})}
            model: _native.Model = self._fit_native(own.kernel, self.X_train_, settings, own.noise)
        except np.linalg.LinAlgError as error:
            raise np.linalg.LinAlgError(f"under {kernel}, {error}") from None
        fitted = dict((model.kernel or own.kernel).parameters())
        for name, slot in own.free.items() if fits else ():
            slot.set(model.structure.noise if name == "noise" else fitted[name] or 0.0)
        return model

    def _optimize(self, start: Floats) -> tuple[Floats, float]:
        """The `theta` that the user's optimiser or SciPy's reaches, and the negated likelihood there."""
        kernel = self._sklearn_kernel

        def cost(theta: Floats, eval_gradient: bool = True) -> Any:
            kernel.theta = theta
            found = self._likelihood(kernel, eval_gradient)
            return (-found[0], -found[1]) if eval_gradient else -found

        if callable(self.optimizer):
            theta, value = self.optimizer(cost, start, bounds=kernel.bounds)
            return theta, value
        end = scipy.optimize.minimize(cost, start, method="L-BFGS-B", jac=True, bounds=kernel.bounds)
        if not end.success:
            warnings.warn(f"the search for {kernel} stopped short: {end.message}", ConvergenceWarning, stacklevel=4)
        return end.x, end.fun

    def _likelihood(self, kernel: gp.Kernel, eval_gradient: bool) -> Any:
        own, gradient = self._translate(kernel), np.zeros(kernel.n_dims)
        try:
            if own is None:
                matrix, slopes = (
                    kernel(self.X_train_, eval_gradient=True) if eval_gradient else (kernel(self.X_train_), 0)
                )
                value, _, _, by_entries = self._native_likelihood(None, _inputs.gram(matrix), 0.0, [])
                gradient = np.tensordot(by_entries, slopes, 2) if eval_gradient else gradient
            else:
                free = own.free if eval_gradient else {}
                names = [name for name in free if name != "noise"]
                value, by_kernel, by_noise, _ = self._native_likelihood(own.kernel, self.X_train_, own.noise, names)
                slopes = {**dict(zip(names, by_kernel, strict=True)), "noise": by_noise}
                for name, place in theta_places(kernel, self.n_features_in_).items() if free else ():
                    gradient[place] = slopes[name] * free[name].power * free[name].to_native(free[name].get())
        except np.linalg.LinAlgError:
            value = -np.inf
        return (np.float64(value), gradient) if eval_gradient else np.float64(value)

    def log_marginal_likelihood(self, theta: Any = None, eval_gradient: bool = False, clone_kernel: bool = True) -> Any:
        """The log marginal likelihood at a scikit-learn kernel's `theta`, by default the fitted one, and its gradient.

        With `clone_kernel=False`, `kernel_` takes that `theta`.
        """
        self._require_fit()
        if theta is None:
            if eval_gradient:
                raise ValueError("`eval_gradient` needs a `theta`; give `kernel_.theta` for the fitted one")
            return self.log_marginal_likelihood_value_
        if self._sklearn_kernel is None:
            raise ValueError("only scikit-learn's kernels have a `theta`; fit another kernel with `optimizer=None`")
        kernel = clone(self._sklearn_kernel) if clone_kernel else self._sklearn_kernel
        kernel.theta = np.asarray(theta, dtype=np.float64)
        return self._likelihood(kernel, eval_gradient)

    def _diagonal(self, rows: Rows, given: Any, *, latent: bool = False) -> Floats | None:
        """k(x, x) for each row, where Rust has no kernel to find it with."""
        if given is not None and self._reads != "gram":
            raise ValueError("`prior` is for a precomputed kernel; leave it out")
        callback = self._callback
        if callback is None:
            return None if given is None else np.ravel(np.asarray(given, dtype=np.float64))
        if self._sklearn_kernel is not None and not latent:
            return np.asarray(self._sklearn_kernel.diag(rows), dtype=np.float64)
        parts = [_inputs.take(rows, slice(first, first + 64)) for first in range(0, _inputs.count(rows), 64)]
        return np.concatenate([np.diagonal(callback.block(part, part)) for part in parts])

    def _in_blocks(self, question: Any, rows: Rows, diagonal: Floats | None) -> Any:
        """`question(model, rows, diagonal)`, with a callable kernel's values made a few rows at a time."""
        model, callback = self._model, self._callback
        if callback is None or diagonal is None:
            return np.asarray(question(model, rows, diagonal))

        def ask(places: Any) -> Any:
            return np.asarray(
                question(model, callback.block(_inputs.take(rows, places), self._training), diagonal[places])
            )

        return _inputs.in_blocks(ask, np.arange(len(diagonal)), model.width or 1)

    def _require_fit(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call `fit` first")

    def _structure(self) -> _native.Structure:
        self._require_fit()
        return super()._structure()

    def save(self, path: str | PathLike[str]) -> None:
        """Writes a model file, which `mercer.load`, the program and Rust can read."""
        self._require_fit()
        super().save(path)

    @property
    def kernel_(self) -> Any:
        """The kernel with its fitted parameters, of the kind that was given."""
        self._require_fit()
        return super().kernel_ if self._sklearn_kernel is None else self._sklearn_kernel

    @property
    def log_marginal_likelihood_value_(self) -> float:
        """The log marginal likelihood at the fitted parameters."""
        return np.float64(self._structure().log_likelihood)
