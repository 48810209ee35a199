"""Support vector classifiers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from . import _inputs, _native
from ._base import KernelClassifier, one_or_several
from ._checks import choice, flag, number
from ._inputs import Floats, Rows
from ._kernel_choice import Gamma, KernelLike
from ._svm import SupportVectorMachine


def _is_calibrated(classifier: "_OneAgainstOne") -> bool:
    if not classifier.probability:
        raise AttributeError("this classifier has no probabilities; fit it with `probability=True`")
    return True


def _votes(model: _native.Model, rows: Rows) -> Floats:
    # The scores of all pairs for all rows at once could be huge.
    return _inputs.in_blocks(model.class_scores, rows, len(model.classes) ** 2 // 2)


class _OneAgainstOne(KernelClassifier, SupportVectorMachine):
    def _classifier(self, name: str, kernel: _native.Kernel | None, settings: dict[str, Any]) -> _native.Estimator:
        choice("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
        settings["class_weights"] = self._class_weights()
        settings["probability"] = flag("probability", self.probability)
        settings["ties"] = "score" if flag("break_ties", self.break_ties) else "first"
        return self._solver(name, kernel, settings)

    def _sign(self) -> float:
        # With more than two classes, scikit-learn's scores are positive for the first of a pair.
        return 1.0 if len(self.classes_) == 2 else -1.0

    @property
    def n_iter_(self) -> NDArray[np.int32]:
        """The solver's steps for each pair of classes."""
        return self._structure().iterations.astype(np.int32)

    def predict(self, X: Any) -> NDArray[Any]:
        """The class of each row, by the vote of all pairs of classes."""
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError('`break_ties=True` needs `decision_function_shape="ovr"`; change one of them')
        return super().predict(X)

    def decision_function(self, X: Any) -> Floats:
        """A score for each class ("ovr") or each pair ("ovo"). Two classes have one, positive for the second."""
        check_is_fitted(self)
        if self.decision_function_shape == "ovr" and len(self.classes_) > 2:
            return self._ask(_votes, X)
        return one_or_several(self._ask(_native.Model.scores, X) * self._sign())

    @available_if(_is_calibrated)
    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class. The likeliest class can differ from the vote."""
        check_is_fitted(self)
        if not self._model.has_probabilities:
            raise NotFittedError("this classifier was fitted without probabilities; fit it again")
        return self._ask(_native.Model.probabilities, X)

    @available_if(_is_calibrated)
    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X))


class SVC(_OneAgainstOne):
    """C-support vector classification, with the parameters and attributes of `sklearn.svm.SVC`.

    `kernel` may also be an expression or a kernel object. `C=np.inf` asks for a hard margin.
    For many rows, `n_centers` builds the function on so many of them, drawn by `random_state`.
    """

    _search_axis = ("C", "c", False)

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: KernelLike = "rbf",
        degree: float = 3,
        gamma: Gamma = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        n_centers: int | None = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.n_centers = n_centers

    def _estimator(self, kernel: _native.Kernel | None) -> _native.Estimator:
        return self._classifier("svc", kernel, {"c": number("C", self.C)})


class NuSVC(_OneAgainstOne):
    """nu-support vector classification, with the parameters and attributes of `sklearn.svm.NuSVC`.

    At most the share `nu` of the rows are margin errors, and at least that share are support vectors.
    """

    _search_axis = ("nu", "nu", True)

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: KernelLike = "rbf",
        degree: float = 3,
        gamma: Gamma = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
    ) -> None:
        self.nu = nu
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state

    def _estimator(self, kernel: _native.Kernel | None) -> _native.Estimator:
        return self._classifier("nu-svc", kernel, {"nu": number("nu", self.nu)})
