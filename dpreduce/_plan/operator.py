"""What the host knows of an operator, built in or not."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from .plan import Format, Launch, Storage, Struct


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
    storages: tuple[Storage, ...] = ()
    """The dtype of each input, for kernels that convert as they load."""
    has_mask: bool = False
    """Whether kernels whose last input is a mask are to read it."""
    skips_nan: bool = False

    def name(self, pattern: str) -> str:
        types = self.merge_types if pattern.startswith("merge") else self.types
        return f"{self.operation}_{pattern}_{types}"

    def reading(self, launch: Launch) -> Launch:
        """With the switches that say how to read the inputs."""
        return launch.switched(
            bytes_are_booleans=self.takes_booleans,
            shorts_are_bfloat16=self.takes_bfloat16,
            has_mask=self.has_mask,
            **dict(zip(("first_storage", "second_storage"), self.storages, strict=False)),
        )

    def completing(self, launch: Launch) -> Launch:
        """With what the operator itself needs in every launch."""
        numbers: Struct = {"op": (0,) * self.numbers} if self.numbers else {}
        launch = launch._replace(arguments=launch.arguments | numbers)
        return launch.switched(skips_nan=self.skips_nan)


class Finish(NamedTuple):
    """What becomes of each result's state."""

    variant: int = 0
    correction: float = 0
    format: Format = Format.AS_COMPUTED
    keeps_states: bool = False
    result_bytes: int = 0
    """Of all outputs together, for one result."""

    def finishing(self, launch: Launch) -> Launch:
        return launch.switched(
            result_format=self.format, keeps_states=self.keeps_states, variant=self.variant
        )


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
