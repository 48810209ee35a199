"""The Python in the README and the manual runs as it stands, each page from top to bottom."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
PAGES = [
    page
    for page in [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in page.read_text("utf-8")
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path):
    fences = re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    # As in a notebook, there is no main file for a cluster's processes to run again.
    subprocess.run([sys.executable, "-c", "\n".join(fences)], cwd=tmp_path, check=True)
