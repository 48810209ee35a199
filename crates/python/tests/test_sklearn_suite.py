"""scikit-learn's own installed tests, with Mercer's classes swapped in by `sklearn_swap`.

A test counts if it makes one of Mercer's classes, or fails for any reason. `pytest -s` prints the counts.
"""

import json
import os
import subprocess
import sys
from fnmatch import fnmatchcase
from pathlib import Path

MODULES = [
    "sklearn.svm.tests.test_svm",
    "sklearn.svm.tests.test_sparse",
    "sklearn.tests.test_kernel_ridge",
    "sklearn.decomposition.tests.test_kernel_pca",
    "sklearn.tests.test_kernel_approximation",
    "sklearn.gaussian_process.tests.test_gpr",
    "sklearn.gaussian_process.tests.test_gpc",
]

#: For each pattern of names: a phrase of the one error that is excused, and the reason.
PRIVATE = {
    "test_tweak_params": ("Arrays are not equal", "it sets `_dual_coef_`"),
    "test_gamma_scale": ("no attribute '_gamma'", "it reads `_gamma`"),
    "test_rbf_sampler_gamma_scale": ("no attribute '_gamma'", "it reads `_gamma`"),
    "test_svc_raises_error_internal_representation": ("no attribute '_n_support'", "it sets `_n_support`"),
}

DEPRECATIONS = {
    "test_probability_raises_futurewarning*": ("DID NOT WARN", "`probability` is not deprecated here"),
    "test_svc_nusvc_probA_probB_deprecated*": ("DID NOT WARN", "there is no `probA_` or `probB_`"),
}

TWO_ROUTES = ("not almost equal to 6 decimals", "it wants two routes to agree to 1e-6 at a tolerance of 1e-3")

DIFFERENCES = {
    "test_precomputed": TWO_ROUTES,
    "test_svc_clone_with_callable_kernel": TWO_ROUTES,
    "test_custom_kernel_not_array_input?SVR?": ("assert 0.72916666666", "it wants two routes to agree in the last bit"),
    "test_svr_errors": ("the kernel gave the shape", "`fit` refuses that, and not first `predict`"),
    "test_bad_input*": ("DID NOT RAISE", "a model of dense rows takes sparse ones"),
    "test_svc_ovr_tie_breaking*": (
        "assert not np.True_",
        "it needs `predict` and `decision_function` to read a score of exactly 0 differently",
    ),
    "test_predict_consistent_structured": ("Arrays are not equal", "it needs an exact tie to fall just short of 0.5"),
    "test_n_iter_libsvm*-4-NuSVC-*": ("no margin is left", "a nu that leaves no margin is refused"),
    "test_kernel_pca_precomputed_non_symmetric*": ("not symmetric", "such a matrix is refused"),
    "test_precomputed_kernel_not_psd*": ("DID NOT RAISE", "negative eigenvalues are dropped with a warning"),
}


def matching(names, patterns):
    return {name for name in names for pattern in patterns if fnmatchcase(name.partition("::")[2], pattern)}


def is_excused(name, error, expected):
    return any(matching([name], [pattern]) and phrase in error for pattern, (phrase, _) in expected.items())


def test_all_pass_but_the_listed_ones(tmp_path):
    settings = {"MERCER_OUTCOMES": str(tmp_path / "outcomes"), "SCIPY_ARRAY_API": "1", "SKLEARN_RUN_FLOAT32_TESTS": "1"}
    paths = os.pathsep.join(filter(None, [str(Path(__file__).parent), os.environ.get("PYTHONPATH")]))
    command = [sys.executable, "-m", "pytest", "-q", "--tb=no", "-p", "sklearn_swap", "-p", "no:cacheprovider"]
    run = subprocess.run(
        [*command, "--pyargs", *MODULES],
        cwd=tmp_path,
        env={**os.environ, **settings, "PYTHONPATH": paths},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 1, run.stdout + run.stderr
    outcomes = json.loads((tmp_path / "outcomes").read_text())
    expected = PRIVATE | DEPRECATIONS | DIFFERENCES
    failed = {name for name, outcome in outcomes.items() if outcome["error"]}
    assert f"\n{len(failed)} failed, " in run.stdout, "the count misses a failure"
    errors = {name: outcomes[name]["error"] for name in failed}
    assert {name: error for name, error in errors.items() if not is_excused(name, error, expected)} == {}
    assert matching(outcomes, expected) <= failed, "a listed test passes; take it off the list"
    assert all(matching(outcomes, [pattern]) for pattern in expected), "a listed test is gone"

    passed, public = len(outcomes) - len(failed), len(outcomes) - len(matching(outcomes, PRIVATE))
    notices = len(matching(outcomes, DEPRECATIONS))
    reworded = sum(outcome["reworded"] and not outcome["error"] for outcome in outcomes.values())
    print(f"{passed} of {len(outcomes)} tests pass, {reworded} with Mercer's wording")
    print(f"of the rest, {len(outcomes) - public} reach for private attributes and {notices} want a deprecation")
    assert passed >= 350 and passed >= 0.95 * (public - notices)
