"""Times a step in the same way as `src/timing.rs` times Mercer."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import numpy as np

T = TypeVar("T")


def status(name: str) -> float:
    """A line of Linux's account of this process, in MiB."""
    line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(name))
    return int(line.split()[1]) / 1024


@dataclass
class Outcome:
    """What one contender did on one job."""

    seconds: dict[str, float] = field(default_factory=dict)
    memory: float = 0.0
    note: str = ""
    repeat_for: float = 1
    arrays: dict[str, np.ndarray] = field(default_factory=dict)

    def time(self, name: str, step: Callable[[], T]) -> T:
        """Records the best of as many runs as start within `repeat_for` seconds, and at most 50.

        The first run warms up, so it is the only one only if it takes over 2.5 seconds.
        """
        Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
        before, start, runs = status("VmRSS"), time.perf_counter(), 0
        is_first = not self.seconds
        while True:
            run = time.perf_counter()
            result = step()
            self.seconds[name] = min(self.seconds.get(name, math.inf), time.perf_counter() - run)
            runs += 1
            if runs == 1 and is_first:
                self.memory = status("VmHWM") - before
            if runs == 50 or time.perf_counter() - start > (2.5 if runs == 1 else self.repeat_for):
                return result
            del result
