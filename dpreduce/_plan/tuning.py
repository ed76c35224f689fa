"""Every tuning value: each row has the CPU device's, then that of Intel's GPUs.

`Measured` values are from two cores of an AMD EPYC. `Reasoned` ones follow from the
hardware's figures or from the GPU compiler's output, and have never been timed.
"""

from collections.abc import Collection
from typing import Annotated, NamedTuple


class Measured(NamedTuple):
    value: float


class Reasoned(NamedTuple):
    value: float


class Tuning(NamedTuple):
    # ---- The hardware

    threads_per_unit: Annotated[int, Reasoned(1), Reasoned(8)]
    """How many sub-groups one compute unit runs at a time."""
    registers: Annotated[int, Measured(256), Reasoned(64)]
    """How many 32-bit values an item can hold; `gpu_tuning` sets this by architecture. The
    CPU has fewer registers, but spills to its first cache at little cost."""
    sub_groups: Annotated[int, Measured(1), Reasoned(32)]
    """The most sub-groups in a work-group. On the CPU, a barrier spills every live value."""
    lone_sub_groups: Annotated[int, Measured(1), Reasoned(8)]
    """How many sub-groups a work-group has if they do not cooperate."""
    lone_items: Annotated[int, Measured(1024), Reasoned(128)]
    """How many items a work-group has if each of them has one small task."""
    single_task: Annotated[bool, Measured(False), Reasoned(True)]
    """Whether each team has a single task. A GPU starts a work-group at next to no cost."""
    masks_are_slow: Annotated[bool, Measured(True), Reasoned(False)]
    """Whether a load or store that some lanes skip is much slower than one that all lanes make."""
    hardware_exp: Annotated[bool, Measured(False), Reasoned(True)]
    """Whether the device has an accurate exponential as an instruction."""
    argument_bytes: Annotated[int, Reasoned(3840), Reasoned(2048)]
    """The most that the driver lets one kernel's arguments take."""

    # ---- Memory

    block_messages: Annotated[bool, Measured(False), Reasoned(True)]
    """Whether a sub-group moves contiguous data with one address, and not one for each lane. The
    CPU compiler transposes what such a load brings."""
    prefetch_bytes: Annotated[int, Measured(8192), Reasoned(0)]
    """How far ahead to prefetch. Without prefetching, the CPU reads at full or at half speed, as
    the code happens to lie. On a GPU, other threads hide the latency."""
    most_requested_bytes: Annotated[int, Reasoned(64 << 10), Reasoned(0)]
    """The longest run, or strip of runs, that is prefetched whole while an earlier one is read."""
    cached_below_bytes: Annotated[int, Measured(16 << 20), Reasoned(0)]
    """Inputs below this size are likely in cache: they get no prefetching, and longer blocks."""
    core_cache_bytes: Annotated[int, Measured(1 << 20), Reasoned(0)]
    """Transposed loads are prefetched from this size on. The CPU's own prefetchers do not follow
    them, even through its shared cache."""
    least_streamed_run_bytes: Annotated[int, Measured(64 << 10), Reasoned(1 << 62)]
    """The shortest run that a sub-group cuts into streams, which cpu/streams.hpp describes."""
    least_streamed_panel_bytes: Annotated[int, Measured(16 << 10), Reasoned(1 << 62)]
    """The same for the rows of a panel."""

    # ---- Sharing out the work

    waves: Annotated[int, Measured(4), Reasoned(2)]
    """How many sub-groups to aim at for each hardware thread, so that none idles at the end."""
    least_fill: Annotated[float, Reasoned(0.8), Reasoned(0.8)]
    """Results are cut into pieces if they would keep a smaller share of the threads busy."""
    teams_per_thread: Annotated[int, Reasoned(16), Reasoned(1)]
    """With more teams than this for each hardware thread, a team takes several tasks."""
    least_share: Annotated[int, Measured(16384), Reasoned(256)]
    """The fewest elements that are worth a sub-group of their own. On a GPU that is one tile."""
    most_share: Annotated[int, Reasoned(16384), Reasoned(8192)]
    """A row gets more sub-groups than it takes to fill the device only to keep their shares below
    this. Longer shares would leave threads idle at the end, and shorter ones merge more often."""
    least_split_share: Annotated[int, Measured(600_000), Reasoned(128)]
    """The fewest elements that a sub-group must be left with for a second launch to be worth it. On
    the CPU that launch takes 7 us, and often far more to merge states that another core wrote."""
    free_scratch_bytes: Annotated[int, Reasoned(1_000_000), Reasoned(128 << 10)]
    """Partial states may take this much however small the input: it takes next to no time."""
    most_merged_by_last: Annotated[int, Reasoned(4096), Reasoned(0)]
    """The most partial states that the last work-group merges, which spares the second launch."""

    # ---- Reduced axes that are left to the second launch

    least_deferring: Annotated[int, Measured(1 << 18), Reasoned(1 << 20)]
    """The fewest elements for which deferring an axis is worth the second launch."""
    most_deferred: Annotated[int, Measured(160), Reasoned(16)]
    """The longest reduced axis that is better read as columns."""
    least_undeferred: Annotated[int, Measured(64), Reasoned(64)]
    """The fewest elements that the first launch must still fold into each state."""

    # ---- An item, or a few lanes, for each result

    most_alone: Annotated[int, Measured(32), Reasoned(16)]
    """The longest row or group that one item gathers by itself."""
    most_shared_by_lanes: Annotated[int, Measured(0), Reasoned(128)]
    """The longest row that a team of 2, 4 or 8 lanes gathers."""
    most_transposed: Annotated[int, Measured(160), Reasoned(0)]
    """The longest run that items read together, and swap by shuffles. A GPU gathers well enough."""
    most_transposed_group: Annotated[int, Measured(224), Reasoned(0)]
    """The largest group of GroupNorm that items read together. It exceeds `most_transposed`, since
    a group would cost a sub-group more than a row does."""
    most_interleaved_loads: Annotated[int, Measured(49), Reasoned(0)]
    """Runs that take no more loads than this when read side by side are not transposed."""
    most_side_by_side: Annotated[int, Measured(24), Reasoned(64)]
    """The longest columns that items take without local memory, however wide their matrix."""
    small_matrix_bytes: Annotated[int, Measured(128 << 10), Reasoned(0)]
    """Items also take the columns of a matrix up to this size, as it stays in cache."""
    small_wide_matrix_bytes: Annotated[int, Measured(40 << 10), Reasoned(0)]
    """Takes the place of `small_matrix_bytes` for a wide matrix that comes from memory."""
    most_shallow: Annotated[int, Measured(10), Reasoned(0)]
    """Items also take columns that come in runs up to this long: a panel has a cost for each."""
    gathering_strips: Annotated[int, Reasoned(16), Reasoned(1)]
    """The most strips in a task whose lanes lie far apart. The next line finds them in cache."""
    most_small_sample: Annotated[int, Measured(128), Reasoned(1 << 20)]
    """Larger channels-last samples get a work-group, however small their groups."""

    # ---- Kernels that are built for one shape

    least_specialised: Annotated[int, Reasoned(4096), Reasoned(0)]
    """The fewest elements that are worth a kernel of their own."""
    most_known_stride: Annotated[int, Measured(8), Reasoned(1)]
    """Lanes up to this far apart load contiguously and shuffle."""
    most_known_run: Annotated[int, Reasoned(16), Reasoned(0)]
    """Runs up to this long get a tile of their own length."""
    most_known_column: Annotated[int, Measured(31), Reasoned(0)]
    """Runs up to this long get a last tile with no spare loads, if they are read side by side."""

    # ---- Panels of columns

    least_columns: Annotated[int, Measured(5), Reasoned(8)]
    """Fewer columns are gathered, unless their rows touch."""
    most_grouped: Annotated[int, Measured(160), Reasoned(128)]
    """The longest runs that count as columns, where another reduced axis goes down past them."""
    least_panel_bytes: Annotated[int, Measured(256), Reasoned(256)]
    """The narrowest that rows are cut into panels. On a GPU, one wide strip of float32."""
    least_panel_share: Annotated[float, Measured(1 / 1024), Reasoned(0)]
    """Nor is a panel's row a smaller share of the input. The further away data come from, the
    longer a CPU must read on before it fetches them at full speed."""
    least_line_bytes: Annotated[int, Measured(2048), Reasoned(256)]
    """Narrower rows are joined into lines."""
    panel_slots: Annotated[int, Measured(16384), Reasoned(2048)]
    """The most column states in local memory."""
    most_widened_state_bytes: Annotated[int, Measured(0), Reasoned(64)]
    """With states up to this size, a lane folds several columns at a time, for wide loads."""
    block_bytes: Annotated[int, Measured(16 << 10), Reasoned(1 << 40)]
    """How far down a sub-group goes before it turns to its next strip. On the CPU, the next block
    is prefetched meanwhile, and both must fit in the first cache."""
    cached_block_bytes: Annotated[int, Measured(96 << 10), Reasoned(1 << 40)]
    """Takes the place of `block_bytes` for an input in cache. Longer blocks merge less often."""
    most_block_lines: Annotated[int, Measured(128), Reasoned(512)]
    """The most lines in a block, however short they are. No more than a stretch has elements."""

    # ---- Segments

    longest_middling_segment: Annotated[int, Measured(256), Reasoned(64)]
    """The longest run of neighbouring elements that is one item's, and not a sub-group's."""
    longest_piece: Annotated[int, Measured(32768), Reasoned(8192)]
    """The most neighbouring elements of a segment that one sub-group takes."""
    least_sorted_on_device: Annotated[int, Measured(1 << 62), Reasoned(1 << 18)]
    """The fewest labels that dpnp sorts sooner than NumPy. On the CPU device it never does."""

    # ---- GroupNorm

    holding_sub_groups: Annotated[int, Measured(1), Reasoned(64)]
    """The most sub-groups in a work-group that measures and writes a whole group."""
    held_share: Annotated[float, Measured(0), Reasoned(0.5)]
    """The share of an item's registers that holds elements from the first pass to the second."""
    most_unsplit_bytes: Annotated[int, Measured(1 << 20), Reasoned(1 << 20)]
    """Inputs up to this size take a single launch, even if it leaves threads idle."""
    written_lines: Annotated[int, Measured(4), Reasoned(512)]
    """How many lines a sub-group writes before it turns to its next strip. On the CPU they are
    those of so many streams."""
    least_measured_panel_bytes: Annotated[int, Measured(2048), Reasoned(128)]
    """The narrowest panels that a work-group measures and writes by itself, in a larger input."""
    mapped_columns: Annotated[int, Measured(1024), Reasoned(2048)]
    """Takes the place of `panel_slots`. On the CPU, the columns' maps must stay in first cache."""
    mapped_line_bytes: Annotated[int, Measured(1024), Reasoned(256)]
    """Takes the place of `least_line_bytes`, as each column of a line has a map to set."""
    least_measured_channel: Annotated[int, Measured(128), Reasoned(64)]
    """With a pre_bias, shorter channels are measured by a launch of their own, unless the input is
    small: a sub-group would spend most of its time between them."""
    keeps_inner_gradient: Annotated[bool, Measured(True), Reasoned(False)]
    """Whether the backward pass stores the gradient at the input of SiLU or GELU, where the result
    has the precision for it. Working it out twice costs a CPU more than that, and a GPU less."""

    def known_run(self, size: int, elements: int, side_by_side: bool = False) -> int:
        """The run size to build a kernel for, or else zero."""
        most = self.most_known_column if side_by_side else self.most_known_run
        return size if size <= most and elements >= self.least_specialised else 0


def _column(number: int) -> Tuning:
    return Tuning(*(row.__metadata__[number].value for row in Tuning.__annotations__.values()))


CPU_TUNING, GPU_TUNING = _column(0), _column(1)


def gpu_tuning(sub_group_sizes: Collection[int], max_work_group_size: int) -> Tuning:
    """The architectures with sub-groups of 8 have registers of 32 bytes, and the later ones of 64.

    Iris Xe, which alone has work-groups of only 512 items, spends a quarter of them on addresses.
    """
    if 8 not in sub_group_sizes:
        return GPU_TUNING._replace(registers=128)
    if max_work_group_size > 512:
        return GPU_TUNING
    return GPU_TUNING._replace(registers=48, most_widened_state_bytes=8)
