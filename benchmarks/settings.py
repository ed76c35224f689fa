"""What the command line says to every suite."""

import re
from pathlib import Path
from typing import NamedTuple


class Settings(NamedTuple):
    folder: Path
    rounds: int
    match: str
    seed: int

    def wants(self, case: str) -> bool:
        return bool(re.search(self.match, case))
