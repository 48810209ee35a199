"""The latest result of each step, kept under `target/` for `publish.py`."""

import json
from typing import Any

from datasets import ROOT
from job import Job

FILE = ROOT / "target" / "bench-results.json"


def load() -> dict[str, dict[str, Any]]:
    """Results by "row|interface|step"."""
    return json.loads(FILE.read_text()) if FILE.exists() else {}


def record(job: Job, interface: str, step: str, result: dict[str, Any]) -> None:
    FILE.write_text(json.dumps(load() | {f"{job.name}|{interface}|{step}": result}))
