"""Counts the instructions in the loops over full tiles, as Intel's GPU compiler builds them.

A figure is per element of one item; each instruction works on all 16 lanes. A loop's count includes
every side of its branches, but no loop inside it. Fails if a loop has a costly instruction for each
element.
"""

import argparse
import re
from collections.abc import Iterator
from typing import NamedTuple

from tabulate import tabulate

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

_BLOCK_MESSAGE = r"{}\.ugm\.d32(?:x(\d+))?t\.a64"
_COSTLY = {
    "divisions": r"\bmath\.(inv|fdiv|invm|idiv|iqot|irem)",
    "wide multiplies": r"\bmach\b|\bmul\b.*:u?q\b",
    "integer compares": r"\bcmp\b.*:u?[dqw]\b",
}


class Loop(NamedTuple):
    instructions: list[str]

    def elements(self, access: str) -> int:
        """That an item moves with block messages, of 32 bits each."""
        words = re.findall(_BLOCK_MESSAGE.format(access), "\n".join(self.instructions))
        return sum(int(count or 1) for count in words) // 16

    def count(self, pattern: str) -> int:
        return sum(bool(re.search(pattern, line)) for line in self.instructions)


def loops(listing: str) -> Iterator[Loop]:
    """Each loop, without those inside it. A loop runs from a label to the last jump back to it."""
    lines = [line.partition("//")[0].strip() for line in listing.splitlines()]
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


def rows(kernel: str, device: str) -> Iterator[dict[str, object]]:
    listing = ocloc.build(built_in_module(kernel), device, VARIANTS[0]).listing
    for loop in loops(listing):
        if elements := loop.elements("load"):
            yield {
                "kernel": kernel,
                "device": device,
                "loop": "write" if loop.elements("store") else "fold",
                "elements": elements,
                "instructions": len(loop.instructions),
                "per element": len(loop.instructions) / elements,
            } | {name: loop.count(pattern) for name, pattern in _COSTLY.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--devices", nargs="+", default=["dg2", "bmg"])
    devices = parser.parse_args().devices
    print(f"ocloc {ocloc.require()}\n")
    table = [row for kernel in KERNELS for device in devices for row in rows(kernel, device)]
    print(tabulate(table, "keys", "github", floatfmt=".1f"))


if __name__ == "__main__":
    main()
