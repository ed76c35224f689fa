"""With no command, runs GroupNorm once, checks it against NumPy, and times it."""

import argparse
import math
import sys

from ._diagnose import bench, check, demo
from ._diagnose.devices import open_queue, print_setting


def _parser() -> argparse.ArgumentParser:
    on_device = argparse.ArgumentParser(add_help=False)
    on_device.add_argument(
        "--device",
        default=argparse.SUPPRESS,
        help="a filter string, such as level_zero:gpu:0; by default, the device that dpnp uses",
    )
    parser = argparse.ArgumentParser("python -m dpreduce", None, __doc__, parents=[on_device])
    commands = parser.add_subparsers(title="commands", dest="command")
    commands.add_parser("check", parents=[on_device], help=check.__doc__)
    commands.add_parser("bench", parents=[on_device], help=bench.__doc__).add_argument(
        "--most-mb", type=float, default=math.inf, help="leaves out larger inputs"
    )
    return parser


def main() -> bool:
    arguments = _parser().parse_args()
    print_setting()
    queue = open_queue(getattr(arguments, "device", None))
    if arguments.command == "bench":
        bench.bench(queue, 1e6 * arguments.most_mb)
        return True
    return check.check(queue) if arguments.command == "check" else demo.demo(queue)


sys.exit(not main())
