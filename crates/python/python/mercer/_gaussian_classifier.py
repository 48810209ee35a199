"""Gaussian process classification."""

from numbers import Integral
from os import PathLike
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.gaussian_process import kernels as gp
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.utils.metaestimators import available_if

from . import _inputs, _native
from ._base import KernelClassifier, class_names, one_or_several
from ._checks import choice, flag, refusal, whole
from ._inputs import Floats, Rows
from ._process import Process
from ._sklearn_kernels import Translation


class GaussianProcessClassifier(Process, KernelClassifier):
    """Classification by Laplace's approximation, with the parameters of scikit-learn's class of this name.

    `kernel` is one of scikit-learn's Gaussian process kernels, or anything that Mercer's other estimators
    take. With more than two classes, the first kind is fitted anew for each class against the rest, and
    the second once for all of them. The posterior's mode is always found to convergence, so `max_iter_predict`
    and `warm_start` change nothing.
    """

    #: scikit-learn's one-vs-rest or one-vs-one over binary copies of this, where one native model will not do.
    _several: Any = None

    def __init__(
        self,
        kernel: Any = None,
        *,
        optimizer: Any = "fmin_l_bfgs_b",
        n_restarts_optimizer: int = 0,
        max_iter_predict: int = 100,
        warm_start: bool = False,
        copy_X_train: bool = True,
        random_state: Any = None,
        multi_class: str = "one_vs_rest",
        n_jobs: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.optimizer = optimizer
        self.n_restarts_optimizer = n_restarts_optimizer
        self.max_iter_predict = max_iter_predict
        self.warm_start = warm_start
        self.copy_X_train = copy_X_train
        self.random_state = random_state
        self.multi_class = multi_class
        self.n_jobs = n_jobs

    def __sklearn_is_fitted__(self) -> bool:
        return self._several is not None or super().__sklearn_is_fitted__()

    def _default_kernel(self) -> gp.Kernel:
        return gp.ConstantKernel(1.0, "fixed") * gp.RBF(1.0, "fixed")

    def fit(self, X: Any, y: Any) -> Self:  # type: ignore[override]
        """Fits the kernel's parameters by the approximate marginal likelihood, and then the posterior."""
        self._several = None
        if isinstance(self.kernel, gp.CompoundKernel):
            raise ValueError("kernel cannot be a CompoundKernel; give one kernel, which each class gets a copy of")
        choice("multi_class", self.multi_class, ("one_vs_rest", "one_vs_one"))
        whole("max_iter_predict", self.max_iter_predict)
        flag("warm_start", self.warm_start)
        if self.n_jobs == 0 or not isinstance(self.n_jobs, Integral | None):
            raise refusal("n_jobs", "None or a whole number other than 0", self.n_jobs)
        rows, _ = self._prepare(X, y, None)
        self.n_classes_, self.y_train_ = len(self.classes_), _inputs.labels(y)[1]
        kernel, is_pairwise = self._given_sklearn_kernel(), self.multi_class == "one_vs_one"
        if self.n_classes_ > 2 and (is_pairwise or kernel is not None and kernel.n_dims > 0):
            scheme = OneVsOneClassifier if is_pairwise else OneVsRestClassifier
            self._several = scheme(clone(self), n_jobs=self.n_jobs).fit(rows, self.y_train_)
        else:
            self._fit_process(rows)
        return self

    def _translate(self, kernel: gp.Kernel) -> Translation | None:
        # A white term here is part of the log-odds, which only calling the kernel gives.
        own = super()._translate(kernel)
        return None if own is None or "noise" in own.slots else own

    def _labels(self) -> _native.Problem:
        return _native.Problem(None, classes=(class_names(self.classes_), self.y_train_))

    def _fit_native(self, kernel: _native.Kernel | None, rows: Rows, settings: dict[str, Any], white: float) -> Any:
        return _native.Estimator("gp-classifier", kernel, settings, seed=self._seed()).fit(rows, self._labels())

    def _native_likelihood(self, kernel: _native.Kernel | None, rows: Rows, white: float, names: list[str]) -> Any:
        return _native.gp_likelihood(kernel, rows, self._labels(), (0.0, []), None, names)

    def _posterior(self, X: Any, prior: Any = None) -> Floats:
        """For each row and function, side by side: the latent mean and variance, the score, then the probabilities."""
        rows = self._queries(X)
        return self._in_blocks(lambda *given: np.hstack(_native.gp_latent(*given)), rows, self._diagonal(rows, prior))

    def decision_function(self, X: Any) -> Floats:
        """A score for each class, or with two classes the log-odds of the second."""
        if self._several is not None:
            return self._several.decision_function(self._queries(X))
        found = self._posterior(X)[:, : -self.n_classes_]
        return one_or_several(np.hsplit(found, 3)[2])

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest class of each row."""
        rows = self._queries(X)
        if self._several is not None:
            return self.classes_[self._several.predict(rows)]
        if self._callback is None:
            return self.classes_[self._model.decide(rows)]
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def _has_probabilities(self) -> bool:
        if isinstance(self._several, OneVsOneClassifier):
            raise AttributeError('one class against another gives no probabilities; use `multi_class="one_vs_rest"`')
        return True

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any, *, prior: Any = None) -> Floats:
        """Each class's probability, averaged over the posterior. With a precomputed kernel, `prior` is each k(x, x)."""
        self._require_fit()
        if self._several is None:
            return self._posterior(X, prior)[:, -self.n_classes_ :]
        return self._several.predict_proba(self._queries(X))

    def latent_mean_and_variance(self, X: Any, *, prior: Any = None) -> tuple[Floats, Floats]:
        """The posterior mean and variance of the second class's log-odds."""
        self._require_fit()
        if self.n_classes_ > 2:
            raise ValueError(f"the latent mean and variance are for two classes, and there are {self.n_classes_}")
        found = self._posterior(X, prior)
        return found[:, 0], found[:, 1]

    def log_marginal_likelihood(self, theta: Any = None, eval_gradient: bool = False, clone_kernel: bool = True) -> Any:
        """The log marginal likelihood at `theta`, by default the fitted one, and with two classes its gradient.

        With more it is the mean over the binary models, and `theta` is one for all or each one's in turn.
        """
        self._require_fit()
        if theta is None or self.n_classes_ == 2:
            return super().log_marginal_likelihood(theta, eval_gradient, clone_kernel)
        if eval_gradient:
            raise NotImplementedError("there is a gradient only with two classes")
        if self._several is None:
            return super().log_marginal_likelihood(theta, False, clone_kernel) / self.n_classes_
        models = self._several.estimators_
        size, given = getattr(models[0].kernel_, "n_dims", 0), np.ravel(theta)
        if len(given) not in (size, size * len(models)):
            raise ValueError(f"`theta` must have {size} or {size * len(models)} values, not {len(given)}")
        thetas = np.resize(given, (len(models), size))
        pairs = zip(models, thetas, strict=True)
        return np.mean([model.log_marginal_likelihood(own, clone_kernel=clone_kernel) for model, own in pairs])

    @property
    def log_marginal_likelihood_value_(self) -> float:
        """The log marginal likelihood at the fitted parameters; with more than two classes, its mean."""
        if self._several is not None:
            return float(np.mean([model.log_marginal_likelihood_value_ for model in self._several.estimators_]))
        return self._structure().log_likelihood / (1 if self.n_classes_ == 2 else self.n_classes_)

    @property
    def kernel_(self) -> Any:
        """The fitted kernel. Where each binary model has its own, a `CompoundKernel` or a list of them."""
        self._require_fit()
        is_sklearn = self._given_sklearn_kernel() is not None
        if self._several is not None:
            kernels = [model.kernel_ for model in self._several.estimators_]
            return gp.CompoundKernel(kernels) if is_sklearn else kernels
        kernel = super().kernel_
        return gp.CompoundKernel([kernel] * self.n_classes_) if is_sklearn and self.n_classes_ > 2 else kernel

    def save(self, path: str | PathLike[str]) -> None:
        """Writes a model file, which `mercer.load`, the program and Rust can read."""
        if self._several is not None:
            raise ValueError(
                "a model file holds one kernel for all classes; use an expression, or pickle the estimator"
            )
        super().save(path)
