"""Importing this lets a tool import modules of dpreduce without running its __init__, which needs
dpctl and the built extension.
"""

import sys
import types
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

_package = types.ModuleType("dpreduce")
_package.__path__ = [str(ROOT / "dpreduce")]
sys.modules.setdefault("dpreduce", _package)
