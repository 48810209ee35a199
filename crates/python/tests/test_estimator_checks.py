"""scikit-learn's battery of invariants, on every estimator."""

import mercer
import pytest
from sklearn.base import BaseEstimator
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

# The checks compare solutions to seven digits, which the default tolerances do not promise.
TIGHT = {"tol": 1e-10}

ESTIMATORS = [
    mercer.SVC(**TIGHT),
    mercer.NuSVC(nu=0.35, **TIGHT),
    mercer.SVR(**TIGHT),
    mercer.NuSVR(**TIGHT),
    mercer.OneClassSVM(**TIGHT),
    mercer.KernelRidge(),
    mercer.KernelRidgeCV(),
    mercer.NystroemRidge(),
    mercer.KernelPCA(),
    mercer.Nystroem(n_components=5),
    mercer.RBFSampler(),
    mercer.PolynomialCountSketch(),
    mercer.KernelPerceptron(),
    mercer.KernelLogisticRegression(**TIGHT),
    mercer.KernelKMeans(3),
    mercer.GaussianProcessClassifier(),
    mercer.GaussianProcessRegressor(),
    mercer.KernelSearchCV(mercer.SVC(), {"C": [0.5, 2]}, cv=2, error_score="raise"),
    mercer.SVC(kernel="precomputed", **TIGHT),
]


def weights_are_no_copies(reason):
    return {f"check_sample_weight_equivalence_on_{storage}_data": reason for storage in ("dense", "sparse")}


def expected_failures(estimator):
    return {
        mercer.NuSVC: {"check_class_weight_classifiers": "class weights of 1000 and 0.0001 leave no feasible nu"},
        mercer.KernelRidgeCV: weights_are_no_copies("a row is left out whole, while one copy leaves its twins in"),
        mercer.KernelPerceptron: weights_are_no_copies("a weight is a step size, and the order of the rows matters"),
        mercer.KernelSearchCV: {
            "check_classifiers_one_label_sample_weights": "one training fold has no weight at all, and says that"
        },
    }.get(type(estimator), {})


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures, xfail_strict=True)
def test_invariant(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS[:-1], ids=lambda estimator: type(estimator).__name__)
def test_column_names_are_checked(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


def test_every_estimator_is_in_the_battery():
    public = [getattr(mercer, name) for name in mercer.__all__]
    assert {own for own in public if isinstance(own, type) and issubclass(own, BaseEstimator)} == set(
        map(type, ESTIMATORS)
    )
