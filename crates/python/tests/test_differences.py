"""Inputs on which Mercer differs from scikit-learn on purpose, against values worked out by hand."""

import mercer
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning, PositiveSpectrumWarning
from sklearn.metrics.pairwise import rbf_kernel


def column(*values):
    return np.array(values, dtype=float)[:, None]


def test_a_row_without_weight_keeps_the_numbers_of_the_others():
    X = column(9, 0, 1, 3, 4)
    for kernel, rows in [("linear", X), ("precomputed", X @ X.T)]:
        model = mercer.SVC(kernel=kernel, C=10).fit(rows, [1, 0, 0, 1, 1], sample_weight=[0, 1, 1, 1, 1])
        assert_array_equal(model.support_, [2, 3])
        assert_allclose(model.decision_function(rows), [7, -2, -1, 1, 2], atol=1e-3)


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_weights_reach_gamma_and_the_balance_of_classes(class_weight):
    model = mercer.SVC(class_weight=class_weight, tol=1e-8).fit(column(0, 1, 2, 6), [0, 0, 1, 1], [1, 1, 1, 5])
    assert model.kernel_.parameters["rbf.gamma"] == pytest.approx(64 / 391)
    assert model.decision_function([[1.5]]) == pytest.approx(-0.838312 if class_weight else -0.394012, abs=1e-6)
    assert_allclose(model.class_weight_, [2, 2 / 3] if class_weight else [1, 1])


def test_a_class_without_weight_is_dropped(X, labels):
    model = mercer.SVC(class_weight="balanced").fit(X, labels, sample_weight=labels != "low")
    without = mercer.SVC().set_params(class_weight="balanced").fit(X[labels != "low"], labels[labels != "low"])
    assert_array_equal(model.classes_, ["mid", "top"])
    assert_allclose(model.class_weight_, without.class_weight_)
    assert_allclose(model.decision_function(X), without.decision_function(X), atol=1e-2)


def test_a_negative_weight_does_not_pass_unnoticed(X, y):
    weights = np.r_[-1, np.ones(len(X) - 1)]
    with pytest.warns(UserWarning, match="negative weight"):
        assert 0 not in mercer.SVR().fit(X, y, weights).support_
    with pytest.raises(ValueError, match="weight of row 0 is -1"):
        mercer.KernelRidge().fit(X, y, weights)


def test_shifted_rows():
    X = column(1, 2, 3, 4) + 1e5
    model = mercer.SVC(kernel="linear", C=10).fit(X, [0, 0, 1, 1])
    assert_allclose(model.decision_function(X), [-3, -1, 1, 3], atol=1e-3)
    assert mercer.pairwise_kernels(column(1.7e9, 1.7e9 + 1), metric="rbf")[0, 1] == pytest.approx(np.exp(-1))


def test_a_row_on_the_boundary_is_normal():
    X = column(0, 1, 2, 3, 4)
    model = mercer.OneClassSVM(gamma=0.1, nu=0.1).fit(X)
    assert_array_equal(model.predict(X), 1)
    assert model.decision_function(X).min() >= 0


def test_an_intercept_is_not_penalised():
    model = mercer.KernelRidge(fit_intercept=True).fit(column(0, 1, 2), [99, 100, 101])
    assert_allclose(model.predict(column(0, 1, 2)), [99 + 1 / 3, 100, 100 + 2 / 3])
    assert model.intercept_ == pytest.approx(99 + 1 / 3)


def test_negative_eigenvalues_are_reported_and_dropped():
    with pytest.warns(PositiveSpectrumWarning, match="-0.47134"):
        model = mercer.KernelPCA(kernel="sigmoid", gamma=1, coef0=0).fit(column(-1, 0.5, 2, 4))
    assert_allclose(model.eigenvalues_, [2.542377, 0.033274], atol=1e-6)


def test_equal_rows_have_components_of_zeros():
    assert mercer.KernelPCA(2).fit_transform(np.ones((3, 4))).tolist() == [[0, 0]] * 3


def test_the_linear_kernel_has_an_exact_inverse():
    X = column(10, 11, 12)
    model = mercer.KernelPCA(1, fit_inverse_transform=True).fit(X)
    assert_allclose(model.inverse_transform(model.transform(X)), X)


def test_nystroem_takes_a_precomputed_matrix_with_fewer_centers_than_rows():
    X = column(0, 1, 2)
    features = mercer.Nystroem("precomputed", n_components=2, random_state=0).fit_transform(rbf_kernel(X))
    assert_allclose(features, mercer.Nystroem(n_components=2, random_state=0).fit_transform(X))


def test_too_little_data_is_not_calibrated():
    with pytest.raises(ValueError, match="cannot calibrate"):
        mercer.SVC(kernel="linear", probability=True).fit(column(0, 5, 10), [0, 1, 2])


@pytest.mark.parametrize("estimator", [mercer.SVC, mercer.SVR])
def test_an_infinite_price_that_cannot_be_avoided(estimator):
    with pytest.raises(ValueError, match="a finite value"):
        estimator(kernel="linear", C=np.inf).fit(column(0, 1, 2, 3), [0, 1, 0, 1])


def test_a_fit_that_stops_short_says_so(X, labels):
    with pytest.warns(ConvergenceWarning, match="iteration limit"):
        model = mercer.SVC(max_iter=3).fit(X, labels)
    assert model.fit_status_ == 1
