"""Swapping the import gives scikit-learn's model."""

import mercer
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import decomposition, kernel_approximation, kernel_ridge, svm
from sklearn.metrics import pairwise

TWINS = [svm.SVC, svm.NuSVC, svm.SVR, svm.NuSVR, svm.OneClassSVM, kernel_ridge.KernelRidge, decomposition.KernelPCA]
MAPS = [kernel_approximation.Nystroem, kernel_approximation.RBFSampler, kernel_approximation.PolynomialCountSketch]


def both(theirs, data, **parameters):
    return getattr(mercer, theirs.__name__)(**parameters).fit(*data), theirs(**parameters).fit(*data)


@pytest.mark.parametrize("theirs", TWINS + MAPS)
def test_parameters_and_defaults(theirs):
    ours, expected = getattr(mercer, theirs.__name__)().get_params(), theirs().get_params()
    if "probability" in expected:
        expected["probability"] = False
    if theirs is kernel_ridge.KernelRidge:
        expected["fit_intercept"] = False
    if theirs.__name__ in ("SVR", "OneClassSVM"):
        expected["random_state"] = None
    if theirs.__name__ in ("KernelPCA", "SVC", "SVR", "OneClassSVM"):
        expected["n_centers"] = None
    assert ours == expected


@pytest.mark.parametrize("theirs", [svm.SVC, svm.NuSVC])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("classes", [2, 3])
def test_classifiers(theirs, kernel, classes, X, labels, queries):
    y = labels if classes == 3 else labels == "top"
    own = {"nu": 0.7} if theirs is svm.NuSVC else {"class_weight": "balanced"}
    ours, expected = both(theirs, (X + 1, y), kernel=kernel, tol=1e-8, **own)
    for name in ["support_", "n_support_", "classes_", "support_vectors_", "class_weight_"]:
        assert_array_equal(getattr(ours, name), getattr(expected, name), name)
    for name in ["dual_coef_", "intercept_"] + ["coef_"] * (kernel == "linear"):
        assert_allclose(getattr(ours, name), getattr(expected, name), rtol=1e-3, atol=1e-3, err_msg=name)
    assert_array_equal(ours.predict(queries), expected.predict(queries))
    for shape in ["ovr", "ovo"]:
        ours.decision_function_shape = expected.decision_function_shape = shape
        assert_allclose(ours.decision_function(queries), expected.decision_function(queries), atol=1e-3)


@pytest.mark.parametrize("theirs", [svm.SVR, svm.NuSVR, svm.OneClassSVM])
@pytest.mark.parametrize("gamma", ["scale", "auto", 0.7])
def test_machines_with_one_score(theirs, gamma, X, y, queries):
    ours, expected = both(theirs, (3 * X + [0, 1, 2, 3], y), gamma=gamma, tol=1e-8)
    assert_array_equal(ours.support_, expected.support_)
    assert_allclose(ours.dual_coef_, expected.dual_coef_, atol=1e-4)
    assert_allclose(ours.intercept_, expected.intercept_, atol=1e-4)
    assert_allclose(ours.predict(queries), expected.predict(queries), atol=1e-4)


def test_scaled_gamma_counts_the_zeros_of_a_sparse_matrix(rng):
    X = sp.random_array((60, 500), density=0.01, rng=rng, format="csr")
    model = mercer.SVC().fit(X, np.arange(60) % 2)
    assert model.kernel_.parameters["rbf.gamma"] == pytest.approx(1 / (500 * X.toarray().var()))


@pytest.mark.parametrize(("break_ties", "expected"), [(False, 0), (True, 1)])
def test_tied_vote(break_ties, expected):
    X, y = [[5, 3], [4, 0], [1, 3], [5, 0], [0, 1], [4, 5]], [0, 0, 1, 1, 2, 2]
    assert mercer.SVC(kernel="linear", break_ties=break_ties).fit(X, y).predict([[1, 0]]) == [expected]


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "laplacian", "cosine"])
@pytest.mark.parametrize("alpha", [0.3, [0.1, 2.0]])
def test_ridge(kernel, alpha, X, y, queries, rng):
    data = X, np.column_stack([y, y**2]), rng.uniform(0.5, 2, len(X))
    ours, expected = both(kernel_ridge.KernelRidge, data, kernel=kernel, alpha=alpha)
    assert_allclose(ours.dual_coef_, expected.dual_coef_, atol=1e-7)
    assert_allclose(ours.predict(queries), expected.predict(queries), atol=1e-7)


@pytest.mark.parametrize("kernel", ["rbf", "poly", lambda x, z: np.exp(-abs(x - z).sum())])
def test_pca(kernel, X, queries):
    ours, expected = both(decomposition.KernelPCA, (X[:50],), n_components=5, kernel=kernel, fit_inverse_transform=True)
    assert_allclose(ours.eigenvalues_, expected.eigenvalues_)
    assert_allclose(ours.eigenvectors_, expected.eigenvectors_, atol=1e-8)
    scores = expected.transform(queries)
    assert_allclose(ours.transform(queries), scores, atol=1e-8)
    assert_allclose(ours.inverse_transform(scores), expected.inverse_transform(scores), atol=1e-6)


@pytest.mark.parametrize(
    ("theirs", "parameters"),
    [
        (MAPS[0], {}),
        (MAPS[0], {"kernel": "poly", "kernel_params": {"degree": 2}, "n_components": 10}),
        (MAPS[0], {"kernel": "sigmoid", "n_components": 10}),
        (MAPS[1], {"gamma": "scale"}),
        (MAPS[2], {}),
        (MAPS[2], {"coef0": 2, "degree": 3, "gamma": 0.4}),
    ],
)
def test_a_seed_gives_the_same_features(theirs, parameters, X, queries):
    ours, expected = both(theirs, (X,), random_state=3, **parameters)
    assert_allclose(ours.transform(queries), expected.transform(queries), atol=1e-8)


@pytest.mark.parametrize("metric", pairwise.kernel_metrics())
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_pairwise_kernels(metric, dtype, X, queries):
    X, queries = abs(X).astype(dtype), abs(queries).astype(dtype)
    for others in (None, queries):
        ours = mercer.pairwise_kernels(X, others, metric)
        assert ours.dtype == dtype
        assert_allclose(ours, pairwise.pairwise_kernels(X, others, metric), rtol=500 * np.finfo(dtype).eps, atol=1e-12)


def test_a_negative_constant(X):
    ours = mercer.pairwise_kernels(X, metric="sigmoid", coef0=-1, gamma=1e-5)
    assert_allclose(ours, pairwise.sigmoid_kernel(X, coef0=-1, gamma=1e-5))


def test_pairwise_kernels_refuses_a_parameter_that_it_would_not_use(X):
    with pytest.raises(TypeError, match="degree"):
        mercer.pairwise_kernels(X, metric="rbf", degree=2)
    filtered = mercer.pairwise_kernels(X, metric="rbf()", degree=2, gamma=2, filter_params=True)
    assert_allclose(filtered, pairwise.rbf_kernel(X, gamma=2))
