"""The latest result of each step, kept under `target/` for `publish.py`."""

import json
import subprocess
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from datasets import ROOT
from job import Job
from timing import Outcome

FILE = ROOT / "target" / "bench-results.json"


def load() -> dict[str, dict[str, Any]]:
    """Results by "row|interface|step"."""
    return json.loads(FILE.read_text()) if FILE.exists() else {}


@cache
def stamp() -> dict[str, str]:
    """What was measured, and on what."""
    commit = subprocess.run(["git", "describe", "--always", "--dirty"], cwd=ROOT, capture_output=True, text=True)
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    cpu = {key.strip(): value.strip() for key, _, value in lines}
    widest = [flag for flag in ("avx512f", "avx2") if flag in cpu.get("flags", "").split()][:1]
    name = [cpu.get("model name", "unknown"), f"family {cpu.get('cpu family', '?')}", *widest]
    return {"commit": commit.stdout.strip(), "cpu": ", ".join(name)}


@cache
def gemm_rate() -> float:
    """The operations a second of NumPy's `f32` matrix product."""
    matrix, outcome = np.ones((2048, 2048), np.float32), Outcome(repeat_for=0.5)
    outcome.time("gemm", lambda: matrix @ matrix)
    return 2 * 2048**3 / outcome.seconds["gemm"]


def passes(job: Job, ours: Outcome) -> dict[str, float]:
    """An SVM's fit in passes, and the share of the GEMM rate at which a pass runs.

    A pass is a product of the training rows with the support vectors, at the speed of batch prediction.
    """
    if job.check != "svm" or "support" not in ours.arrays or not isinstance(job.data.x, np.ndarray):
        return {}
    row = min(ours.seconds["predict f32"], ours.seconds["predict f64"]) / len(job.data.yt)
    operations = 2 * len(ours.arrays["support"]) * job.data.x.shape[1]
    return {"passes": ours.seconds["fit"] / (row * len(job.data.y)), "share": operations / row / gemm_rate()}


def counts(job: Job, result: dict[str, Any]) -> bool:
    """Whether a result belongs in a mean: the same job, finished on both sides, at equal quality."""
    return job.is_alike and result["equal"] and not result["stopped"]


def record(job: Job, interface: str, step: str, result: dict[str, Any]) -> None:
    FILE.write_text(json.dumps(load() | {f"{job.name}|{interface}|{step}": result | stamp()}))
