"""The manual's examples and the programs in examples/ work."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = {
    page.name: blocks
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if (blocks := re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE))
}


@pytest.mark.parametrize("page", PAGES)
def test_a_page_runs_from_top_to_bottom(page):
    """The examples assert their own results."""
    assert any("assert" in block for block in PAGES[page])
    names = {"__name__": __name__}
    for block in PAGES[page]:
        exec(compile(block, page, "exec"), names)


def test_statistics_over_a_dask_cluster():
    command = [sys.executable, "-m", "examples.dask_moments", "--chunks", "9", "--rows", "2000"]
    result = subprocess.run(
        command, cwd=ROOT, capture_output=True, text=True, timeout=300, check=False
    )
    assert result.returncode == 0, result.stderr
    assert "18000 rows" in result.stdout
