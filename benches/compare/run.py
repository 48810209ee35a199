"""Runs Mercer and its peers in turn, and prints time, peak memory, the ratio and the quality."""

import argparse
import fnmatch
import math
import statistics
import sys

from contenders import run_python, run_rust
from job import Job
from jobs import JOBS
from quality import CHECKS
from timing import Outcome


def report(job: Job, ours: Outcome, peers: dict[str, Outcome]) -> tuple[bool, dict[str, float]]:
    """Prints a line for each timed step. Returns whether the quality is equal, and the ratios."""
    if "ffsvm row" in ours.seconds:
        peers = peers | {"ffsvm": Outcome({"row": ours.seconds["ffsvm row"]})}
    reference = next((peer for peer in peers.values() if "predicted" in peer.arrays), None)
    is_equal, words = CHECKS[job.check](job, ours, reference)
    words, ratios = words if is_equal else f"UNEQUAL: {words}", {}
    for step, target in job.targets.items():
        if step not in ours.seconds:
            continue
        name, peer = min(peers.items(), key=lambda entry: entry[1].seconds.get(step, math.inf), default=("", Outcome()))
        line = f"{job.name:<30} {step:<12} {ours.seconds[step]:>9.3g}"
        if step in peer.seconds:
            ratios[step] = peer.seconds[step] / ours.seconds[step]
            bound = ">" if peer.note == "stopped" else ""
            verdict = "" if ratios[step] >= target else "MISSED"
            line += f" {peer.seconds[step]:>9.3g} {name:<12} {bound + format(ratios[step], '.1f'):>7} {target:>6} {verdict:<6}"
        memory = f"{ours.memory:>6.0f} {peer.memory:>8.0f}" if words else ""
        print(f"{line:<97} {memory}  {words}".rstrip(), flush=True)
        words = ""
    return is_equal, ratios


def main() -> int:
    parser = argparse.ArgumentParser(prog="cargo xtask bench", description=__doc__)
    groups = list(dict.fromkeys(job.group for job in JOBS))
    parser.add_argument("rows", nargs="*", default=["svm", "gram"], help=f"names, patterns or groups: {', '.join(groups)}")
    parser.add_argument("--alone", action="store_true", help="leave the peers out")
    arguments = parser.parse_args()
    chosen = [job for job in JOBS if any(row == job.group or fnmatch.fnmatch(job.name, row) for row in arguments.rows)]
    if not chosen:
        parser.error(f"no such row; choose from {', '.join(job.name for job in JOBS)}")
    print(f"{'row':<30} {'step':<12} {'seconds':>9} {'peer s':>9} {'fastest peer':<12} {'ratio':>7} {'target':>6} {'':<6} {'MiB':>6} {'peer MiB':>8}  quality")
    all_equal, fits = True, []
    for job in chosen:
        ours = run_rust(job)
        is_equal, ratios = report(job, ours, {} if arguments.alone else {name: run_python(job, name) for name in job.peers})
        all_equal &= is_equal
        fits += [ratios["fit"]] if job.group == "svm" and "fit" in ratios else []
    if len(fits) > 1:
        print(f"geometric mean over {len(fits)} SVM fits: {statistics.geometric_mean(fits):.1f}")
    return 0 if all_equal else 1


if __name__ == "__main__":
    sys.exit(main())
