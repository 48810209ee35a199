"""Grid search that shares work between its candidates."""

import time
import warnings
from typing import Any, Self, TypeAlias

import numpy as np
from sklearn import get_config
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV, ParameterGrid, check_cv
from sklearn.utils import indexable
from sklearn.utils.parallel import Parallel, delayed

from . import _inputs, _native
from ._base import KernelModel
from ._checks import number
from ._inputs import Indices

Splits: TypeAlias = list[tuple[Indices, Indices]]
#: Whether a candidate's fits converged, and its score, fit time and score time in each split.
Outcome: TypeAlias = tuple[bool, list[tuple[float | None, float, float]]]

#: For a `scoring`, the native metric, and the sign and the power that give the score from it.
_METRICS = {
    "accuracy": ("accuracy", 1, 1),
    "r2": ("r2", 1, 1),
    "neg_mean_absolute_error": ("mae", -1, 1),
    "neg_mean_squared_error": ("rmse", -1, 2),
    "neg_root_mean_squared_error": ("rmse", -1, 1),
}


def _walk(
    estimator: KernelModel, axis: tuple[str, list[float]], X: Any, y: Any, splits: Splits, metric: str
) -> list[Outcome]:
    """The outcomes of candidates that differ in one parameter, each fit starting from the one before."""
    rows, problem = estimator._prepare(X, y, None)
    values = estimator._training_input(rows)
    if estimator._callback or estimator._reads == "gram" or estimator._kernel_parameters().get("gamma") != "scale":
        return estimator._estimator(estimator._native_kernel(rows, problem)).search(
            values, problem, axis, splits, metric
        )
    # This gamma is drawn from the data, so each split has its own, which no held-out row may reach.
    by_split = []
    for split in splits:
        copies = np.bincount(split[0], minlength=_inputs.count(rows)).astype(np.float64)
        kernel = estimator._native_kernel(rows, _native.Problem(copies))
        by_split.append(estimator._estimator(kernel).search(values, problem, axis, [split], metric))
    return [(all(part[0] for part in parts), [part[1][0] for part in parts]) for parts in zip(*by_split, strict=True)]


class KernelSearchCV(GridSearchCV):
    """`GridSearchCV`, with its parameters and results, but sharing work between candidates.

    Candidates that differ only in `C`, `nu` or `alpha` share their Gram matrix, and each fit starts
    from the one before. That holds for Mercer's SVM classifiers and regressors, `KernelRidge` and
    `KernelLogisticRegression`, scored on one target by accuracy, R² or a mean error. Any other
    search runs as `GridSearchCV` would run it, as does one with callbacks, routed metadata or
    `verbose` above 1. One search uses every core without `n_jobs`.
    """

    cv: Any

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Scores every candidate on every split, and refits the best. `groups` goes to the splitter."""
        self._validate_params()
        metric = self._metric(y, params)
        if metric is None:
            return super().fit(X, y, **params)
        X, y = indexable(X, y)
        folds = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        splits = list(folds.split(X, y, params.get("groups")))
        candidates = list(ParameterGrid(self.param_grid))
        if self.verbose:
            fits = len(splits) * len(candidates)
            print(f"Fitting {len(splits)} folds for each of {len(candidates)} candidates, totalling {fits} fits")
        try:
            trials = self._trials(candidates, X, y, splits, metric)
        except (TypeError, ValueError):
            trials = None
        if trials is None:
            # scikit-learn reports failed fits in the way that `error_score` asks for. `cv` may be
            # a generator, which has been used up.
            given, self.cv = self.cv, splits
            try:
                return super().fit(X, y, **{name: value for name, value in params.items() if name != "groups"})
            finally:
                self.cv = given
        self.n_splits_, self.multimetric_ = len(splits), False
        self.scorer_ = check_scoring(self.estimator, self.scoring)
        self.cv_results_ = self._format_results(candidates, len(splits), trials)
        self.best_index_ = self.cv_results_["rank_test_score"].argmin()
        self.best_score_ = self.cv_results_["mean_test_score"][self.best_index_]
        self.best_params_ = candidates[self.best_index_]
        if self.refit:
            start = time.perf_counter()
            self.best_estimator_ = self._candidate(self.best_params_).fit(X, y)
            self.refit_time_ = time.perf_counter() - start
            if hasattr(self.best_estimator_, "feature_names_in_"):
                self.feature_names_in_ = self.best_estimator_.feature_names_in_
        return self

    def _metric(self, y: Any, params: dict[str, Any]) -> tuple[str, int, int] | None:
        """The entry of `_METRICS`, if Rust can run this search."""
        # A subclass from elsewhere may fit or score in a way of its own.
        is_ours = type(self.estimator).__module__.startswith("mercer.") and getattr(
            self.estimator, "_search_axis", None
        )
        is_plain = isinstance(self.refit, bool) and not self.return_train_score and set(params) <= {"groups"}
        # Callbacks and a line for each fit need separate fits. Routing may send `groups` to any consumer.
        is_watched = getattr(self, "_skl_callbacks", None) or self.verbose > 1 or getattr(self.estimator, "verbose", 0)
        if is_watched or params and get_config()["enable_metadata_routing"]:
            return None
        if not (is_ours and is_plain and np.asarray(y).ndim == 1 and isinstance(self.scoring, str | None)):
            return None
        return _METRICS.get(self.scoring or ("accuracy" if is_classifier(self.estimator) else "r2"))

    def _candidate(self, parameters: dict[str, Any]) -> Any:
        return clone(self.estimator).set_params(**clone(parameters, safe=False))

    def _trials(
        self, candidates: list[dict[str, Any]], X: Any, y: Any, splits: Splits, metric: tuple[str, int, int]
    ) -> list[dict[str, Any]] | None:
        """Each candidate's result in each split, as scikit-learn gathers them; `None` if one has no score."""
        (name, native_name, downwards), (native_metric, sign, power) = self.estimator._search_axis, metric
        values = [number(name, candidate.get(name, getattr(self.estimator, name))) for candidate in candidates]
        families: dict[Any, list[int]] = {}
        for place in sorted(range(len(candidates)), key=values.__getitem__, reverse=downwards):
            # A grid repeats the very objects that it was given, except those of a NumPy array.
            others = sorted((key, value) for key, value in candidates[place].items() if key != name)
            key = tuple((key, value if np.isscalar(value) else id(value)) for key, value in others)
            families.setdefault(key, []).append(place)
        numbered = np.arange(_inputs.count(X))
        splits = [(numbered[train], numbered[test]) for train, test in splits]
        walks = Parallel(n_jobs=self.n_jobs, pre_dispatch=self.pre_dispatch)(
            delayed(_walk)(
                self._candidate(candidates[family[0]]),
                (native_name, [values[place] for place in family]),
                X,
                y,
                splits,
                native_metric,
            )
            for family in families.values()
        )
        found: dict[int, Outcome] = {}
        for family, walk in zip(families.values(), walks, strict=True):
            found.update(zip(family, walk, strict=True))
        trials = []
        for place in range(len(candidates)):
            for score, fit_time, score_time in found[place][1]:
                if score is None:
                    return None
                trials.append({"test_scores": sign * score**power, "fit_time": fit_time, "score_time": score_time})
        if short := [candidates[place] for place in sorted(found) if not found[place][0]]:
            warnings.warn(f"the solver stopped short for {short}", ConvergenceWarning, stacklevel=3)
        return trials or None
