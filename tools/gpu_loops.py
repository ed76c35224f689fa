"""Counts the instructions in the loops over full tiles, as Intel's GPU compiler builds them.

A figure is per element of one item; each instruction works on all 16 lanes. A loop's count includes
every side of its branches, but no loop inside it. Fails if a loop has a costly instruction for each
element, other than the one hardware reciprocal in the definition of SiLU.
"""

import argparse
import itertools
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from tabulate import tabulate

from dpreduce._diagnose.measure.models import Model
from dpreduce._plan.builtins import BUILTINS, Request
from dpreduce._plan.device import LANES, Device
from dpreduce._plan.plan import Launch, Stage
from dpreduce._plan.reduction import plan_reduction
from dpreduce._runtime.loader import built_in_module

from . import ocloc, workloads
from .gpus import PRODUCTS
from .workloads import View

FUNCTIONS = {
    "float32": ("sum", "min", "argmax", "mean", "var", "prod", "logsumexp"),
    "float16": ("sum", "min", "var"),
    "bfloat16": ("sum", "min", "var"),
    "int8": ("sum", "min", "var"),
}

_REALS = ("float32", "float16", "bfloat16")

_VIEWS = {
    title: View((2**15, 2**12), (1, 1), (axis,)) for title, axis in (("rows", 1), ("columns", 0))
}

# Its groups are too large to stay in registers, so that each pass is a loop.
_STREAMED = Model("", (1, 128, 512, 512), groups=8)

_BLOCK_MESSAGE = r"{}\.ugm\.d(\d+)x(\d+)t\.a64"
_COSTLY = {
    "divisions": r"\bmath\.(inv|fdiv|invm|idiv|iqot|irem)",
    "wide multiplies": r"\bmach\b|\bmul\b.*:u?q\b",
    "integer compares": r"\bcmp\b.*:u?[dqw]\b",
}


class Loop(NamedTuple):
    instructions: list[str]

    def messages(self, access: str) -> list[int]:
        """The bytes that each of its block messages moves for one lane."""
        found = re.findall(_BLOCK_MESSAGE.format(access), "\n".join(self.instructions))
        return [int(bits) * int(count) // (8 * LANES) for bits, count in found]

    def count(self, pattern: str) -> int:
        return sum(bool(re.search(pattern, line)) for line in self.instructions)


def loops(listing: str) -> Iterator[Loop]:
    """Each loop, without those inside it. A loop runs from a label to the last jump back to it."""
    lines = [line.strip() for line in listing.splitlines()]
    labels = {line[:-1]: number for number, line in enumerate(lines) if line.endswith(":")}
    ends = {
        labels[label]: number
        for number, line in enumerate(lines)
        for label in re.findall(r"\bL\d+\b(?!:)", line)
        if labels[label] < number
    }
    for start, end in sorted(ends.items()):
        inner = {n for a, b in ends.items() if start < a and b < end for n in range(a, b + 1)}
        own = (lines[n] for n in range(start, end + 1) if n not in inner)
        yield Loop([line for line in own if line and not line.endswith(":")])


class Pass(NamedTuple):
    launch: Launch
    dtype: np.dtype
    writes: bool = False
    inputs: int = 1


def passes(device: Device) -> Iterator[tuple[str, list[Pass]]]:
    """Some large calls, each with its passes over the elements."""
    for dtype in map(np.dtype, FUNCTIONS):
        for name, (title, view) in itertools.product(FUNCTIONS[dtype.name], _VIEWS.items()):
            operator = BUILTINS[name](Request(name, dtype, has_float64=False))
            problem = workloads.reduction_problem(operator, [dtype], view)
            launch = plan_reduction(problem, device).launches[0]
            yield f"{name}, {dtype}, {title}", [Pass(launch, dtype)]
    for dtype, last in itertools.product(map(np.dtype, _REALS), (False, True)):
        _, affine, _, with_pre_bias, _ = workloads.parameter_sets(dtype.name)
        layout = f"{dtype}, channels-{'last' if last else 'first'}"
        call, silu = (_STREAMED, last, dtype.name, device), {"activation": "silu"}
        for title, options in (
            (f"group_norm, {layout}", affine),
            (f"group_norm, {layout}, silu", affine | silu),
            (f"group_norm, {layout}, silu, pre_bias", with_pre_bias | silu),
        ):
            first, *_, writing = workloads.group_norm_plan(*call, **options).launches
            yield title, [Pass(first, dtype), Pass(writing, dtype, writes=True)]
        for title, options in ((layout, affine), (f"{layout}, silu", affine | silu)):
            launches = workloads.backward_plan(*call, **options).launches
            stages = {launch.access.stage: launch for launch in reversed(launches)}
            summing, writing = (stages[stage] for stage in (Stage.SUM, Stage.WRITE))
            yield (
                f"backward, {title}",
                [Pass(summing, dtype, False, 2), Pass(writing, dtype, True, 2)],
            )


def main_loop(one: Pass, device: str) -> Loop:
    """The one with the widest loads, and of those the leanest. The others are for ragged ends."""
    variant = ocloc.Variant.of(one.launch, PRODUCTS[device].tuning)
    listing = ocloc.build(built_in_module(one.launch.kernel), device, variant).listing
    return min(
        (
            loop
            for loop in loops(listing)
            if loop.messages("load") and bool(loop.messages("store")) == one.writes
        ),
        key=lambda loop: (-min(loop.messages("load")), len(loop.instructions)),
    )


def cell(call: str, its_passes: list[Pass], device: str) -> tuple[str, int]:
    """The instructions per element of each pass, and the bytes per lane of the narrowest load."""
    counts, widths = [], []
    for one in its_passes:
        loop = main_loop(one, device)
        elements = sum(loop.messages("load")) // (one.inputs * one.dtype.itemsize)
        for kind, pattern in _COSTLY.items():
            is_own_to_silu = (
                kind == "divisions" and "silu" in call and (one.writes or one.inputs > 1)
            )
            if loop.count(pattern) >= elements * (1 + is_own_to_silu):
                sys.exit(f"{one.launch.kernel} on {device} has {kind} for each element")
        counts.append(len(loop.instructions) / elements)
        widths += loop.messages("load")
    parts = " + ".join(f"{count:.1f}" for count in counts)
    return parts if len(counts) == 1 else f"{parts} = {sum(counts):.1f}", min(widths)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--devices", nargs="+", choices=PRODUCTS, default=["dg2", "bmg"])
    parser.add_argument("--match", default="", help="only calls that match this expression")
    arguments = parser.parse_args()
    print(f"ocloc {ocloc.require()}\n")
    table: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for device in arguments.devices:
        for call, its_passes in passes(PRODUCTS[device]):
            if re.search(arguments.match, call):
                counts, width = cell(call, its_passes, device)
                table[call] |= {"call": call, device: counts, f"bytes per lane, {device}": width}
    print(tabulate(table.values(), "keys", "github", disable_numparse=True))


if __name__ == "__main__":
    main()
