"""Each parameter of each estimator takes effect, and a bad value is refused by its name."""

import json
import pickle

import mercer
import numpy as np
import pytest
from mercer import kernels
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.gaussian_process import kernels as gp
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

PUBLIC = [getattr(mercer, name) for name in mercer.__all__]
#: The parameters of `KernelSearchCV` are walked in `test_search.py`.
ESTIMATORS = [own for own in PUBLIC if isinstance(own, type) and issubclass(own, BaseEstimator)]
ESTIMATORS.remove(mercer.KernelSearchCV)
EVERY_PARAMETER = [(own, name) for own in ESTIMATORS for name in own().get_params()]

#: A start without a slope. Mercer only calls a kernel with this exponent, so it tries no start of its own.
STUCK = gp.RBF(1e-4, (1e-5, 10)) ** 1.5

#: For a parameter of any estimator, or of one: another value, and the settings under which it matters.
CHANGES = {
    "C": (30, {}),
    "alpha": (0.03, {}),
    "alphas": ([5, 50], {}),
    "average": (True, {}),
    "break_ties": (True, {}),
    "class_weight": ({"low": 1.5}, {}),
    "coef0": (2.5, {"kernel": "poly"}),
    "decision_function_shape": ("ovo", {}),
    "degree": (4, {"kernel": "poly"}),
    "epsilon": (0.4, {}),
    "fit_intercept": (None, {}),
    "fit_inverse_transform": (True, {}),
    "fit_noise": (True, {"kernel": "rbf", "alpha": 0.5}),
    "gamma": (0.7, {"kernel": "rbf"}),
    "init": (list(range(8)), {}),
    "kernel": ("laplacian", {}),
    "kernel_params": ({"gamma": 0.7}, {"kernel": "rbf"}),
    "max_iter": (1, {}),
    "n_centers": (12, {"kernel": "rbf"}),
    "n_clusters": (3, {}),
    "n_components": (3, {}),
    "n_init": (40, {"n_clusters": 12}),
    "multi_class": ("one_vs_one", {}),
    "n_restarts_optimizer": (8, {"kernel": STUCK, "alpha": 0.1}),
    "normalize_y": (True, {}),
    "nu": (0.25, {}),
    "optimizer": (None, {"kernel": gp.RBF()}),
    "probability": (True, {}),
    "random_state": (7, {"kernel": "rbf", "probability": True, "n_centers": 12, "n_components": 3}),
    "remove_zero_eig": (True, {"n_components": 9}),
    "shuffle": (False, {}),
    "tol": (0.5, {}),
    "GaussianProcessRegressor.random_state": (4, {"kernel": STUCK, "alpha": 0.1, "n_restarts_optimizer": 1}),
    "GaussianProcessClassifier.random_state": (4, {"kernel": STUCK, "n_restarts_optimizer": 1}),
    "KernelPCA.alpha": (0.03, {"kernel": "rbf", "n_components": 3, "fit_inverse_transform": True}),
}

#: What must leave the answer as it is, and the keyword under which it must reach the solver instead.
STEERING = {
    "cache_size": (3, "cache", 3 * 2**20),
    "shrinking": (False, "shrinking", False),
    "KernelPCA.max_iter": (77, "iterations", 77),
    "KernelPCA.tol": (1e-3, "tolerance", 1e-3),
    "NystroemRidge.tol": (1e-3, "tolerance", 1e-3),
}

#: Each has a test of its own below.
SIDE_EFFECTS = {"copy_X", "n_jobs", "verbose", "eigen_solver", "iterated_power"}
SIDE_EFFECTS |= {"copy_X_train", "n_targets", "max_iter_predict", "warm_start"}


def entry(table, estimator, name):
    return table.get(f"{estimator.__name__}.{name}", table.get(name))


def built(estimator, **settings):
    """The estimator with those of the settings that it has, and a fixed seed."""
    return estimator(
        **{key: value for key, value in ({"random_state": 0} | settings).items() if key in estimator().get_params()}
    )


def behaviour(model, X, y, labels):
    model.fit(X, labels if is_classifier(model) else y)
    queries = np.random.default_rng(1).normal(size=(2000, X.shape[1]))
    methods = ["predict", "decision_function", "predict_proba", "transform"]
    answers = [getattr(model, method)(queries) for method in methods if hasattr(model, method)]
    return answers + ([model.inverse_transform(answers[0])] if getattr(model, "fit_inverse_transform", 0) else [])


def agree(first, second):
    def same(a, b):
        return a.shape == b.shape and (np.allclose(a, b, atol=1e-7) if a.dtype.kind == "f" else all(a == b))

    return len(first) == len(second) and all(map(same, first, second))


def named(value):
    return getattr(value, "__name__", value)


@pytest.fixture
def reaching_rust(monkeypatch):
    """The settings and keywords of the native estimators that are made."""
    seen, make = {}, mercer._native.Estimator

    def spy(name, kernel, settings, **keywords):
        seen.update(settings, **keywords)
        return make(name, kernel, settings, **keywords)

    monkeypatch.setattr(mercer._native, "Estimator", spy)
    monkeypatch.setattr(mercer._nystroem_ridge, "_CHEAP_SUMS", 0)
    return seen


@pytest.mark.parametrize(
    ("estimator", "name"), [own for own in EVERY_PARAMETER if own[1] not in SIDE_EFFECTS], ids=named
)
def test_it_takes_effect(estimator, name, X, y, labels, reaching_rust):
    if steering := entry(STEERING, estimator, name):
        behaviour(built(estimator, **{name: steering[0]}), X, y, labels)
        assert reaching_rust[steering[1]] == steering[2]
        return
    value, settings = entry(CHANGES, estimator, name) or pytest.fail("give this parameter a row in `CHANGES`")
    before = built(estimator, **settings)
    after = clone(before).set_params(**{name: not before.fit_intercept if name == "fit_intercept" else value})
    assert not agree(behaviour(before, X, y, labels), behaviour(after, X, y, labels))


@pytest.mark.parametrize(("estimator", "name"), EVERY_PARAMETER, ids=named)
def test_nonsense_is_refused_by_name(estimator, name, X, y, labels):
    _, settings = entry(CHANGES, estimator, name) or (None, {})
    with pytest.raises(ValueError, match=name):
        behaviour(built(estimator, **settings | {name: object()}), X, y, labels)


def having(name):
    return pytest.mark.parametrize("estimator", [own for own, other in EVERY_PARAMETER if other == name], ids=named)


@having("verbose")
def test_verbose_reports_the_fit(estimator, X, y, labels, capsys):
    for verbose in (False, True):
        behaviour(estimator(verbose=verbose), X, y, labels)
        assert ("converged after" in capsys.readouterr().out) == verbose


@having("n_jobs")
@pytest.mark.parametrize(("n_jobs", "threads"), [(None, 5), (3, 3), (-2, 4)])
def test_n_jobs_sets_the_threads(estimator, n_jobs, threads, X, labels):
    if is_classifier(estimator()):
        # As in scikit-learn, it counts the binary models that are fitted at once.
        assert estimator(gp.RBF(), n_jobs=n_jobs).fit(X, labels)._several.n_jobs == n_jobs
        return
    seen = set()

    def kernel(a, b):
        seen.add(mercer.get_config()["threads"])
        return a @ b

    with mercer.config_context(threads=5):
        estimator(kernel=kernel, n_components=2, n_jobs=n_jobs).fit(X[:8]).transform(X[:8])
    assert seen == {threads}


@having("copy_X")
def test_copy_x(estimator, X):
    assert [np.shares_memory(estimator(copy_X=flag).fit(X).X_fit_, X) for flag in (True, False)] == [False, True]


@having("copy_X_train")
def test_copy_x_train(estimator, X, y):
    fits = [estimator(copy_X_train=flag, optimizer=None).fit(X, y > 0) for flag in (True, False)]
    assert [np.shares_memory(fit.X_train_, X) for fit in fits] == [False, True]


def test_n_targets_shapes_the_prior(X):
    assert mercer.GaussianProcessRegressor(n_targets=3).predict(X).shape == (len(X), 3)


def test_the_mode_is_found_however_it_is_asked_for(X, y):
    models = [mercer.GaussianProcessClassifier(max_iter_predict=own, warm_start=own == 1) for own in (1, 100)]
    assert_allclose(*(model.fit(X, y > 0).decision_function(X) for model in models))


def test_every_eigensolver_gives_the_exact_components(X):
    centering = np.eye(len(X)) - 1 / len(X)
    exact = np.linalg.eigvalsh(centering @ rbf_kernel(X) @ centering)[:-4:-1]
    for solver in ("dense", "arpack", "randomized"):
        assert_allclose(
            mercer.KernelPCA(3, kernel="rbf", eigen_solver=solver, iterated_power=0).fit(X).eigenvalues_, exact
        )


def degree(model, X, y):
    return model.fit(X, y > 0).kernel_.parameters["polynomial.degree"]


def test_a_default_that_is_given_reaches_an_expression(X, y):
    left_out = mercer.SVC(kernel="polynomial(degree=2)")
    copies = [clone, lambda own: pickle.loads(pickle.dumps(own)), lambda own: mercer.SVC(**own.get_params())]
    for copy in copies:
        assert degree(copy(left_out), X, y) == 2
        assert [degree(copy(clone(left_out).set_params(degree=own)), X, y) for own in (2, 3, 4)] == [2, 3, 4]
    given = mercer.SVC(kernel="polynomial(gamma=5, coef0=5)", gamma="scale", coef0=0.0).fit(X, y > 0)
    assert given.kernel_.parameters == {
        "polynomial.degree": 3,
        "polynomial.gamma": pytest.approx(0.25 / X.var()),
        "polynomial.coef0": 0,
    }


def test_a_saved_configuration_suits_a_kernel_without_those_parameters(X, y):
    model = mercer.SVC(kernel="matern()")
    assert mercer.SVC(**json.loads(json.dumps(model.get_params()))).fit(X, y > 0).kernel_ == model.fit(X, y > 0).kernel_


def test_kernel_params_reach_a_named_kernel():
    model = mercer.KernelRidge(kernel="rbf", kernel_params={"gamma": 8}).fit([[0], [1]], [0, 1])
    assert model.predict([[0.5]]) == pytest.approx(np.exp(-2) / (2 + np.exp(-8)))


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ({"kernel": "rbf", "kernel_params": {"gama": 8}}, "gama"),
        ({"kernel": "rbf", "gamma": 1, "kernel_params": {"gamma": 8}}, "kernel_params"),
        ({"kernel": "rbf()", "degree": 2}, "degree"),
        ({"kernel": "precomputed", "kernel_params": {"gamma": 8}}, "kernel_params"),
        ({"kernel": "precomputed", "coef0": 2}, "coef0"),
        ({"kernel": np.dot, "gamma": 2}, "gamma"),
    ],
)
def test_what_the_kernel_has_no_use_for_is_refused(settings, name):
    with pytest.raises(ValueError, match=name):
        mercer.KernelRidge(**settings).fit(np.eye(2), [0, 1])


@pytest.mark.parametrize("search", [GridSearchCV, mercer.KernelSearchCV])
@pytest.mark.parametrize("kernel", [kernels.rbf(), "rbf(gamma=9)"])
def test_a_grid_over_a_kernels_own_parameters(search, kernel, X, y):
    def scores(estimator, grid):
        return search(estimator, grid).fit(X, y).cv_results_["mean_test_score"]

    expected = scores(mercer.KernelRidge(kernel="rbf"), {"gamma": [0.1, 1]})
    assert_allclose(scores(mercer.KernelRidge(kernel=kernel), {"kernel__gamma": [0.1, 1]}), expected)
    assert_allclose(
        scores(make_pipeline(mercer.KernelRidge(kernel=kernel)), {"kernelridge__kernel__gamma": [0.1, 1]}), expected
    )


def test_a_kernels_parameters_are_listed_and_the_callers_kernel_stays():
    kernel = kernels.rbf() + 2 * kernels.rbf(gamma=1)
    model = mercer.SVC(kernel=kernel)
    listed = {name: value for name, value in model.get_params().items() if "__" in name}
    assert listed == {"kernel__rbf.gamma": None, "kernel__factor": 2, "kernel__rbf#2.gamma": 1}
    assert model.set_params(**model.get_params()).kernel is kernel
    assert str(model.set_params(kernel__factor=3).kernel) == "rbf() + 3 * rbf(gamma=1)" != str(kernel)
    for other, phrase in [
        (mercer.SVC(), "set `gamma`"),
        (mercer.SVC(kernel="rbf()", gamma=2), "override"),
        (model, "no parameter"),
    ]:
        with pytest.raises(ValueError, match=phrase):
            other.set_params(kernel__gamma=1)


def test_the_cache_follows_the_budget_and_does_not_replace_it(X, labels, reaching_rust):
    # The mapped rows take 67 kB, whatever the cache holds.
    model = mercer.SVC(kernel="mapped(rbf, polynomial_basis(4))", tol=1e-6)
    expected = model.fit(X, labels).decision_function(X)
    assert reaching_rust["cache"] is None
    assert_allclose(model.set_params(cache_size=1e-3).fit(X, labels).decision_function(X), expected, atol=1e-4)
    with mercer.config_context(memory=10_000), pytest.raises(MemoryError, match="set_config"):
        model.set_params(cache_size=500).fit(X, labels)


@pytest.mark.parametrize("estimator", [mercer.KernelLogisticRegression, mercer.KernelPerceptron])
@pytest.mark.parametrize(
    "settings", [{"kernel": "linear"}, {"kernel": "rbf"}, {"kernel": "rbf", "n_centers": 20}], ids=str
)
def test_the_dual_coefficients_give_the_scores(estimator, settings, X, labels):
    model = estimator(**settings).fit(X + 3, labels)
    scores = model.kernel_(X, X[model.support_] + 3) @ model.dual_coef_.T + model.intercept_
    assert_allclose(scores, model.decision_function(X), atol=getattr(model, "tol", 1e-9))
    if settings["kernel"] == "linear":
        assert_allclose(X @ model.coef_.T + model.intercept_, model.decision_function(X), atol=1e-9)
