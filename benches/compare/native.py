"""Runs Mercer on one job: through the Rust API, or through the program."""

import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
import sklearn.svm
from datasets import ROOT
from job import Job
from sklearn.datasets import dump_svmlight_file
from timing import Outcome

BUILD = ROOT / "target" / os.environ.get("MERCER_BENCH_PROFILE", "release")


def write_rows(path: Path, rows: Any) -> None:
    if isinstance(rows, list):
        path.write_text(json.dumps(rows))
        shape = ["text", len(rows), 0]
    elif isinstance(rows, sp.csr_matrix):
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
    head = [
        "svm_type c_svc",
        "kernel_type rbf",
        f"gamma {model.gamma}",
        "nr_class 2",
        f"total_sv {len(model.support_)}",
    ]
    head += [f"rho {model.intercept_[0]}", "label 0 1", "nr_sv {} {}".format(*model.n_support_), "SV"]
    vectors = zip(model.dual_coef_[0], model.support_vectors_, strict=True)
    lines = [f"{-weight} " + "".join(f"{k}:{value} " for k, value in enumerate(row)) for weight, row in vectors]
    path.write_text("\n".join(head + lines) + "\n")


def run_rust(job: Job, instructions: str = "best") -> Outcome:
    data = job.data
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        settings = [("kernel", job.kernel.format(gamma=job.gamma)), *((k, str(v)) for k, v in job.settings.items())]
        (folder / "job").write_text(
            json.dumps(
                {
                    "kind": job.kind,
                    "repeat_for": job.repeat_for,
                    "model": job.model,
                    "settings": settings,
                    "grid": [*job.grid.items()],
                }
            )
        )
        (folder / "splits").write_text(
            json.dumps([[side.tolist() for side in split] for split in job.splits] if job.grid else [])
        )
        write_rows(folder / "x", data.x)
        write_rows(folder / "xt", data.xt)
        data.y.astype(float).tofile(folder / "y")
        job.write_file(folder / "file")
        if job.kind == "row" and job.peer:
            write_libsvm_model(folder / "libsvm.model", job.peer(sklearn.svm, job.gamma).fit(data.x, data.y))
        printed = subprocess.run(
            [BUILD / "examples/mercer-bench", folder],
            check=True,
            stdout=subprocess.PIPE,
            env=os.environ | {"MERCER_SIMD": instructions},
        ).stdout
        results = [folder / name for name in ("predicted", "support", "coefficients", "eigenvalues", "likelihood")]
        return Outcome(
            **json.loads(printed), arrays={path.name: np.fromfile(path) for path in results if path.exists()}
        )


def run_program(job: Job) -> Outcome:
    """Times whole runs of `mercer`, with their reading and writing, on `.npy` or LIBSVM files."""
    data, outcome = job.data, Outcome(repeat_for=job.repeat_for)
    with tempfile.TemporaryDirectory() as folder:

        def mercer(*arguments: str) -> None:
            subprocess.run([BUILD / "mercer", *arguments], cwd=folder, check=True, capture_output=True)

        if sp.issparse(data.x):
            dump_svmlight_file(data.x, data.y, f"{folder}/x")
            dump_svmlight_file(data.xt, data.yt, f"{folder}/xt")
            training, test = ["x"], "xt"
        else:
            for name in ("x", "y", "xt"):
                np.save(f"{folder}/{name}", getattr(data, name).astype(float))
            training, test = ["x.npy", *(["--labels", "y.npy"] if job.is_supervised else [])], "xt.npy"
        settings = [f"--set={name}={value}" for name, value in job.settings.items()]
        model = ["--model", job.model, "--kernel", job.kernel.format(gamma=job.gamma), "--no-scale", *settings]
        outcome.time("fit", lambda: mercer("train", *training, *model, "-o", "model"))
        outcome.time(
            "predict f64", lambda: mercer("transform" if job.model == "pca" else "predict", "model", test, "-o", "out")
        )
        cells = [line.split(",")[0] for line in Path(folder, "out").read_text().splitlines()[1:]]
        outcome.arrays["predicted"] = np.array(
            [{"normal": 1, "outlier": -1}.get(cell) or float(cell) for cell in cells]
        )
    return outcome


def run_tune(job: Job) -> Outcome:
    """Times `mercer tune` with no options, on a CSV file."""
    outcome = Outcome(repeat_for=job.repeat_for)
    with tempfile.TemporaryDirectory() as folder:
        job.write_file(Path(folder, "data.csv"))
        command = [str(BUILD / "mercer"), "tune", "data.csv", "--target", "y", "--json", "-o", "model"]
        printed = outcome.time("search", lambda: subprocess.run(command, cwd=folder, check=True, capture_output=True))
    outcome.arrays["predicted"] = np.array([one["score"] for one in json.loads(printed.stdout)["candidates"]])
    return outcome
