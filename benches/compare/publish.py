"""Writes the latest results into the tables of `docs/performance.md`, and draws the README's chart."""

import re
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
    return (f"**{text}**" if value < job.target(step, interface) else text) + ("" if result["equal"] else " †")


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *(row for row in rows if any(row[1:]))]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def group(*names: str) -> list[Job]:
    return [job for job in JOBS if job.group in names]


def main_rows() -> Iterator[list[str]]:
    for job in group("svm", "models", "gram", "read"):
        for step, target in job.targets.items():
            if not step.startswith("predict") and (result := find(job, step) or find(job, step, "program")):
                name = f"{job.name} {step}" if job.kind == "gram" else job.name
                memory = f"{result['memory']:.0f} / {result['peer memory']:.0f}" if step in ("fit", "f64") else ""
                ratios = [ratio(job, step, interface) for interface in (*INTERFACES, "avx2")]
                times = [f"{result['ours']:.2g}", f"{result['theirs']:.2g}", result["peer"]]
                yield [name, *times, f"{target:g}" if target else "", *ratios, memory]


def pivot(jobs: list[Job], split: str, step: str, interfaces: tuple[str, ...] = ("rust",)) -> str:
    """Each job's ratios, in the row and column that the two groups of `split` find in its name."""

    def cell(job: Job) -> str:
        ratios = [ratio(job, step, interface) for interface in interfaces]
        return " / ".join(text or "-" for text in ratios) if any(ratios) else ""

    cells = {found.groups(): cell(job) for job in jobs if (found := re.fullmatch(split, job.name))}
    rows, columns = (list(dict.fromkeys(side)) for side in zip(*cells, strict=True))
    return table(["", *columns], ([row, *(cells.get((row, column), "") for column in columns)] for row in rows))


def summary() -> Iterator[list[str]]:
    """For each interface, the geometric means of the fits, and the lowest ratios."""

    def ratios(jobs: list[Job], interface: str, *steps: str) -> list[tuple[float, str]]:
        found = ((find(job, step, interface), job.name) for job in jobs for step in steps)
        return [(result["theirs"] / result["ours"], name) for result, name in found if result]

    for title, steps, jobs in [
        ("The 13 SVM fits", ("fit",), group("svm")),
        ("Fits on generated data", ("fit",), group("wide")),
        ("All fits, searches and tests", ("fit", "search", "test"), JOBS),
        ("All predictions", ("predict f32", "predict f64", "row"), JOBS),
        ("Gram matrices", ("f32", "f64"), JOBS),
    ]:
        cells = []
        for interface in INTERFACES:
            found = ratios(jobs, interface, *steps)
            mean = statistics.geometric_mean(value for value, _ in found) if found else 0
            cells.append("{:.1f}; lowest {:.2g} ({})".format(mean, *min(found)) if found else "")
        yield [title, *cells]


def tables() -> dict[str, str]:
    header = ["Row", "Seconds", "Peer's", "Fastest peer", "Target", "Rust", "Python", "Program", "AVX2", "MiB / peer's"]
    predictions = [(step, interface) for interface in ("rust", "python") for step in ("predict f32", "predict f64")]
    wide = r"(.+?-\d+)x(.+)"
    return {
        "summary": table(["", "Rust", "Python", "Program"], summary()),
        "main": table(header, main_rows()),
        "prediction": table(
            ["Row", "Rust f32", "Rust f64", "Python f32", "Python f64"],
            ([job.name, *(ratio(job, *column) for column in predictions)] for job in group("svm") if job.kind == "fit"),
        ),
        "sweep": pivot(group("sweep"), r"sweep-(.+)-(C.+)", "fit"),
        "kernels": pivot(group("kernels"), r"(.+)-(narrow|wide|sparse)", "f64"),
        "wide": pivot(group("wide"), wide, "fit", INTERFACES),
        "wide prediction": pivot(group("wide"), wide, "predict f64", INTERFACES),
    }


def draw() -> None:
    fits = [(job.name, found) for job in group("svm") if (found := find(job, "fit"))]
    bars = sorted((found["theirs"] / found["ours"], name) for name, found in fits)
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "mercer", "font.family": "sans-serif"})
    figure, axes = plt.subplots(figsize=(7, 3.6), layout="constrained")
    drawn = axes.barh([name for _, name in bars], [value for value, _ in bars], color="#0072b2")
    axes.bar_label(drawn, fmt="%.1f×", padding=3)
    axes.set_xlabel("SVM training: the faster of scikit-learn and oneDAL, divided by Mercer")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(ROOT / "docs" / "images" / "speed.svg", metadata={"Date": None})


if __name__ == "__main__":
    text = PAGE.read_text()
    for name, content in tables().items():
        head, rest = text.split(f"<!-- {name} -->\n")
        text = f"{head}<!-- {name} -->\n{content}{rest[rest.index('<!-- end -->') :]}"
    PAGE.write_text(text)
    draw()
