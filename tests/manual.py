"""The examples in the README and docs/."""

import functools
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@functools.cache
def run(page):
    """Runs a page's Python from top to bottom, and returns the names that it defines."""
    names = {"__name__": __name__}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)
    return names
