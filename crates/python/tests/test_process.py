"""Living in a Python process: threads, signals, forks, limits and bad parameters."""

import multiprocessing
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import mercer
import numpy as np
import pytest
import sklearn
from joblib import Parallel, delayed, parallel_config
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from threadpoolctl import threadpool_info, threadpool_limits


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


def test_overlapping_blocks_in_two_threads_do_not_meet():
    before, turn = (mercer.get_config(), sklearn.get_config()), threading.Barrier(2, timeout=60)

    def inside(threads, leaves_first):
        with mercer.config_context(threads=threads):
            turn.wait()
            seen = mercer.get_config()["threads"]
            turn.wait()
            if not leaves_first:
                turn.wait()
        if leaves_first:
            turn.wait()
        return seen, mercer.get_config()

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(inside, [3, 5], [True, False])) == [(3, before[0]), (5, before[0])]
    assert (mercer.get_config(), sklearn.get_config()) == before


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_settings_reach_scikit_learns_workers_and_do_not_stay(backend, X, y):
    with parallel_config(backend, n_jobs=2):
        with mercer.config_context(memory=10_000):
            with pytest.raises(MemoryError):
                cross_val_score(mercer.KernelRidgeCV(), X, y, error_score="raise")
            with pytest.raises(MemoryError):
                mercer.KernelSearchCV(
                    mercer.KernelRidge(kernel="sigmoid"), {"gamma": [1, 2]}, refit=False, error_score="raise"
                ).fit(X, y)
        assert cross_val_score(mercer.KernelRidgeCV(), X, y).min() > 0


def test_other_threads_follow_only_the_main_threads_lasting_settings():
    script = """
import mercer
from concurrent.futures import ThreadPoolExecutor
def elsewhere(job):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(job).result()
mercer.set_config(threads=3)
elsewhere(lambda: mercer.set_config(threads=4))
with mercer.config_context(threads=5):
    mercer.set_config(threads=6)
    print(mercer.get_config()["threads"], elsewhere(mercer.get_config)["threads"])
print(mercer.get_config()["threads"])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["6", "3", "3"]


def test_threadpoolctl_limits_the_threads():
    assert [own["user_api"] for own in threadpool_info()].count("mercer") == 1
    before = mercer.get_config()["threads"]
    with threadpool_limits(1):
        assert mercer.get_config()["threads"] == 1
    with mercer.config_context(threads=before + 2):
        with threadpool_limits(before, user_api="mercer"):
            assert mercer.get_config()["threads"] == before
        with threadpool_limits(1, user_api="blas"):
            assert mercer.get_config()["threads"] == before + 2
        assert mercer.get_config()["threads"] == before + 2
    assert mercer.get_config()["threads"] == before


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the names of threads from /proc")
def test_no_pool_is_started_under_a_limit_of_one():
    script = """
import pathlib, numpy as np, mercer, threadpoolctl
X = np.random.default_rng(0).normal(size=(1500, 8))
for limit in (1, 3):
    with threadpoolctl.threadpool_limits(limit):
        mercer.SVC().fit(X, X[:, 0] > 0)
    print(sum(path.read_text().startswith("mercer-") for path in pathlib.Path("/proc/self/task").glob("*/comm")))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["0", "3"]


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
