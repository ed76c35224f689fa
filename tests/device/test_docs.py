"""The manual's examples and the programs in examples/ work."""

import subprocess
import sys

import pytest

from .. import manual
from ..manual import ROOT

# The page on PyTorch is run with the tests that need it.
PAGES = [
    ROOT / "README.md",
    *sorted(set((ROOT / "docs").glob("*.md")) - {ROOT / "docs/pytorch.md"}),
]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if manual.blocks(page, "python")], ids=lambda page: page.name
)
def test_a_page_runs_from_top_to_bottom(page):
    """The examples assert their own results."""
    assert any("assert" in block for block in manual.blocks(page, "python"))
    manual.run(page)


@pytest.mark.parametrize(
    ("program", "says"),
    [
        ("dask_moments --chunks 9 --rows 2000", "18000 rows"),
        ("k_means --points 20000", "agrees with scikit-learn"),
        ("climatology --years 6", "agrees with xarray"),
    ],
)
def test_an_example_agrees_with_its_peer(program, says):
    command = [sys.executable, "-m", *f"examples.{program}".split()]
    result = subprocess.run(
        command, cwd=ROOT, capture_output=True, text=True, timeout=300, check=False
    )
    assert result.returncode == 0, result.stderr
    assert says in result.stdout
