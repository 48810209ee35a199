"""What a benchmark row is."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from datasets import Data, load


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
    fixed_gamma: float | None = None
    peers: tuple[str, ...] = ("scikit-learn",)
    # Seconds after which a peer is stopped, and counted as having taken that long.
    patience: float = 600

    @property
    def data(self) -> Data:
        return load(self.data_name).first(self.rows)

    @property
    def gamma(self) -> float:
        return self.fixed_gamma or self.data.gamma
