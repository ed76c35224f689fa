"""With no command, runs GroupNorm on the best device, checks it against NumPy, and times it."""

import argparse

from ._compiler import fetched_prefix
from ._demo import demo
from ._toolchain import fetch_compiler

parser = argparse.ArgumentParser(prog="python -m dpreduce", description=__doc__)
parser.set_defaults(run=demo)
commands = parser.add_subparsers(title="commands")
fetch = commands.add_parser("fetch-compiler", help="install DPC++ (3 GB), for custom reductions")
fetch.set_defaults(run=lambda: fetch_compiler(fetched_prefix()))
parser.parse_args().run()
