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

from tabulate import tabulate

from dpreduce._device import LANES
from dpreduce._loader import built_in_module

from . import ocloc
from .gpu_check import VARIANTS

KERNELS = (
    *(
        f"{name}_{pattern}_float32"
        for name in ("sum", "min", "moments")
        for pattern in ("rows", "columns")
    ),
    "group_norm_channels_first_float32",
    "group_norm_channels_first_silu_float32",
    "group_norm_channels_last_float32",
)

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


def rows(kernel: str, device: str) -> Iterator[dict[str, Any]]:
    """The leanest loop of each pass; the others are for ragged ends and borders of channels."""
    listing = ocloc.build(built_in_module(kernel), device, VARIANTS[0]).listing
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
    parser.add_argument("--devices", nargs="+", default=["dg2", "bmg"])
    devices = parser.parse_args().devices
    print(f"ocloc {ocloc.require()}\n")
    table = [row for kernel in KERNELS for device in devices for row in rows(kernel, device)]
    print(tabulate(table, "keys", "github", floatfmt=".1f"))
    for row, kind in itertools.product(table, _COSTLY):
        is_own_to_silu = kind == "divisions" and "silu" in row["kernel"] and row["loop"] == "write"
        if row[kind] >= row["elements"] * (1 + is_own_to_silu):
            sys.exit(f"{row['kernel']} on {row['device']} has {kind} for each element")


if __name__ == "__main__":
    main()
