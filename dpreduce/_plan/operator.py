"""What the host knows of an operator, built in or not."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from .plan import Format, Launch


class Kernels(NamedTuple):
    """What planning needs to know of an operator."""

    operation: str
    types: str
    merge_types: str
    state_bytes: int
    commutative: bool = True
    indexed: bool = False
    takes_booleans: bool = False
    """Whether kernels that were built for bytes are to read them as booleans."""
    takes_bfloat16: bool = False
    """Whether kernels that were built for float16 are to read bfloat16."""
    drifts: bool = False
    """Whether rounding errors grow along a chain of `combine`, so that plans keep chains short."""
    numbers: int = 0
    """How many 64-bit words of its own end the arguments. Plans leave them zero."""

    def name(self, pattern: str) -> str:
        types = self.merge_types if pattern == "merge" else self.types
        return f"{self.operation}_{pattern}_{types}"


class Finish(NamedTuple):
    """What becomes of each result's state."""

    variant: int = 0
    correction: float = 0
    format: Format = Format.AS_COMPUTED
    keeps_states: bool = False
    result_bytes: int = 0
    """Of all outputs together, for one result."""


class Code(Protocol):
    """Where the kernels of an operator come from that is not built in."""

    source: str
    state_dtypes: tuple[np.dtype, ...]

    def modules(self, launches: Sequence[Launch]) -> list[bytes]: ...


class Operator(NamedTuple):
    """An operator for given dtypes, ready to be planned."""

    name: str
    kernels: Kernels
    finish: Finish
    result_dtypes: tuple[np.dtype, ...]
    output_pointers: int
    """How many its kernels take; those beyond the results are null."""
    needs_elements: bool = False
    tuple_class: type | None = None
    """If the results come as a tuple or a named tuple."""
    code: Code | None = None
    """Unless the operator is built in."""
