"""The estimators that scikit-learn lacks, against what it or NumPy can compute."""

import mercer
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import sqrtm
from sklearn.cluster import KMeans
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, Perceptron, Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.pipeline import make_pipeline


@pytest.mark.parametrize("keeps_sums", [True, False])
def test_nystroem_ridge_is_the_pipeline(keeps_sums, X, y, queries, monkeypatch):
    if not keeps_sums:
        monkeypatch.setattr("mercer._nystroem_ridge._CHEAP_SUMS", 0)
    ours = mercer.NystroemRidge(30, alpha=0.1, random_state=5).fit(X, y)
    expected = make_pipeline(Nystroem(n_components=30, random_state=5), Ridge(0.1)).fit(X, y)
    assert_allclose(ours.predict(queries), expected.predict(queries), atol=1e-7)
    if not keeps_sums:
        with pytest.raises(ValueError, match="kept no sums"):
            ours.partial_fit(X, y)


@pytest.mark.parametrize("first", ["fit", "partial_fit"])
def test_chunks_add_up(first, X, y, queries):
    Y, ours = np.column_stack([y, -y]), mercer.NystroemRidge(30, random_state=5)
    getattr(ours, first)(X[:50], Y[:50])
    with pytest.raises(ValueError, match="row 1, column 0 is NaN"):
        ours.partial_fit(np.array([X[0], [np.nan] * 4]), Y[:2])
    ours.partial_fit(X[50:90], Y[50:90]).partial_fit(X[90:], Y[90:])
    features = Nystroem(n_components=30, random_state=5).fit(X[:50]).transform
    assert_allclose(ours.predict(queries), Ridge().fit(features(X), Y).predict(features(queries)), atol=1e-7)


def test_leave_one_out_errors(X, y):
    X, y, alphas = X[:30], y[:30], [0.01, 0.3, 10]
    ours = mercer.KernelRidgeCV(alphas, gamma=0.2, fit_intercept=False).fit(X, y)
    held_out = [cross_val_predict(KernelRidge(a, kernel="rbf", gamma=0.2), X, y, cv=LeaveOneOut()) for a in alphas]
    errors = np.mean((held_out - y) ** 2, axis=1)
    assert_allclose(ours.errors_, errors)
    assert ours.alpha_ == alphas[errors.argmin()]


def test_logistic_regression_on_the_root_of_the_gram_matrix(X, labels):
    ours = mercer.KernelLogisticRegression(C=3, gamma=0.3, tol=1e-8).fit(X, labels)
    root = sqrtm(rbf_kernel(X, gamma=0.3)).real
    expected = LogisticRegression(C=3, tol=1e-10, max_iter=10_000).fit(root, labels)
    assert_allclose(ours.predict_proba(X), expected.predict_proba(root), atol=1e-5)


def test_a_perceptron_on_every_row_as_center_is_the_exact_one(X, labels, queries):
    exact, on_centers = (
        mercer.KernelPerceptron(max_iter=5, n_centers=count).fit(X, labels) for count in (None, len(X))
    )
    assert len(on_centers.support_) == len(X)
    np.testing.assert_allclose(on_centers.decision_function(queries), exact.decision_function(queries), atol=1e-6)
    with pytest.raises(ValueError, match="cannot learn online"):
        on_centers.partial_fit(X, labels)


def test_the_linear_perceptron_online(X, labels, queries):
    ours, expected = mercer.KernelPerceptron(kernel="linear"), Perceptron(shuffle=False)
    for model in (ours, expected):
        for rows in (slice(0, 1), slice(1, 70), slice(70, None)):
            model.partial_fit(X[rows], labels[rows], classes=np.unique(labels))
    assert_allclose(ours.decision_function(queries), expected.decision_function(queries), atol=1e-10)
    with pytest.raises(ValueError, match="unknown class `new`"):
        ours.partial_fit(X[:1], ["new"])


def test_linear_kmeans_is_plain_kmeans(X, queries):
    ours = mercer.KernelKMeans(3, kernel="linear", init=[4, 40, 80]).fit(X)
    expected = KMeans(3, init=X[[4, 40, 80]], tol=0).fit(X)
    assert_array_equal(ours.labels_, expected.labels_)
    assert_array_equal(ours.predict(queries), expected.predict(queries))
    assert ours.inertia_ == pytest.approx(expected.inertia_)


def test_mmd(X, queries):
    within = [rbf_kernel(rows, gamma=0.2) for rows in (X, queries)]
    expected = sum((k.sum() - len(k)) / (len(k) * (len(k) - 1)) for k in within)
    expected -= 2 * rbf_kernel(X, queries, gamma=0.2).mean()
    same = mercer.mmd_test(X, queries, kernel="rbf(gamma=0.2)")
    assert same.statistic == pytest.approx(expected) and same.pvalue > 0.05
    assert mercer.mmd_test(X, queries + 1, n_permutations=199).pvalue == 1 / 200
    for other in (
        mercer.mmd_test(rbf_kernel(np.vstack([X, queries]), gamma=0.2), len(X), kernel="precomputed"),
        mercer.mmd_test(X, queries, kernel=lambda a, b: rbf_kernel(a, b, gamma=0.2)),
    ):
        assert (other.statistic, other.pvalue) == pytest.approx((expected, same.pvalue))


def test_hsic(X):
    centering, square = np.eye(len(X)) - 1 / len(X), X[:, :1] ** 2
    expected = np.trace(rbf_kernel(X[:, :1], gamma=1) @ centering @ square @ square.T @ centering) / len(X) ** 2
    found = mercer.hsic_test(X[:, 0], square, kernel="rbf(gamma=1)", kernel_y="linear", n_permutations=199)
    assert (found.statistic, found.pvalue) == pytest.approx((expected, 1 / 200))
    assert mercer.hsic_test(X[:, 0], X[:, 1]).pvalue > 0.05


def test_pca_on_centers(X):
    def fit(**centers):
        return mercer.KernelPCA(3, kernel="rbf", fit_inverse_transform=True, random_state=0, **centers).fit(X)

    exact, whole, few = fit(), fit(n_centers=len(X)), fit(n_centers=20)
    np.testing.assert_allclose(whole.eigenvalues_, exact.eigenvalues_, rtol=1e-5)
    np.testing.assert_allclose(whole.eigenvectors_, exact.eigenvectors_, atol=1e-4)
    np.testing.assert_allclose(few.eigenvectors_.T @ few.eigenvectors_, np.eye(3), atol=1e-8)
    assert np.all((few.eigenvalues_ < exact.eigenvalues_) & (few.eigenvalues_ > 0.5 * exact.eigenvalues_))
    assert few.inverse_transform(few.transform(X)).shape == X.shape
