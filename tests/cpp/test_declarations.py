"""The planners and the kernels agree on every argument struct, state size and strip width."""

import itertools
import subprocess

import numpy as np

import dpreduce as dr
from dpreduce._diagnose.reference.reductions import EXTREMES
from dpreduce._plan.columns import most_lane_columns
from dpreduce._plan.plan import pack
from tools import gap_workloads, workloads
from tools.gpus import GPUS
from tools.toolchain import find_icpx
from tools.workloads import PATTERNS, View

from ..manual import ROOT

# A named tuple has a method of this name.
IN_CPP = {"tasks.total": "tasks.count", "teams.total": "teams.count"}


def compile_errors(lines, folder):
    """The lines see the arguments of each built-in kernel as `<kernel>_struct`."""
    head = ['#include "table.hpp"', "#undef DPREDUCE_KERNEL"]
    head.append("#define DPREDUCE_KERNEL(name, Struct, ...) using JOIN(name, struct) = Struct;")
    for table in ("sum", "prod", "mean", "moments", "logsumexp", "count_nonzero"):
        head.append(f'#include "{table}.cpp"')
    head += ["#undef ROW", "#define ROWS_all ROWS_sum ROWS_prod ROWS_extreme ROWS_places \\"]
    head += ["ROWS_count ROWS_mean ROWS_moments ROWS_logsumexp ROWS_norm ROWS_vecdot \\"]
    head += ["ROWS_average ROWS_weighted"]
    variants = [("group_norm", "float32"), ("group_norm_backward", "float32"), ("gaps", "all")]
    for table, variant in (*(("extremes", name) for name in EXTREMES), *variants):
        head += [f"#define VARIANT {variant}", f'#include "{table}.cpp"', "#undef VARIANT"]
    source = folder / "declarations.cpp"
    source.write_text("\n".join([*head, *lines]))
    options = ["-std=c++20", "-fsycl", "-fsycl-device-only", "-fsyntax-only", "-w"]
    command = [find_icpx(), *options, f"-I{ROOT}/sycl_src/kernels", f"-I{dr.get_include()}", source]
    stderr = subprocess.run(command, capture_output=True, text=True, check=False).stderr
    return [line for line in stderr.splitlines() if "error:" in line]


def members(struct, path="", offset=0):
    """The path and the offset of each member that has a name, at any depth."""
    named = struct._asdict() if hasattr(struct, "_asdict") else struct
    for name, value in named.items() if isinstance(named, dict) else ():
        yield IN_CPP.get(path + name, path + name), offset
        yield from members(value, f"{path}{name}.", offset)
        offset += len(pack(value))


def claims_about(launch):
    struct = f"{launch.kernel}_struct"
    yield f"static_assert(sizeof({struct}) == {len(pack(launch.arguments))});"
    for path, offset in members(launch.arguments):
        yield f"static_assert(offsetof({struct}, {path}) == {offset});"


def test_every_member_is_where_the_host_puts_it(tmp_path):
    device, views = GPUS["Arc B580"], [View.of(pattern, 10**7) for pattern in PATTERNS]
    built_in = [*workloads.built_in_operators(False), *workloads.built_in_operators(True)]
    plans = [
        planner(model, last, "float32", device, **parameters)
        for planner in (workloads.group_norm_plan, workloads.backward_plan)
        for model, last in itertools.product(workloads.GROUP_NORMS, (False, True))
        for parameters in workloads.parameter_sets("float32")
    ]
    for operator, dtype in built_in:
        if dtype == np.float32 and operator.name in ("sum", "argmax"):
            plans += workloads.reduction_plans(operator, [dtype], views, device)
    with_gaps = [*gap_workloads.built_in_operators(False), *gap_workloads.built_in_operators(True)]
    for operator, dtypes in with_gaps:
        if dtypes[0] == np.float32:
            plans += gap_workloads.segment_plans(operator, dtypes, device)
    claims = {claim for plan in plans for one in plan.launches for claim in claims_about(one)}

    for kernels in {operator.kernels for operator, _ in built_in}:
        for name in (kernels.name("rows"), kernels.name("merge")):
            claims.add(f"static_assert(sizeof({name}_struct::State) == {kernels.state_bytes});")
    for kernels in {operator.kernels for operator, _ in with_gaps}:
        for name in (kernels.name("segments"), kernels.name("merge_segments")):
            state = f"decltype({name}_struct::op)::State"
            claims.add(f"static_assert(sizeof({state}) == {kernels.state_bytes});")
    for (operator, dtype), registers in itertools.product(built_in, (48, 64, 128)):
        types = f"std::byte[{dtype.itemsize}], {operator.kernels.name('columns')}_struct::State"
        columns = most_lane_columns(dtype.itemsize, operator.kernels.state_bytes, registers)
        claims.add(f"static_assert(most_lane_columns<{types}>({registers}) == {columns});")
    planted = "static_assert(offsetof(sum_rows_float32_struct, kept) == 0);"
    (error,) = compile_errors([*claims, planted], tmp_path)
    assert "kept) == 0" in error
