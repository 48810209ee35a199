import mercer
import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn import svm
from sklearn.exceptions import FitFailedWarning
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


@pytest.fixture
def shares_work(monkeypatch):
    """Fails the test if the search falls back on separate fits."""

    def search(estimator, grid, X, y, fit_parameters=None, **settings):
        with monkeypatch.context() as patch:
            patch.setattr(GridSearchCV, "fit", lambda *_, **__: pytest.fail("the search fell back"))
            return mercer.KernelSearchCV(estimator, grid, **settings).fit(X, y, **(fit_parameters or {}))

    return search


def assert_same_results(ours, expected, atol=1e-9):
    assert set(ours.cv_results_) == set(expected.cv_results_)
    assert {name for name in vars(expected) if not name.startswith("_")} <= set(vars(ours))
    assert ours.cv_results_["params"] == expected.cv_results_["params"]
    for key in (key for key in expected.cv_results_ if key.endswith("_score")):
        assert_allclose(ours.cv_results_[key], expected.cv_results_[key], atol=atol, err_msg=key)
    assert ours.best_params_ == expected.best_params_


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_classifier(n_jobs, shares_work, X, labels):
    grid = [
        {"C": [10, 1, 3], "gamma": np.array([0.1, 1]), "class_weight": [None, "balanced", {"low": 3}]},
        {"kernel": ["poly", "linear"]},
    ]
    ours = shares_work(mercer.SVC(tol=1e-8), grid, X, labels, cv=3, n_jobs=n_jobs)
    expected = GridSearchCV(svm.SVC(tol=1e-8), grid, cv=3).fit(X, labels)
    assert_same_results(ours, expected)
    assert ours.score(X, labels) == expected.score(X, labels)


def test_held_out_rows_do_not_reach_gamma(shares_work, X, y):
    X[:40] *= 5
    ours = shares_work(mercer.SVR(tol=1e-8), {"C": [1, 10]}, X, y, cv=3)
    assert_same_results(ours, GridSearchCV(svm.SVR(tol=1e-8), {"C": [1, 10]}, cv=3).fit(X, y), atol=1e-4)


@pytest.mark.parametrize("scoring", [None, "neg_mean_squared_error", "neg_mean_absolute_error"])
def test_ridge_on_a_precomputed_matrix_in_groups(scoring, shares_work, X, y):
    gram, grid, groups = rbf_kernel(X), {"alpha": [0.01, 1, 0.1]}, {"groups": np.arange(len(X)) % 7}
    settings = {"cv": GroupKFold(3), "scoring": scoring}
    ours = shares_work(mercer.KernelRidge(kernel="precomputed"), grid, gram, y, groups, **settings)
    assert_same_results(ours, GridSearchCV(KernelRidge(kernel="precomputed"), grid, **settings).fit(gram, y, **groups))


def test_any_other_search_runs_too(X, labels):
    ours, expected = (
        search(make_pipeline(StandardScaler(), svc(tol=1e-8)), {"svc__C": [1, 5]}, scoring="f1_macro").fit(X, labels)
        for search, svc in [(mercer.KernelSearchCV, mercer.SVC), (GridSearchCV, svm.SVC)]
    )
    assert_same_results(ours, expected)


@pytest.mark.filterwarnings("ignore:One or more of the test scores")
def test_a_failed_candidate_gets_the_error_score(X, labels):
    with pytest.warns(FitFailedWarning, match="infeasible"):
        search = mercer.KernelSearchCV(mercer.NuSVC(), {"nu": [1.0, 0.4]}, cv=KFold(3).split(X)).fit(X, labels)
    assert np.isnan(search.cv_results_["mean_test_score"][0]) and search.best_params_ == {"nu": 0.4}


#: Another value for each parameter of the search itself.
SETTINGS = {
    "cv": 2,
    "error_score": -1.0,
    "n_jobs": 2,
    "pre_dispatch": 1,
    "refit": False,
    "return_train_score": True,
    "scoring": "balanced_accuracy",
    "verbose": 1,
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")
@pytest.mark.parametrize("name", sorted(set(GridSearchCV(None, None).get_params()) - {"estimator", "param_grid"}))
def test_each_parameter_does_what_it_does_in_grid_search(name, X, labels, capsys):
    grid, outcomes = {"C": [1, 10, -1] if name == "error_score" else [1, 10]}, []
    for search in (mercer.KernelSearchCV, GridSearchCV):
        outcomes += search(mercer.SVC(tol=1e-8), grid, **{name: SETTINGS[name]}).fit(X, labels), capsys.readouterr().out
    assert_same_results(outcomes[0], outcomes[2])
    assert outcomes[1] == outcomes[3] and hasattr(outcomes[0], "best_estimator_") == (name != "refit")


class Listener:
    """A scikit-learn callback that lists the tasks that end."""

    def __init__(self, tasks):
        self.tasks = tasks

    def setup(self, estimator, context):
        pass

    def teardown(self, estimator, context):
        pass

    def on_fit_task_begin(self, estimator, context):
        pass

    def on_fit_task_end(self, estimator, context):
        self.tasks.append(context.task_name)


def test_each_fit_is_shown_and_monitored_when_that_is_asked_for(X, labels, capsys):
    mercer.KernelSearchCV(mercer.SVC(), {"C": [1, 10]}, cv=3, verbose=2).fit(X, labels)
    assert capsys.readouterr().out.count("END") == 6
    heard = [[], []]
    for search, tasks in zip((mercer.KernelSearchCV, GridSearchCV), heard, strict=True):
        search(mercer.SVC(), {"C": [1, 10]}, cv=3).set_callbacks(Listener(tasks)).fit(X, labels)
    assert heard[0] == heard[1] and heard[0].count("candidate-split-evaluation") == 6


def test_metadata_go_where_they_are_routed(X, y):
    groups = np.arange(len(X)) % 7
    with sklearn.config_context(enable_metadata_routing=True):
        ridge = mercer.KernelRidge().set_fit_request(sample_weight="groups").set_score_request(sample_weight=False)
        ours, expected = (
            search(ridge, {"alpha": [1, 100]}, cv=GroupKFold(3)).fit(X, y, groups=groups)
            for search in (mercer.KernelSearchCV, GridSearchCV)
        )
    assert_same_results(ours, expected)
    assert_allclose(ours.predict(X), expected.predict(X))
