"""The ways to give a kernel, and the kinds of input."""

import pickle
import threading
import tracemalloc

import mercer
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from mercer import kernels
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel

MIXED = 0.5 * kernels.rbf(gamma=0.3) + kernels.polynomial(2, 0.1) * kernels.rbf(sigma=2) ** 2 + 1


def mixed(X, Y):
    X, Y = np.atleast_2d(X, Y)
    return 0.5 * rbf_kernel(X, Y, 0.3) + polynomial_kernel(X, Y, 2, 0.1) * rbf_kernel(X, Y, 0.25) + 1


def mixed_pair(x, z):
    d2 = (x - z) @ (x - z)
    return 0.5 * np.exp(-0.3 * d2) + (0.1 * x @ z + 1) ** 2 * np.exp(-0.25 * d2) + 1


def test_algebra(X, queries):
    assert_allclose(MIXED(X, queries), mixed(X, queries))
    assert pickle.loads(pickle.dumps(MIXED)) == kernels.Kernel(str(MIXED)) == MIXED
    assert_allclose(kernels.columns(kernels.rbf(), indices=[0, 2]).replace(gamma=2)(X), rbf_kernel(X[:, ::2], gamma=2))
    assert_allclose(
        kernels.mapped(kernels.linear(), kernels.divide([1, 1, 2, 2]))(X), X / [1, 1, 4, 4] @ X.T, atol=1e-12
    )


def test_every_kernel_of_the_program_is_a_function(program):
    listed = {line.split()[0].split("(")[0] for line in program("kernels").splitlines() if line.strip()}
    own = [name for name in kernels.names() if not name.startswith("sklearn.")]
    assert len(own) > 20 and all(name in listed and getattr(kernels, name).__doc__ for name in own)


@pytest.mark.parametrize(
    ("estimator", "method", "function"),
    [
        (mercer.SVC(tol=1e-9), "decision_function", mixed),
        (mercer.NuSVR(tol=1e-9), "predict", mixed),
        (mercer.OneClassSVM(tol=1e-9), "predict", mixed),
        (mercer.KernelRidge(), "predict", mixed_pair),
        (mercer.KernelRidgeCV(), "predict", mixed),
        (mercer.NystroemRidge(200), "predict", mixed),
        (mercer.KernelPCA(3), "transform", mixed_pair),
        (mercer.Nystroem(n_components=9, random_state=0), "transform", mixed_pair),
        (mercer.KernelPerceptron(max_iter=1000), "decision_function", mixed),
        (mercer.KernelLogisticRegression(tol=1e-9), "predict_proba", mixed),
        (mercer.KernelKMeans(3, random_state=0), "predict", mixed),
        (mercer.GaussianProcessRegressor(alpha=0.1, optimizer=None), "predict", mixed),
    ],
    ids=lambda value: type(value).__name__,
)
def test_each_way_to_give_a_kernel_gives_one_model(estimator, method, function, X, y, queries):
    X, y = X[:50], np.digitize(y[:50], [-0.5, 0.3])

    def answers(kernel, X, queries):
        model = clone(estimator).set_params(kernel=kernel).fit(X, y)
        return getattr(pickle.loads(pickle.dumps(model)), method)(queries)

    expected = answers("precomputed", mixed(X, X), mixed(queries, X))
    for kernel in (MIXED, str(MIXED), function):
        assert_allclose(answers(kernel, X, queries), expected, atol=1e-5)


def test_a_callable_gets_blocks_on_the_calling_thread(rng):
    X, calls = rng.normal(size=(2100, 2)), []

    def kernel(rows, others):
        calls.append((len(rows), threading.get_ident()))
        return rbf_kernel(rows, others, 1)

    found = mercer.SVC(kernel=kernel).fit(X, X[:, 0] > 0).decision_function(X)
    assert max(calls)[0] < len(X) and {thread for _, thread in calls} == {threading.get_ident()}
    assert_allclose(found, mercer.SVC(gamma=1).fit(X, X[:, 0] > 0).decision_function(X), atol=1e-2)


def test_a_parameter_beside_an_expression_is_used_or_refused(X, y):
    assert mercer.SVR(kernel="exponential", gamma=3).fit(X, y).kernel_ == kernels.exponential(3)
    with pytest.raises(ValueError, match="no parameter `gamma`"):
        mercer.SVR(kernel="matern", gamma=3).fit(X, y)
    with pytest.raises(ValueError, match="did you mean `rbf`"):
        mercer.SVR(kernel="rbff").fit(X, y)


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pd.DataFrame])
def test_strings(container):
    words, y = ["aab", "aaa", "bbc", "cbb", "aca", "bcb"], [0, 0, 1, 1, 0, 1]
    counts = np.array([[word.count(letter) for letter in "abc"] for word in words])
    model = mercer.KernelRidge(kernel="spectrum(k=1)").fit(container(words), y)
    assert_allclose(
        model.predict(container(words)), counts @ np.linalg.solve(counts.T @ counts + np.eye(3), counts.T @ y)
    )
    with pytest.raises(ValueError, match="row 1 is None"):
        model.predict(["a", None])


def doubled_entries(X):
    half = sp.csr_array(X / 2)
    return sp.csr_array((half.data.repeat(2), half.indices.repeat(2), 2 * half.indptr), X.shape)


def wide_indices(X):
    X = sp.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


STORAGES = [
    np.asfortranarray,
    lambda X: X.repeat(2, axis=1)[:, ::2],
    lambda X: X[::-1].copy()[::-1],
    lambda X: X.astype(">f8"),
    lambda X: np.frombuffer(b"." + X.tobytes(), offset=1).reshape(X.shape),
    np.float32,
    np.int8,
    np.ndarray.tolist,
    pd.DataFrame,
    sp.csr_matrix,
    sp.coo_array,
    wide_indices,
    doubled_entries,
]


@pytest.mark.parametrize("storage", STORAGES)
def test_storage_does_not_matter(storage, rng):
    X, y = rng.binomial(2, 0.03, (80, 100)).astype(float), rng.normal(size=80)
    gram = rbf_kernel(X, gamma=0.1)
    expected = gram @ np.linalg.solve(gram + np.eye(80), y)
    for training, queries in [(storage(X), X), (X, storage(X))]:
        model = mercer.KernelRidge(kernel="rbf", gamma=0.1).fit(training, y)
        assert_allclose(model.predict(queries), expected, atol=1e-4 if storage is np.float32 else 1e-9)
    assert_allclose(model.predict(storage(X[:1])), expected[:1], atol=1e-9)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_arrays_are_not_copied(order, dtype, rng):
    X = np.array(rng.normal(size=(200, 2000)), dtype, order=order)
    tracemalloc.start()
    predicted = mercer.SVC().fit(X, X[:, 0] > 0).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 10
    assert_array_equal(predicted, X[:, 0] > 0)
