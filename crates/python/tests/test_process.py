"""Living in a Python process: threads, signals, forks, limits and bad parameters."""

import multiprocessing
import signal
import threading
import time
from functools import partial

import mercer
import numpy as np
import pytest
from joblib import Parallel, delayed, parallel_config
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError


def scores(seed):
    """A fit that is large enough to use the thread pool."""
    X = np.random.default_rng(seed).normal(size=(1500, 8))
    with mercer.config_context(threads=2):
        return mercer.SVC().fit(X, X[:, 0] * X[:, 1] > 0).decision_function(X)


def test_a_forked_child_can_fit():
    expected = scores(0)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(scores, [0]).get(timeout=120), expected)


def test_threads_share_a_model(X, labels):
    model = mercer.SVC().fit(X, labels)
    found = Parallel(n_jobs=4, backend="threading")(delayed(model.predict)(row[None]) for row in X)
    assert_array_equal(np.concatenate(found), model.predict(X))


def test_joblib_workers_share_the_cores():
    with parallel_config("loky", inner_max_num_threads=1):
        configs = Parallel(n_jobs=2)(delayed(mercer.get_config)() for _ in range(2))
    assert [config["threads"] for config in configs] == [1, 1]


@pytest.mark.parametrize("rows", [250, 5000], ids=["on the calling thread", "on the pool"])
def test_ctrl_c_ends_an_endless_fit(rows, rng):
    # No pass over these labels is free of mistakes. The thread that interrupts needs the GIL.
    model = mercer.KernelPerceptron(kernel="linear", max_iter=10**15)

    def interrupt():
        time.sleep(0.3)
        signal.raise_signal(signal.SIGINT)

    # A shell makes its background jobs ignore the signal.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Thread(target=interrupt).start()
            model.fit(rng.normal(size=(rows, 2)), rng.integers(2, size=rows))
    finally:
        signal.signal(signal.SIGINT, before)
    with pytest.raises(NotFittedError):
        model.predict([[0, 0]])


def test_a_panic_is_an_ordinary_exception(X):
    with pytest.raises(RuntimeError, match="a fault in Mercer"):
        mercer._native.Kernel("linear").fill(X, None, np.empty((1, 1)))


def test_too_large_a_problem_is_refused_with_a_remedy(X, y):
    before = mercer.get_config()
    with mercer.config_context(memory=10_000), pytest.raises(MemoryError, match="set_config"):
        mercer.KernelRidgeCV().fit(X, y)
    assert mercer.get_config() == before


@pytest.mark.parametrize("bad", [np.nan, -np.inf, -7, "text", [1, 2, 3], object()], ids=repr)
@pytest.mark.parametrize(
    ("estimator", "names"),
    [
        (mercer.SVC, "C gamma tol cache_size class_weight max_iter shrinking break_ties kernel"),
        (mercer.NuSVR, "nu C"),
        (partial(mercer.SVR, kernel="poly"), "degree epsilon"),
        (mercer.KernelRidge, "alpha fit_intercept"),
        (mercer.NystroemRidge, "n_components alpha gamma"),
        (mercer.KernelPCA, "n_components eigen_solver n_centers"),
        (mercer.KernelKMeans, "n_clusters n_init max_iter n_centers"),
        (mercer.RBFSampler, "gamma n_components"),
        (mercer.PolynomialCountSketch, "gamma degree coef0 n_components"),
    ],
)
def test_a_bad_parameter_is_named(estimator, names, bad, X, y):
    for name in names.split():
        with pytest.raises(ValueError, match=name):
            estimator(**{name: bad}).fit(X, y > 0)
