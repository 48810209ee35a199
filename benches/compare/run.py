"""Runs Mercer and its peers in turn, and prints time, peak memory, the ratio and the quality."""

import argparse
import fnmatch
import math
import os
import statistics
import sys
from collections import defaultdict
from collections.abc import Callable

from contenders import run_python
from job import Job
from jobs import JOBS
from native import run_program, run_rust, run_tune
from quality import CHECKS
from results import counts, passes, record
from timing import Outcome

INTERFACES: dict[str, Callable[[Job], Outcome]] = {
    "rust": run_rust,
    "avx2": lambda job: run_rust(job, "avx2"),
    "program": lambda job: run_tune(job) if job.kind == "tune" else run_program(job),
    "python": lambda job: run_python(job, "mercer", 3600),
}


def is_reachable(job: Job, interface: str) -> bool:
    if job.kind == "tune":
        return interface == "program"
    if interface == "python":
        return job.own is not None or job.peer is not None and job.kind != "gram"
    if interface == "program":
        # On fewer rows this would race the start of a process against a call in memory.
        return job.kind == "fit" and job.peer is not None and len(job.data.y) >= 10000
    return True


def report(job: Job, interface: str, ours: Outcome, peers: dict[str, Outcome]) -> tuple[bool, dict[str, float]]:
    """Prints a line for each timed step. Returns whether the quality is equal, and the ratios that count."""
    if "ffsvm row" in ours.seconds:
        peers = peers | {"ffsvm": Outcome({"row": ours.seconds["ffsvm row"]})}
    reference = next((peer for peer in peers.values() if "predicted" in peer.arrays), None)
    is_equal, words = CHECKS[job.check](job, ours, reference)
    words = words if is_equal else f"UNEQUAL: {words}"
    ratios: dict[str, float] = {}
    floor = passes(job, ours)
    words += ", {passes:.1f} passes at {share:.0%} of GEMM".format(**floor) if floor else ""
    for step in job.targets:
        target = job.target(step, interface)
        if step not in ours.seconds:
            continue
        name, peer = min(peers.items(), key=lambda entry: entry[1].seconds.get(step, math.inf), default=("", Outcome()))
        line = f"{job.name:<30} {interface:<8} {step:<12} {ours.seconds[step]:>9.3g}"
        if step in peer.seconds:
            ratio = peer.seconds[step] / ours.seconds[step]
            result = floor | {
                "ours": ours.seconds[step],
                "theirs": peer.seconds[step],
                "peer": name,
                "stopped": peer.note == "stopped",
                "memory": ours.memory,
                "peer memory": peer.memory,
                "equal": bool(is_equal),
            }
            record(job, interface, step, result)
            ratios |= {step: ratio} if counts(job, result) else {}
            verdict = "" if ratio >= target else "MISSED"
            shown = f"{'>' if result['stopped'] else ''}{ratio:.1f}"
            line += f" {peer.seconds[step]:>9.3g} {name:<12} {shown:>7} {target:>6} {verdict:<6}"
        memory = f"{ours.memory:>6.0f} {peer.memory:>8.0f}" if words else ""
        print(f"{line:<106} {memory}  {words}".rstrip(), flush=True)
        words = ""
    return is_equal, ratios


def main() -> int:
    # joblib's helper processes would complain of the folders that our forked workers leave.
    os.environ["PYTHONWARNINGS"] = "ignore"
    parser = argparse.ArgumentParser(prog="cargo xtask bench", description=__doc__)
    groups = list(dict.fromkeys(job.group for job in JOBS))
    parser.add_argument(
        "rows", nargs="*", default=["svm", "unseen"], help=f"names, patterns or groups: {', '.join(groups)}"
    )
    parser.add_argument("--alone", action="store_true", help="leave the peers out")
    parser.add_argument("--through", nargs="+", choices=INTERFACES, default=["rust"], help="our interfaces to time")
    arguments = parser.parse_args()
    chosen = [job for job in JOBS if any(row == job.group or fnmatch.fnmatch(job.name, row) for row in arguments.rows)]
    if not chosen:
        parser.error(f"no such row; choose from {', '.join(job.name for job in JOBS)}")
    ours_head = f"{'row':<30} {'through':<8} {'step':<12} {'seconds':>9}"
    peer_head = f"{'peer s':>9} {'fastest peer':<12} {'ratio':>7} {'target':>6}"
    print(f"{ours_head} {peer_head} {'MiB':>13} {'peer MiB':>8}  quality")
    all_equal = True
    fits: dict[str, list[float]] = defaultdict(list)
    for job in chosen:
        ours = {name: INTERFACES[name](job) for name in arguments.through if is_reachable(job, name)}
        slowest = max((seconds for outcome in ours.values() for seconds in outcome.seconds.values()), default=0)
        libraries = job.peers if ours and not arguments.alone else ()
        peers = {name: run_python(job, name, max(job.patience, 3 * slowest)) for name in libraries}
        for interface, outcome in ours.items():
            is_equal, ratios = report(job, interface, outcome, peers)
            all_equal &= is_equal
            fits[f"{job.group}, {interface}"] += [ratios["fit"]] if "fit" in ratios else []
    for title, found in fits.items():
        if len(found) > 1:
            print(f"{title}: geometric mean of {statistics.geometric_mean(found):.1f} over {len(found)} fits")
    return 0 if all_equal else 1


if __name__ == "__main__":
    sys.exit(main())
