"""Runs benchmark suites, and writes a table, JSON and a chart for each."""

import argparse
import random
from pathlib import Path

import dpctl

from dpreduce._diagnose.devices import default_device

from . import (
    backlog,
    custom,
    gaps,
    group_norm,
    group_reduce,
    hard_data,
    pytorch,
    reductions,
    scaling,
    sweep,
)
from .settings import Settings

SUITES = {
    "group_norm": group_norm.run,
    "pytorch": pytorch.run,
    "reductions": reductions.run,
    "gaps": gaps.run,
    "group_reduce": group_reduce.run,
    "custom": custom.run,
    "scaling": scaling.run,
    "hard_data": hard_data.run,
    "backlog": backlog.run,
    "sweep": sweep.run,
}

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("--suites", nargs="+", choices=SUITES, default=list(SUITES))
parser.add_argument("--match", default="", help="only cases that match this regular expression")
parser.add_argument("--rounds", type=int, default=3)
parser.add_argument("--folder", type=Path, default=Path("build/bench"))
parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="of the sweep")
arguments = parser.parse_args()

arguments.folder.mkdir(parents=True, exist_ok=True)
queue = dpctl.SyclQueue(default_device())
settings = Settings(arguments.folder, arguments.rounds, arguments.match, arguments.seed)
for suite in arguments.suites:
    SUITES[suite](queue, settings)
