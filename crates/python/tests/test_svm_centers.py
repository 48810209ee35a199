"""Support vector machines on centers."""

import pickle

import mercer
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import svm


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@pytest.mark.parametrize("name", ["SVC", "SVR", "OneClassSVM"])
def test_with_every_row_a_center_it_is_scikit_learns_model(name, X, y, labels):
    data = (X, labels if name == "SVC" else y, 1.0 + np.arange(len(X)) % 3)
    ours = getattr(mercer, name)(n_centers=len(X), gamma=0.3, tol=1e-7).fit(*data)
    theirs = getattr(svm, name)(gamma=0.3, tol=1e-8).fit(*data)
    assert_allclose(scores(ours, X + 0.1), scores(theirs, X + 0.1), atol=1e-4)


@pytest.mark.parametrize("name", ["SVC", "SVR", "OneClassSVM"])
def test_the_centers_are_the_support_vectors(name, X, y, labels):
    model = getattr(mercer, name)(n_centers=15, random_state=0).fit(X, labels if name == "SVC" else y)
    assert model.n_support_.sum() == 15
    assert_allclose(model.support_vectors_, X[model.support_])
    assert_allclose(scores(pickle.loads(pickle.dumps(model)), X), scores(model, X), rtol=0)


@pytest.mark.parametrize("estimator", [mercer.SVC, mercer.SVR])
def test_an_infinite_c_is_refused(estimator, X, y):
    with pytest.raises(ValueError, match="finite"):
        estimator(C=np.inf, n_centers=15).fit(X, (y > 0).astype(int))
