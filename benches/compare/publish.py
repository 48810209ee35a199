"""Writes the latest results into the tables of `docs/performance.md`, and draws the README's chart."""

import statistics
from collections.abc import Iterable, Iterator
from typing import Any

import matplotlib.pyplot as plt
import results
from datasets import ROOT
from job import Job
from jobs import JOBS

RESULTS = results.load()
INTERFACES = ("rust", "python", "program")
PAGE = ROOT / "docs" / "performance.md"


def find(job: Job, step: str, interface: str = "rust") -> dict[str, Any] | None:
    return RESULTS.get(f"{job.name}|{interface}|{step}")


def ratio(job: Job, step: str, interface: str = "rust") -> str:
    """The ratio as a cell: bold if it misses the target, and marked if the quality differs."""
    if not (result := find(job, step, interface)):
        return ""
    value = result["theirs"] / result["ours"]
    text = (">" if result["stopped"] else "") + (f"{value:.1f}" if value < 20 else f"{value:.0f}")
    marks = ("" if result["equal"] else " †") + ("" if job.is_alike else " ‡")
    return (f"**{text}**" if value < job.target(step, interface) else text) + marks


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *(row for row in rows if any(row[1:]))]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def group(*names: str) -> list[Job]:
    return [job for job in JOBS if job.group in names]


def main_rows(*groups: str) -> Iterator[list[str]]:
    for job in group(*groups):
        for step, target in job.targets.items():
            if not step.startswith("predict") and (result := find(job, step) or find(job, step, "program")):
                name = f"{job.name} {step}" if job.kind == "gram" else job.name
                memory = f"{result['memory']:.0f} / {result['peer memory']:.0f}" if step in ("fit", "f64") else ""
                ratios = [ratio(job, step, interface) for interface in (*INTERFACES, "avx2")]
                times = [f"{result['ours']:.2g}", f"{result['theirs']:.2g}", result["peer"]]
                floor = "{passes:.1f} at {share:.0%}".format(**result) if "passes" in result else ""
                yield [name, *times, f"{target:g}" if target else "", *ratios, memory, floor]


def summary() -> Iterator[list[str]]:
    """For each interface, the geometric means of the fits, and the lowest ratios."""

    def ratios(jobs: list[Job], interface: str, *steps: str) -> list[tuple[float, str]]:
        found = ((find(job, step, interface), job) for job in jobs for step in steps)
        return [(own["theirs"] / own["ours"], job.name) for own, job in found if own and results.counts(job, own)]

    for title, steps, jobs in [
        ("SVM fits that the solver was tuned on", ("fit",), group("svm")),
        ("SVM fits on unseen data", ("fit",), group("unseen")),
        ("Other models, searches and tests", ("fit", "search", "test"), group("models")),
        ("SVM predictions", ("predict f32", "predict f64"), group("svm", "unseen")),
    ]:
        cells = []
        for interface in ("rust", "python", "avx2"):
            found = ratios(jobs, interface, *steps)
            mean = statistics.geometric_mean(value for value, _ in found) if found else 0
            cells.append("{:.1f} over {}; lowest {:.2g} ({})".format(mean, len(found), *min(found)) if found else "")
        yield [title, *cells]


def tables() -> dict[str, str]:
    header = ["Row", "Seconds", "Peer's", "Fastest peer", "Target", "Rust", "Python", "Program", "AVX2", "MiB / peer's"]
    predictions = [(step, interface) for interface in ("rust", "python") for step in ("predict f32", "predict f64")]
    stamps = sorted({f"commit {result['commit']} on {result['cpu']}" for result in RESULTS.values()})
    return {
        "summary": table(["", "Rust", "Python", "Rust with AVX2"], summary()),
        "stamp": f"Measured at {'; '.join(stamps)}.\n",
        "svm": table([*header, "Passes"], main_rows("svm", "unseen")),
        "main": table(header, (row[:-1] for row in main_rows("models", "gram", "read"))),
        "prediction": table(
            ["Row", "Rust f32", "Rust f64", "Python f32", "Python f64"],
            ([job.name, *(ratio(job, *column) for column in predictions)] for job in group("svm", "unseen")),
        ),
    }


def draw() -> None:
    fits = [(job.name, found) for job in group("svm", "unseen") if (found := find(job, "fit"))]
    bars = sorted((found["theirs"] / found["ours"], name) for name, found in fits)
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "mercer", "font.family": "sans-serif"})
    figure, axes = plt.subplots(figsize=(7, 4.6), layout="constrained")
    unseen = {job.name for job in group("unseen")}
    colors = ["#e69f00" if name in unseen else "#0072b2" for _, name in bars]
    drawn = axes.barh([name for _, name in bars], [value for value, _ in bars], color=colors)
    axes.bar_label(drawn, fmt="%.1f×", padding=3)
    axes.set_xlabel("SVM training: the faster of scikit-learn and oneDAL, divided by Mercer\n(orange: unseen data)")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(ROOT / "docs" / "images" / "speed.svg", metadata={"Date": None})


if __name__ == "__main__":
    text = PAGE.read_text()
    for name, content in tables().items():
        head, rest = text.split(f"<!-- {name} -->\n")
        text = f"{head}<!-- {name} -->\n{content}{rest[rest.index('<!-- end -->') :]}"
    PAGE.write_text(text)
    draw()
