"""A pytest plugin that runs scikit-learn's installed tests on Mercer's classes, and records the outcomes."""

import functools
import importlib
import json
import os
from pathlib import Path

import mercer
import pytest

SWAPS = {
    "sklearn.svm": ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"],
    "sklearn.gaussian_process": ["GaussianProcessRegressor", "GaussianProcessClassifier"],
    "sklearn.kernel_ridge": ["KernelRidge"],
    "sklearn.decomposition": ["KernelPCA"],
    "sklearn.kernel_approximation": ["Nystroem", "RBFSampler", "PolynomialCountSketch"],
}

# Where a test expects scikit-learn's own sentence, it must find Mercer's for the same fault. The
# keys are fragments of the patterns in those tests.
WORDINGS = {
    "zero or negative weights": "every weight is zero",
    "belong to the same class": "have only one class",
    "nu is infeasible": "have only one class",
    "are not finite": "variance of the data overflows",
    "Sparse precomputed": "precomputed matrix cannot be sparse",
    "terminated early": "stopped at the iteration limit",
    "fitted with probability=False": "fitted without probabilities",
    "break_ties must": "`break_ties=True` needs",
    "Cannot fit_inverse_transform": "needs the rows themselves",
    r"returning\ a\ positive": "covariance is not positive definite",
    "alpha must be a scalar": "levels for 6 rows",
    "Gradient can only be": "`eval_gradient` needs a `theta`",
    "At most one of return_std": "not both",
    "number of targets seen": "`n_targets` is 1, but `y` has 2",
    "only supported for binary": "are for two classes",
    "pass gamma, coef0": "does not apply to a callable or precomputed kernel",
}

current = {}
outcomes = {}


def noting_use(method):
    @functools.wraps(method)
    def noted(*arguments, **keywords):
        current["reached"] = True
        return method(*arguments, **keywords)

    return noted


def rewording(expect):
    def reworded(*arguments, **keywords):
        for fragment, ours in WORDINGS.items():
            if fragment in (keywords.get("match") or ""):
                current["reworded"] = True
                return expect(*arguments, **{**keywords, "match": ours})
        return expect(*arguments, **keywords)

    return reworded


def pytest_configure(config):
    for module, names in SWAPS.items():
        for name in names:
            ours = getattr(mercer, name)
            ours.__init__, ours.fit = noting_use(ours.__init__), noting_use(ours.fit)
            setattr(importlib.import_module(module), name, ours)
    pytest.raises, pytest.warns = rewording(pytest.raises), rewording(pytest.warns)


def pytest_runtest_logstart():
    current.clear()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """A test counts if it makes or fits one of Mercer's classes, or fails in any phase for any reason."""
    report = yield
    if report.failed or call.when == "call" and current.get("reached") and not report.skipped:
        error = call.excinfo.exconly()[:1000] if call.excinfo else "an unexpected pass" if report.failed else None
        outcomes[f"{item.path.name}::{item.name}"] = {"error": error, "reworded": "reworded" in current}
    return report


def pytest_sessionfinish():
    Path(os.environ["MERCER_OUTCOMES"]).write_text(json.dumps(outcomes))
