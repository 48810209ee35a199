"""Runs one contender on one job, in a process of its own."""

import json
import multiprocessing
import subprocess
import tempfile
import warnings
from itertools import product
from multiprocessing.connection import Connection
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import scipy.sparse as sp
import sklearn.svm
import sklearnex.svm
from datasets import ROOT, Data
from job import Job
from joblib import parallel_config
from joblib.externals.loky import get_reusable_executor
from sklearn.model_selection import GridSearchCV, check_cv
from sklearn.utils import all_estimators
from timing import Outcome

LIBRARIES: dict[str, Any] = {
    "scikit-learn": SimpleNamespace(**dict(all_estimators())),
    "NumPy": None,
    "oneDAL": sklearnex.svm,
}


def write_rows(path: Path, rows: Any) -> None:
    if isinstance(rows, list):
        path.write_text(json.dumps(rows))
        shape = ["text", len(rows), 0]
    elif sp.issparse(rows):
        rows.data.tofile(path)
        rows.indptr.astype(np.uint64).tofile(f"{path}.starts")
        rows.indices.astype(np.uint32).tofile(f"{path}.indices")
        shape = ["sparse", *rows.shape]
    else:
        rows.tofile(path)
        shape = ["dense", *rows.shape]
    Path(f"{path}.shape").write_text(json.dumps(shape))


def write_libsvm_model(path: Path, model: Any) -> None:
    """A two-class RBF model of scikit-learn's, for the ffsvm crate."""
    head = ["svm_type c_svc", "kernel_type rbf", f"gamma {model.gamma}", "nr_class 2", f"total_sv {len(model.support_)}"]
    head += [f"rho {model.intercept_[0]}", "label 0 1", "nr_sv {} {}".format(*model.n_support_), "SV"]
    vectors = zip(model.dual_coef_[0], model.support_vectors_, strict=True)
    lines = [f"{-weight} " + "".join(f"{k}:{value} " for k, value in enumerate(row)) for weight, row in vectors]
    path.write_text("\n".join(head + lines) + "\n")


def splits(job: Job) -> list[tuple[np.ndarray, np.ndarray]]:
    return list(check_cv(5, job.data.y, classifier=job.model == "svc").split(job.data.x, job.data.y))


def run_rust(job: Job) -> Outcome:
    data = job.data
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        settings = [("kernel", job.kernel.format(gamma=job.gamma)), *((k, str(v)) for k, v in job.settings.items())]
        (folder / "job").write_text(json.dumps({"kind": job.kind, "model": job.model, "settings": settings, "grid": [*job.grid.items()]}))
        (folder / "splits").write_text(json.dumps([[side.tolist() for side in split] for split in splits(job)] if job.grid else []))
        write_rows(folder / "x", data.x)
        write_rows(folder / "xt", data.xt)
        data.y.astype(float).tofile(folder / "y")
        if job.kind == "row" and job.peer:
            write_libsvm_model(folder / "libsvm.model", job.peer(sklearn.svm, job.gamma).fit(data.x, data.y))
        printed = subprocess.run([ROOT / "target/release/mercer-bench", folder], check=True, stdout=subprocess.PIPE).stdout
        results = [folder / name for name in ("predicted", "support", "coefficients", "eigenvalues", "likelihood")]
        return Outcome(**json.loads(printed), arrays={path.name: np.fromfile(path) for path in results if path.exists()})


def single(rows: Any) -> Any:
    return rows.astype(np.float32)


def fit(job: Job, data: Data, library: str, outcome: Outcome, report: Connection) -> None:
    assert job.peer
    gamma, build = job.gamma, job.peer
    # A peer may fit in whichever precision is faster. Only oneDAL computes in both.
    precisions = {"f64": data, "f32": data.mapped(single)} if library == "oneDAL" else {"f64": data}
    for precision, rows in reversed(precisions.items()):
        model = outcome.time("fit", lambda rows=rows: build(LIBRARIES[library], gamma).fit(rows.x, rows.y))  # type: ignore[misc]
        report.send(outcome)
        predict = model.predict if hasattr(model, "predict") else model.transform
        if job.kind == "row":
            outcome.time("row", lambda predict=predict: [predict(row[None]) for row in data.xt[:500]])  # type: ignore[misc]
            outcome.seconds["row"] /= 500
        outcome.arrays["predicted"] = outcome.time(f"predict {precision}", lambda predict=predict, rows=rows: predict(rows.xt))  # type: ignore[misc]
    outcome.arrays["eigenvalues"] = getattr(model, "eigenvalues_", np.zeros(0))
    outcome.arrays["likelihood"] = np.array([getattr(model, "log_marginal_likelihood_value_", 0)])
    outcome.seconds.setdefault("predict f32", outcome.seconds["predict f64"])


def gram(job: Job, data: Data, library: str, outcome: Outcome, _: Connection) -> None:
    assert job.peer
    function, narrow = job.peer(LIBRARIES[library], job.gamma), single(data.x)
    outcome.arrays["predicted"] = outcome.time("f64", lambda: function(data.x))[1].copy()
    outcome.time("f32", lambda: function(narrow))


def search(job: Job, data: Data, library: str, outcome: Outcome, _: Connection) -> None:
    assert job.peer
    grid = GridSearchCV(job.peer(LIBRARIES[library], job.gamma), job.grid, cv=splits(job), n_jobs=-1)
    with parallel_config(max_nbytes=None):
        results = outcome.time("search", lambda: grid.fit(data.x, data.y)).cv_results_
    scores = np.column_stack([results[f"split{fold}_test_score"] for fold in range(5)])
    order = [results["params"].index(dict(zip(job.grid, values, strict=True))) for values in product(*job.grid.values())]
    outcome.arrays["predicted"] = scores[order]


def test(job: Job, data: Data, _library: str, outcome: Outcome, _: Connection) -> None:
    assert job.peer
    baseline = job.peer(None, job.gamma)
    outcome.arrays["predicted"] = np.array([outcome.time("test", lambda: baseline(data))])


def work(job: Job, library: str, report: Connection) -> None:
    warnings.simplefilter("ignore")
    outcome = Outcome()
    {"fit": fit, "row": fit, "gram": gram, "search": search, "mmd": test, "hsic": test}[job.kind](job, job.data, library, outcome, report)
    report.send(outcome)
    if job.grid:
        get_reusable_executor().shutdown(kill_workers=True)


def run_python(job: Job, library: str) -> Outcome:
    """The library's outcome; only its time so far if it outlasts the job's patience."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=work, args=(job, library, sender))
    process.start()
    sender.close()
    outcome = Outcome({"fit": job.patience}, note="stopped")
    try:
        while receiver.poll(job.patience):
            outcome = receiver.recv()
    except EOFError:
        process.join()
        if process.exitcode:
            outcome = Outcome(note="failed")
    process.kill()
    return outcome
