"""The work-group reduce alone, beside that of dpctl 0.21; and the moments update alone."""

import json
import math
from collections import defaultdict
from pathlib import Path
from typing import Any

import dpctl
from tabulate import tabulate

from tools import sycl_program

from . import report
from .settings import Settings

_DPCTL_HEADERS = ".venv-previous/lib/*/site-packages/dpctl/tensor/libtensor/include"


def run(queue: dpctl.SyclQueue, settings: Settings) -> None:
    (headers,) = Path(__file__).parents[1].glob(_DPCTL_HEADERS)
    program = settings.folder.resolve() / "group_reduce"
    sycl_program.build(
        Path(__file__).with_suffix(".cpp"), program, "-std=c++20", f"-isystem{headers}"
    )
    finished = sycl_program.run(program)
    finished.check_returncode()
    lines = [json.loads(line) for line in finished.stdout.splitlines()]

    cases: dict[str, dict[str, Any]] = defaultdict(dict)
    for line in lines:
        if "method" in line:
            cases[f"{line['operator']}, {line['items']} items"][line["method"]] = line
    rows = []
    for case, methods in cases.items():
        if not all(
            math.isclose(m["result"], methods["dpctl"]["result"], rel_tol=1e-4)
            for m in methods.values()
        ):
            raise SystemExit(f"the methods disagree on {case}: {methods}")
        rows.append(
            {"case": case}
            | {f"{name} ms": 1e3 * m["seconds"] for name, m in methods.items()}
            | {f"{name} ns": 1e9 * m["latency"] for name, m in methods.items()}
        )
    targets = [
        report.Target(
            f"{what}: dpctl / all items",
            2,
            {c: m["dpctl"][key] / m["all items"][key] for c, m in cases.items()},
        )
        for what, key in (("throughput", "seconds"), ("latency", "latency"))
    ]
    over_built_in = {
        case: methods["commutative"]["seconds"] / methods["built-in"]["seconds"]
        for case, methods in cases.items()
        if "built-in" in methods
    }
    targets.append(report.Target("throughput: commutative / built-in", 2, over_built_in, True))
    print("ms: 2^24 elements, one for each item. ns: one reduction by one work-group.")
    report.write(settings.folder / "group_reduce", queue.sycl_device.name, rows, targets, lines)
    print(tabulate([line for line in lines if "update" in line], "keys", "github", floatfmt=".3g"))
