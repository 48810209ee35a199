"""Runs a Python library on one job, in a process of its own: a peer, or Mercer's own package."""

import importlib
import multiprocessing
import tempfile
import warnings
from functools import partial
from itertools import product
from multiprocessing.connection import Connection
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from datasets import Data
from job import Job
from joblib import parallel_config
from joblib.externals.loky import get_reusable_executor
from sklearn.datasets import load_svmlight_file
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils import all_estimators
from timing import Outcome

SCIKIT_LEARN = SimpleNamespace(**dict(all_estimators()), KernelSearchCV=partial(GridSearchCV, n_jobs=-1))
MODULES = {"oneDAL": "sklearnex.svm", "mercer": "mercer"}


def estimators_of(library: str) -> Any:
    return importlib.import_module(MODULES[library]) if library in MODULES else SCIKIT_LEARN


def single(rows: Any) -> Any:
    return rows.astype(np.float32)


def fit_and_predict(job: Job, rows: Data, precision: str, library: str, outcome: Outcome, report: Connection) -> None:
    build = partial(job.builder(library), estimators_of(library), job.gamma)
    model = outcome.time("fit", lambda: build().fit(rows.x, rows.y))
    report.send(outcome)
    predict = model.predict if hasattr(model, "predict") else model.transform
    if job.kind == "row":
        outcome.time("row", lambda: [predict(rows.xt[row : row + 1]) for row in range(500)])
        outcome.seconds["row"] /= 500
    outcome.arrays["predicted"] = outcome.time(f"predict {precision}", lambda: predict(rows.xt))
    if library == "mercer":
        narrow = single(rows.xt)
        outcome.time("predict f32", lambda: predict(narrow))
    last = model[-1] if isinstance(model, Pipeline) else model
    variances = getattr(last, "explained_variance_", np.zeros(0))
    outcome.arrays["eigenvalues"] = getattr(last, "eigenvalues_", variances * (len(rows.y) - 1))
    outcome.arrays["likelihood"] = np.array([getattr(last, "log_marginal_likelihood_value_", 0)])


def fit(job: Job, data: Data, library: str, outcome: Outcome, report: Connection) -> None:
    # A peer may fit in whichever precision is faster. Only oneDAL computes in both.
    if library == "oneDAL":
        fit_and_predict(job, data.mapped(single), "f32", library, outcome, report)
        report.send(outcome)
    fit_and_predict(job, data, "f64", library, outcome, report)
    outcome.seconds.setdefault("predict f32", outcome.seconds["predict f64"])


def gram(job: Job, data: Data, library: str, outcome: Outcome, _: Connection) -> None:
    function, narrow = job.builder(library)(estimators_of(library), job.gamma), single(data.x)
    outcome.arrays["predicted"] = outcome.time("f64", lambda: function(data.x))[1].copy()
    outcome.time("f32", lambda: function(narrow))


def searched(grid: Any, data: Data, outcome: Outcome) -> Any:
    """Times a search, and returns its results."""
    with parallel_config(max_nbytes=None):
        results = outcome.time("search", lambda: grid.fit(data.x, data.y)).cv_results_
    get_reusable_executor().shutdown(kill_workers=True)
    return results


def search(job: Job, data: Data, library: str, outcome: Outcome, _: Connection) -> None:
    estimators = estimators_of(library)
    grid = estimators.KernelSearchCV(job.builder(library)(estimators, job.gamma), job.grid, cv=job.splits)
    results = searched(grid, data, outcome)
    scores = np.column_stack([results[f"split{fold}_test_score"] for fold in range(5)])
    settings = [dict(zip(job.grid, values, strict=True)) for values in product(*job.grid.values())]
    outcome.arrays["predicted"] = scores[[results["params"].index(setting) for setting in settings]]


def tune(_job: Job, data: Data, _library: str, outcome: Outcome, _: Connection) -> None:
    """The search that `mercer tune` makes by default on standardised, unbalanced classes."""
    gammas = [float(f"{4.0**power / data.x.shape[1]:.1e}") for power in range(-2, 3)]
    grid = {"svc__gamma": gammas, "svc__class_weight": [None, "balanced"], "svc__C": [0.1, 1, 10, 100]}
    pipeline = make_pipeline(SCIKIT_LEARN.StandardScaler(), SCIKIT_LEARN.SVC(cache_size=4000))
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    outcome.arrays["predicted"] = searched(
        GridSearchCV(pipeline, grid, scoring="balanced_accuracy", cv=folds, n_jobs=-1), data, outcome
    )["mean_test_score"]


def test(job: Job, data: Data, library: str, outcome: Outcome, _: Connection) -> None:
    statistic = job.builder(library)(estimators_of(library), job.gamma)
    outcome.arrays["predicted"] = np.array([outcome.time("test", lambda: statistic(data))])


def read(job: Job, _data: Data, _library: str, outcome: Outcome, _: Connection) -> None:
    with tempfile.TemporaryDirectory() as folder:
        job.write_file(path := Path(folder, "file"))
        if job.kind == "csv":
            outcome.arrays["predicted"] = outcome.time("read", lambda: pd.read_csv(path)).to_numpy()[-1, :-1]
        else:
            outcome.arrays["predicted"] = outcome.time("read", lambda: load_svmlight_file(path))[0][-1].data


STEPS = {
    "fit": fit,
    "row": fit,
    "gram": gram,
    "search": search,
    "tune": tune,
    "mmd": test,
    "hsic": test,
    "csv": read,
    "libsvm": read,
}


def work(job: Job, library: str, report: Connection) -> None:
    warnings.simplefilter("ignore")
    outcome = Outcome(repeat_for=job.repeat_for)
    STEPS[job.kind](job, job.data, library, outcome, report)
    report.send(outcome)


def run_python(job: Job, library: str, patience: float) -> Outcome:
    """The library's outcome; only its time so far if it outlasts the patience."""
    estimators_of(library)  # Imported once, here, and not again in every child.
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=work, args=(job, library, sender))
    process.start()
    sender.close()
    outcome = Outcome({"fit": patience}, note="stopped")
    try:
        while receiver.poll(patience + 2.5):
            outcome = receiver.recv()
    except EOFError:
        process.join()
        if process.exitcode:
            outcome = Outcome(note="failed")
    process.kill()
    return outcome
