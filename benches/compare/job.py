"""What a benchmark row is."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from datasets import Data, load
from sklearn.datasets import dump_svmlight_file
from sklearn.model_selection import check_cv


@dataclass(frozen=True)
class Job:
    """One row. `peer` builds the peers' estimator or function from a library and a gamma."""

    name: str
    group: str
    data_name: str
    rows: int | None
    peer: Callable[[Any, float], Any] | None
    # The ratio that each timed step should reach.
    targets: dict[str, float]
    # Which of `quality.CHECKS` says that the answers are equally good.
    check: str
    kind: str = "fit"
    model: str = ""
    kernel: str = "rbf(gamma={gamma})"
    settings: dict[str, Any] = field(default_factory=dict)
    grid: dict[str, list[float]] = field(default_factory=dict)
    # Builds Mercer's Python estimator, where that is not just `peer` with the other import.
    own: Callable[[Any, float], Any] | None = None
    fixed_gamma: float | None = None
    peers: tuple[str, ...] = ("scikit-learn",)
    # Whether the peer solves the same problem. If not, the row is shown but is in no mean.
    is_alike: bool = True
    # Seconds after which a peer is stopped and counted as having taken that long, unless
    # that is less than three times our own time.
    patience: float = 600
    # A step is run again until this many seconds have passed.
    repeat_for: float = 1

    @property
    def data(self) -> Data:
        return load(self.data_name).first(self.rows)

    @property
    def gamma(self) -> float:
        return self.fixed_gamma or self.data.gamma

    @property
    def is_supervised(self) -> bool:
        return self.model not in ("one-class", "pca", "kmeans")

    @property
    def splits(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The five folds of a search."""
        return list(check_cv(5, self.data.y, classifier=self.model == "svc").split(self.data.x, self.data.y))

    def target(self, step: str, interface: str) -> float:
        # The targets are for calls in memory, and the program also starts, reads and writes.
        if interface == "program" and self.kind == "fit":
            return 0
        # From Python, single rows race scikit-learn and not the ffsvm crate.
        return 10 if (step, interface) == ("row", "python") else self.targets[step]

    def builder(self, library: str) -> Callable[[Any, float], Any]:
        builder = (self.own if library == "mercer" else None) or self.peer
        assert builder, f"{self.name} has no counterpart in {library}"
        return builder

    def write_file(self, path: Path) -> None:
        """Writes the file that a reading job reads."""
        if self.kind == "libsvm":
            dump_svmlight_file(self.data.x, self.data.y, str(path))
        elif self.kind in ("csv", "tune"):
            pd.DataFrame(self.data.x).add_prefix("x").assign(y=self.data.y).to_csv(path, index=False)
