"""Pickles of a Reduction from releases up to 0.4 name their classes by these modules."""

import sys

from ._api import custom
from ._compile import cpp_operator, python_operator

sys.modules[f"{__name__}.reduction"] = custom
sys.modules[f"{__name__}.cpp_operator"] = cpp_operator
sys.modules[f"{__name__}.python_operator"] = python_operator
