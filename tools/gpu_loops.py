"""Counts the instructions in the loops over full tiles, as Intel's GPU compiler builds them.

A figure is per element of one item; each instruction works on all 16 lanes. A loop's count includes
every side of its branches, but no loop inside it. Fails if a loop has a costly instruction for each
element, other than the one hardware reciprocal in the definition of SiLU.
"""

import argparse
import itertools
import re
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from tabulate import tabulate

from dpreduce._diagnose.measure.models import MODEL_SHAPES
from dpreduce._plan.builtins import BUILTINS, Request
from dpreduce._plan.device import LANES, Device
from dpreduce._plan.plan import Launch
from dpreduce._plan.reduction import plan_reduction
from dpreduce._runtime.loader import built_in_module

from . import ocloc, workloads
from .gpus import PRODUCTS
from .workloads import View

FUNCTIONS = ("sum", "min", "mean", "var", "prod", "logsumexp")

_BLOCK_MESSAGE = r"{}\.ugm\.d(\d+)x(\d+)t\.a64"
_COSTLY = {
    "divisions": r"\bmath\.(inv|fdiv|invm|idiv|iqot|irem)",
    "wide multiplies": r"\bmach\b|\bmul\b.*:u?q\b",
    "integer compares": r"\bcmp\b.*:u?[dqw]\b",
}


class Loop(NamedTuple):
    instructions: list[str]

    def elements(self, access: str) -> int:
        """How many float32 an item moves with block messages."""
        messages = re.findall(_BLOCK_MESSAGE.format(access), "\n".join(self.instructions))
        return sum(int(bits) * int(count) for bits, count in messages) // (32 * LANES)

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


def launches(device: Device) -> Iterator[Launch]:
    """The main launch of some large float32 calls."""
    float32 = np.dtype(np.float32)
    for name, pattern in itertools.product(FUNCTIONS, ("long rows", "columns")):
        operator = BUILTINS[name](Request(name, float32, device.has_float64))
        problem = workloads.reduction_problem(operator, [float32], View.of(pattern, 10**8))
        yield plan_reduction(problem, device).launches[0]
    parameters = {"weight_dtype": float32, "bias_dtype": float32}
    for last, activation in ((False, None), (False, "silu"), (True, None)):
        yield workloads.group_norm_plan(
            MODEL_SHAPES[0], last, "float32", device, activation=activation, **parameters
        ).launches[-1]


def rows(launch: Launch, device: str) -> Iterator[dict[str, Any]]:
    """The leanest loop of each pass; the others are for ragged ends and borders of channels."""
    kernel = launch.kernel
    listing = ocloc.build(built_in_module(kernel), device, ocloc.Variant.of(launch)).listing
    reading = [loop for loop in loops(listing) if loop.elements("load")]
    for name in ("fold", "write") if kernel.startswith("group_norm") else ("fold",):
        own = (loop for loop in reading if bool(loop.elements("store")) == (name == "write"))
        loop = min(own, key=lambda loop: len(loop.instructions))
        yield {
            "kernel": kernel,
            "device": device,
            "loop": name,
            "elements": loop.elements("load"),
            "instructions per element": len(loop.instructions) / loop.elements("load"),
        } | {kind: loop.count(pattern) for kind, pattern in _COSTLY.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--devices", nargs="+", choices=PRODUCTS, default=["dg2", "bmg"])
    devices = parser.parse_args().devices
    print(f"ocloc {ocloc.require()}\n")
    table = [row for d in devices for launch in launches(PRODUCTS[d]) for row in rows(launch, d)]
    print(tabulate(table, "keys", "github", floatfmt=".1f"))
    for row, kind in itertools.product(table, _COSTLY):
        is_own_to_silu = kind == "divisions" and "silu" in row["kernel"] and row["loop"] == "write"
        if row[kind] >= row["elements"] * (1 + is_own_to_silu):
            sys.exit(f"{row['kernel']} on {row['device']} has {kind} for each element")


if __name__ == "__main__":
    main()
