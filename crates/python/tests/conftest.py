import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[3]


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def program():
    """Runs the `mercer` program, and gives what it printed."""
    path = Path(os.environ.get("MERCER_PROGRAM", ROOT / "target/debug/mercer")).resolve()
    return lambda *arguments: (
        subprocess.run([path, *map(str, arguments)], check=True, stdout=subprocess.PIPE, text=True).stdout
    )


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def X(rng):
    return rng.normal(size=(120, 4))


@pytest.fixture
def queries(rng, X):
    return rng.normal(size=(30, 4))


@pytest.fixture
def y(X, rng):
    """A smooth target with noise."""
    return np.sin(X[:, 0]) + X[:, 1] * X[:, 2] / 2 + 0.1 * rng.normal(size=len(X))


@pytest.fixture
def labels(y):
    """Three classes of unequal size."""
    return np.array(["low", "mid", "top"])[np.digitize(y, [-0.5, 0.3])]
