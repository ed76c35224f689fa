"""A plan is plain data. It has the launches, and all that their kernels are told."""

import enum
import functools
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from .device import LANES
from .tuning import Tuning

type Struct = dict[str, Arguments]
"""A C++ struct's members, by name and in order. A test holds each against its struct."""
type Arguments = int | tuple[Arguments, ...] | Struct

# The words of a MomentsState.
MOMENTS_FIELDS = ("count", "count_low", "mean_high", "mean_low", "m2_high", "m2_low", "exponent")


class ItemLoads(enum.IntEnum):
    GATHERED = 0
    SIDE_BY_SIDE = 1
    TRANSPOSED = 2


class Format(enum.IntEnum):
    AS_COMPUTED = 0
    REAL_PART = 1
    FLOAT16 = 2
    BFLOAT16 = 3
    LOW_32_BITS = 4
    LOW_16_BITS = 5
    LOW_8_BITS = 6


class Storage(enum.IntEnum):
    """Each has the name of its dtype."""

    BOOL = 0
    INT8 = 1
    UINT8 = 2
    INT16 = 3
    UINT16 = 4
    FLOAT16 = 5
    BFLOAT16 = 6
    INT32 = 7
    UINT32 = 8
    FLOAT32 = 9
    INT64 = 10
    UINT64 = 11
    FLOAT64 = 12


class Stage(enum.IntEnum):
    WHOLE = 0
    SUM = 1
    SUM_AGAIN = 2
    WRITE = 3


class Access(NamedTuple):
    """The switches that follow from the arrays; they are explained where they are declared."""

    lane_stride: int = 1
    broadcast_inputs: int = 0
    dense_outputs: bool = False
    result_format: Format = Format.AS_COMPUTED
    keeps_states: bool = False
    variant: int = 0
    run_size: int = 0
    item_loads: ItemLoads = ItemLoads.GATHERED
    single_run: bool = False
    is_split: bool = False
    last_group_merges: bool = False
    grouped_columns: bool = False
    consecutive_positions: bool = False
    bytes_are_booleans: bool = False
    shorts_are_bfloat16: bool = False
    first_storage: Storage = Storage.BOOL
    second_storage: Storage = Storage.BOOL
    has_mask: bool = False
    skips_nan: bool = False
    is_permuted: bool = False
    takes_pieces: bool = False
    has_lines: bool = False
    has_columns: bool = False
    cooperative: bool = False
    team_lanes: int = 1
    sub_group_per_group: bool = False
    lane_columns: int = 1
    block_lines: int = 0
    reads_streams: bool = False
    held_blocks: int = 0
    absent_arrays: int = 0
    half_arrays: int = 0
    stored_arrays: int = 0
    parameters_by_sample: bool = False
    stage: Stage = Stage.WHOLE
    keeps_inner_gradient: bool = False


class Pointer(NamedTuple):
    """One of a call's pointers: its arrays, then its plan's table and scratch, and last null."""

    number: int
    offset: int = 0
    """In bytes."""


class Launch(NamedTuple):
    kernel: str
    work_groups: int
    work_group_size: int
    local_bytes: int
    arguments: Struct
    access: Access = Access()
    read_bytes: int = 0
    written_bytes: int = 0
    prefetches: bool = True
    """Unless the input is in cache."""
    pointers: tuple[Pointer, ...] = ()
    """Those that the kernel takes, unless they are the call's own."""

    def own_pointers(self, of_call: tuple[int, ...]) -> tuple[int, ...]:
        return tuple([of_call[number] + offset for number, offset in self.pointers]) or of_call

    def should_prefetch(self, touched_bytes: int, tuning: Tuning) -> bool:
        is_transposed = self.access.item_loads is ItemLoads.TRANSPOSED
        least = tuning.core_cache_bytes if is_transposed else tuning.cached_below_bytes
        return self.prefetches and touched_bytes >= least

    def switched(self, **switches: Any) -> Self:
        return self._replace(access=self.access._replace(**switches))

    def moving(self, read_bytes: int, written_bytes: int) -> Self:
        return self._replace(read_bytes=read_bytes, written_bytes=written_bytes)


class Plan(NamedTuple):
    """Launches that run one after another."""

    launches: tuple[Launch, ...]
    touched_bytes: int
    """What the inputs take in a cache."""
    scratch_bytes: int = 0
    table: tuple[Arguments, ...] | None = None
    """Structs for global memory, if the kernels take a pointer to such."""
    keeps_scratch: bool = False
    """Whether the scratch starts as zeros, and passes from each run to the next."""


type Switches = tuple[tuple[int, int], ...]
"""The id and the value of each."""


_TUNING_SWITCHES = (
    "block_messages",
    "written_lines",
    "registers",
    "single_task",
    "masks_are_slow",
    "hardware_exp",
)


@functools.cache
def _switch_id(name: str) -> int:
    return functools.reduce(lambda hashed, letter: hashed * 31 + letter, name.encode(), 0) % 2**31


def switches(work_group_size: int, prefetches: bool, access: Access, tuning: Tuning) -> Switches:
    """The constants of switches.hpp."""
    named = access._asdict() | {
        "lone_sub_group": work_group_size == LANES,
        "prefetch_bytes": tuning.prefetch_bytes if prefetches else 0,
    }
    named |= {name: getattr(tuning, name) for name in _TUNING_SWITCHES}
    return tuple((_switch_id(name), int(value)) for name, value in named.items())


class HostReal(NamedTuple):
    float32_bits: int
    float64_bits: int

    @classmethod
    def of(cls, value: float) -> Self:
        with np.errstate(over="ignore"):
            return cls(int(np.float32(value).view(np.int32)), int(np.float64(value).view(np.int64)))


class Divisor(NamedTuple):
    """n // value == ((n * (multiplier mod 2^64) >> 64) + n) >> shift, for 0 <= n < 2^63."""

    value: int
    multiplier: int
    shift: int

    @classmethod
    def of(cls, value: int) -> Self:
        shift = (value - 1).bit_length()
        return cls(value, (((1 << shift) - value) << 64) // value + 1, shift)


def _flatten(arguments: Arguments) -> Iterator[int]:
    if isinstance(arguments, dict):
        arguments = tuple(arguments.values())
    if isinstance(arguments, tuple):
        for field in arguments:
            yield from _flatten(field)
    else:
        yield arguments


def pack(arguments: Arguments) -> bytes:
    """The C++ struct's bytes: each field is a 64-bit integer, so there is no padding."""
    fields = [field % (1 << 64) for field in _flatten(arguments)]
    return struct.pack(f"<{len(fields)}Q", *fields)


def ceil_div(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)


def round_up(number: int, multiple: int) -> int:
    return ceil_div(number, multiple) * multiple


def cut(size: int, parts: int, multiple: int = 1) -> tuple[int, int]:
    """Cuts into at most `parts` near-equal parts, none empty. Returns their count and size."""
    part_size = round_up(ceil_div(size, parts), multiple)
    return ceil_div(size, part_size), part_size
