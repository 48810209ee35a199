"""What earlier releases pickled still opens, and answers the same. `golden/make.py` wrote the files."""

import pickle
from pathlib import Path

import mercer
import numpy as np
import pytest
from golden.make import X, Y, answers, labels, y
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, clone

GOLDEN = Path(__file__).parent / "golden"

#: Attributes that an earlier release gave wrongly.
WITHDRAWN = {"0.1.0/logistic-linear": {"support_", "dual_coef_"}}


def load(name):
    return pickle.loads((GOLDEN / f"{name}.pickle").read_bytes())


@pytest.mark.filterwarnings("ignore:.*missing cells")
@pytest.mark.parametrize("name", sorted(f"{path.parent.name}/{path.stem}" for path in GOLDEN.glob("*/*.pickle")))
def test_it_answers_the_same(name):
    stored, rows, expected = load(name)
    for own in (stored, pickle.loads(pickle.dumps(stored))):
        found = answers(own, rows)
        assert set(expected) - set(found) == WITHDRAWN.get(name, set())
        for key in set(expected) & set(found):
            if np.asarray(expected[key]).dtype.kind == "f":
                assert_allclose(found[key], expected[key], rtol=1e-9, atol=1e-10, err_msg=key)
            else:
                assert_array_equal(found[key], expected[key], err_msg=key)
    if isinstance(stored, BaseEstimator):
        assert repr(clone(stored)) == repr(stored)


@pytest.mark.parametrize("name", ["svc-unfitted", "svc-expression"])
def test_a_default_stays_a_default(name):
    assert load(f"0.1.0/{name}")[0].fit(X, labels).kernel_.parameters["polynomial.degree"] == 2


@pytest.mark.parametrize(("name", "target"), [("nystroem-ridge", y), ("nystroem-ridge-dask", Y)])
def test_sums_go_on(name, target):
    # The same rows again are the same as half of the penalty.
    model = load(f"0.1.0/{name}")[0]
    features = mercer.pairwise_kernels(X, model.components_, model.kernel_)
    centered, penalty = features - features.mean(axis=0), 0.5 * model.kernel_(model.components_)
    expected = centered @ np.linalg.solve(centered.T @ centered + penalty, centered.T @ target) + target.mean(axis=0)
    assert_allclose(model.partial_fit(X, target).predict(X), expected, atol=1e-8)


@pytest.mark.parametrize("name", ["nystroem", "nystroem-ridge"])
def test_a_kernel_that_is_not_linked_in_is_named_plainly(name):
    stored = load(f"0.1.0/{name}")[0]
    native = stored._map if name == "nystroem" else stored._sums
    with pytest.raises(ValueError, match="^cannot unpickle: unknown kernel `fbr`"):
        pickle.loads(pickle.dumps(native).replace(b"rbf", b"fbr"))


def test_a_perceptron_goes_on():
    model = load("0.1.0/perceptron")[0]
    before = model.score(X, labels[::-1])
    for _ in range(50):
        model.partial_fit(X, labels[::-1])
    assert model.score(X, labels[::-1]) > before
