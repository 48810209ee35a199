"""A pytest plugin that runs scikit-learn's installed tests on Mercer's classes, and records the outcomes."""

import functools
import importlib
import json
import os
import re
from pathlib import Path

import mercer
import pytest

SWAPS = {
    "sklearn.svm": ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"],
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
    "pass gamma, coef0": "do not apply to a callable or precomputed kernel",
}

current = {}
outcomes = {}


def noting_fit(fit):
    @functools.wraps(fit)
    def noted(*arguments, **keywords):
        current["reached"] = True
        return fit(*arguments, **keywords)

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
            ours.fit = noting_fit(ours.fit)
            setattr(importlib.import_module(module), name, ours)
    pytest.raises, pytest.warns = rewording(pytest.raises), rewording(pytest.warns)


def pytest_collection_modifyitems(items):
    # These test only classes that Mercer does not replace, and take much of the time.
    items[:] = [item for item in items if not re.search("linear_?sv|liblinear|chi2_sampler", item.originalname)]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if call.when == "call" and current.get("reached") and not report.skipped:
        error = call.excinfo.exconly()[:400] if call.excinfo else None
        outcomes[f"{item.path.name}::{item.name}"] = {"error": error, "reworded": "reworded" in current}
    if call.when == "teardown":
        current.clear()
    return report


def pytest_sessionfinish():
    Path(os.environ["MERCER_OUTCOMES"]).write_text(json.dumps(outcomes))
