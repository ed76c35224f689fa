"""Every tuning value: each row has the CPU device's, then that of Intel's GPUs.

`Measured` values are from two cores of an AMD EPYC with AVX-512. `Reasoned` ones follow from the
hardware's figures or from the GPU compiler's output, and have never been timed.
"""

from typing import Annotated, NamedTuple


class Measured(NamedTuple):
    value: float


class Reasoned(NamedTuple):
    value: float


class Tuning(NamedTuple):
    # ---- The hardware

    threads_per_unit: Annotated[int, Reasoned(1), Reasoned(8)]
    """Sub-groups that one compute unit runs at a time."""
    sub_groups: Annotated[int, Measured(1), Reasoned(32)]
    """The most in one work-group. On the CPU, barriers spill every live value. 512 items are the
    most on Iris Xe, and few large groups at a time can stay in cache."""
    lone_sub_groups: Annotated[int, Measured(1), Reasoned(8)]
    """In a work-group whose sub-groups do not cooperate."""
    lone_items: Annotated[int, Measured(1024), Reasoned(128)]
    """In a work-group whose items each have one small task."""
    few_registers: Annotated[bool, Measured(False), Reasoned(True)]
    """Whether to use small tiles, and give each team a single task."""
    argument_bytes: Annotated[int, Reasoned(3840), Reasoned(2048)]
    """The most that the driver lets one kernel's arguments take."""

    # ---- Memory

    block_messages: Annotated[bool, Measured(False), Reasoned(True)]
    """Whether a sub-group moves contiguous data with one address, and not one for each lane. The
    CPU compiler transposes what such a load brings."""
    prefetch_bytes: Annotated[int, Measured(8192), Reasoned(0)]
    """How far ahead to prefetch. Without it, the CPU's reading speed halves or not as the code
    happens to lie. On a GPU, other threads hide the latency."""
    most_requested_bytes: Annotated[int, Reasoned(64 << 10), Reasoned(0)]
    """The longest run, or strip of runs, that is prefetched whole while an earlier one is read."""
    cached_below_bytes: Annotated[int, Measured(16 << 20), Reasoned(0)]
    """Smaller inputs are likely in cache: they get no prefetching, and narrower panels."""
    core_cache_bytes: Annotated[int, Measured(1 << 20), Reasoned(0)]
    """That for transposed loads, which the CPU does not follow even through its shared cache."""

    # ---- Sharing out the work

    waves: Annotated[int, Measured(4), Reasoned(2)]
    """Sub-groups to aim at for each hardware thread, so that no thread idles at the end."""
    least_fill: Annotated[float, Reasoned(0.8), Reasoned(0.8)]
    """Results are split if they would keep a smaller share of the threads busy."""
    teams_per_thread: Annotated[int, Reasoned(16), Reasoned(1)]
    """Past this many, teams take several tasks each."""
    least_share: Annotated[int, Measured(16384), Reasoned(512)]
    """The fewest elements worth a sub-group of their own within a launch. On a GPU that is 32 for
    each item, beside which the group step is small."""
    least_split_share: Annotated[int, Measured(600_000), Reasoned(1024)]
    """The fewest elements per sub-group worth a second launch. On the CPU that takes 7 us, and
    often far more to merge states that another core wrote."""
    most_merged_by_last: Annotated[int, Reasoned(4096), Reasoned(0)]
    """The most partial states for the last work-group to merge, which spares that launch."""

    # ---- Reduced axes that are left to the second launch

    least_deferring: Annotated[int, Measured(1 << 18), Reasoned(1 << 20)]
    """The fewest elements that are worth that launch."""
    most_deferred: Annotated[int, Measured(160), Reasoned(16)]
    """The longest axis that is better read as columns."""
    least_undeferred: Annotated[int, Measured(64), Reasoned(64)]
    """The fewest elements that the first launch must still fold into each state."""

    # ---- An item for each result

    most_alone: Annotated[int, Measured(32), Reasoned(16)]
    """The longest row or group that one item gathers by itself."""
    most_transposed: Annotated[int, Measured(160), Reasoned(0)]
    """The longest run that items read together, and swap by shuffles. A GPU gathers well enough."""
    most_transposed_group: Annotated[int, Measured(224), Reasoned(0)]
    """That for GroupNorm, whose groups cost a sub-group more."""
    most_interleaved_loads: Annotated[int, Measured(24), Reasoned(0)]
    """Runs that take no more loads than this when read side by side are not transposed."""
    most_side_by_side: Annotated[int, Measured(24), Reasoned(64)]
    """The longest columns that items take without local memory, however wide their matrix."""
    small_matrix_bytes: Annotated[int, Measured(128 << 10), Reasoned(0)]
    """Nor do the columns of a matrix up to this size need any: it stays in cache."""
    small_wide_matrix_bytes: Annotated[int, Measured(40 << 10), Reasoned(0)]
    """That for one that comes from memory, unless its first strip reads it nearly in order."""
    most_shallow: Annotated[int, Measured(10), Reasoned(0)]
    """Columns that come in runs up to this long go to items too: a panel has a cost for each."""
    gathering_strips: Annotated[int, Reasoned(16), Reasoned(1)]
    """The most in a task whose lanes lie far apart, so that the next line finds them in cache."""
    most_small_sample: Annotated[int, Measured(128), Reasoned(1 << 20)]
    """Larger channels-last samples get a work-group, however small their groups."""

    # ---- Kernels that are built for one shape

    least_specialised: Annotated[int, Reasoned(4096), Reasoned(0)]
    """The fewest elements that are worth one."""
    most_known_stride: Annotated[int, Measured(8), Reasoned(1)]
    """Lanes up to this far apart load contiguously and shuffle."""
    most_known_run: Annotated[int, Reasoned(16), Reasoned(0)]
    """Runs up to this long get a tile of their own length."""
    most_known_column: Annotated[int, Measured(31), Reasoned(0)]
    """That for runs read side by side, whose last tile then has no spare loads."""

    # ---- Panels of columns

    least_columns: Annotated[int, Measured(5), Reasoned(8)]
    """Fewer are gathered, unless their rows touch."""
    most_grouped: Annotated[int, Measured(160), Reasoned(16)]
    """The longest runs that count as columns, where another reduced axis goes down past them."""
    least_panel_bytes: Annotated[int, Measured(2048), Reasoned(512)]
    """The narrowest that rows are cut into panels. On a GPU, one block message of float32."""
    least_cached_panel: Annotated[int, Measured(64), Reasoned(64)]
    """That in columns, for inputs in cache: no prefetcher has to follow their rows."""
    least_line_bytes: Annotated[int, Measured(2048), Reasoned(512)]
    """Narrower rows are joined into lines."""
    panel_slots: Annotated[int, Measured(16384), Reasoned(1024)]
    """The most column states in local memory."""
    mapped_columns: Annotated[int, Measured(1024), Reasoned(1024)]
    mapped_line_bytes: Annotated[int, Measured(1024), Reasoned(512)]
    """Those two for GroupNorm, whose second pass reads local memory for every element."""
    block_lines: Annotated[int, Measured(16), Reasoned(512)]
    """Lines that a sub-group reads before it turns to its next strip. On the CPU, more lines are
    more streams than the prefetchers follow."""

    def known_run(self, size: int, elements: int, side_by_side: bool = False) -> int:
        """The run size to build a kernel for, or else zero."""
        most = self.most_known_column if side_by_side else self.most_known_run
        return size if size <= most and elements >= self.least_specialised else 0


def _column(number: int) -> Tuning:
    return Tuning(*(row.__metadata__[number].value for row in Tuning.__annotations__.values()))


CPU_TUNING, GPU_TUNING = _column(0), _column(1)
