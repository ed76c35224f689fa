"""Every built-in kernel runs, and agrees with NumPy."""

import itertools
import subprocess
from unittest import mock

import dpnp
import numpy as np
import pytest

import dpreduce as dr
from dpreduce import _compiler, _program
from dpreduce._builtins import BUILTINS, Request, totals_directly
from dpreduce._loader import MODULES
from dpreduce._reference.reductions import DTYPES, EXTREMES, FUNCTIONS, check, random_data, takes

from .arrays import put
from .devices import MINIATURES, planning_for

PAIRS = [pair for pair in itertools.product(FUNCTIONS, DTYPES) if takes(*pair)]
PATTERNS = [((2, 4501), 1), ((301, 37), 0), ((70, 21), 1)]


def check_every_pattern(queue, name, dtype, has_float64=True):
    with mock.patch.object(_program, "load_kernel", wraps=_program.load_kernel) as load:
        for shape, axis in PATTERNS:
            # Rows that are upside down are merged by a second launch on any device.
            x = put(random_data(name, shape, dtype), queue)[::-1]
            check(name, x, axis, has_float64=has_float64)
    return {call.args[1].kernel for call in load.call_args_list}


@pytest.mark.parametrize(("name", "dtype"), PAIRS)
def test_every_kernel(queue, name, dtype):
    with planning_for(MINIATURES["small cpu"]):
        kernels = check_every_pattern(queue, name, dtype)
    for pattern in ("rows", "columns", "items", "merge"):
        assert any(f"_{pattern}_" in kernel for kernel in kernels)


@pytest.mark.parametrize(
    ("name", "dtype"), [p for p in PAIRS if p[1] not in ("float64", "complex128")]
)
def test_every_kernel_as_on_a_gpu_without_float64(queue, name, dtype):
    with planning_for(MINIATURES["small gpu"]._replace(has_float64=False)):
        kernels = check_every_pattern(queue, name, dtype, has_float64=False)
    assert not any("float64" in kernel for kernel in kernels)


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_wide_kernels_as_on_a_gpu(queue, name, dtype):
    if takes(name, dtype):
        with planning_for(MINIATURES["small gpu"]):
            check_every_pattern(queue, name, dtype)
    else:
        with pytest.raises(TypeError, match="takes real numbers"):
            getattr(dr, name)(put([1], queue, dtype))


@pytest.mark.parametrize(("name", "dtype"), [p for p in PAIRS if p[0] != "minmax"])
def test_result_dtypes_are_those_of_dpnp(queue, name, dtype):
    x = put(np.ones(3), queue, dtype)
    request = Request(name, x.dtype, queue.sycl_device.has_aspect_fp64)
    assert BUILTINS[name](request).result_dtypes == (getattr(dpnp, name)(x).dtype,)


def every_operator():
    dtypes = [np.dtype(dtype) for dtype in DTYPES]
    for (name, dtype), has_float64 in itertools.product(PAIRS, (False, True)):
        yield BUILTINS[name](Request(name, np.dtype(dtype), has_float64))
    for name, dtype, result in itertools.product(("sum", "prod"), dtypes, dtypes):
        if totals_directly(dtype, result):
            yield BUILTINS[name](Request(name, dtype, True, result))


def test_the_host_asks_for_exactly_the_kernels_that_ship():
    patterns = ("rows", "columns", "items", "merge")
    others = ("group_norm_", "copy_", "plain_", "atomic_")
    wanted = {op.kernels.name(pattern) for op in every_operator() for pattern in patterns}
    assert wanted == {p.stem for p in MODULES.glob("*.spv") if not p.stem.startswith(others)}


def test_the_host_knows_the_size_of_every_state(tmp_path):
    tables = MODULES.parents[1] / "sycl_src/kernels"
    lines = ['#include "table.hpp"', "#undef DPREDUCE_KERNEL"]
    lines.append("#define DPREDUCE_KERNEL(...)")  # Leaves only the type of each one's arguments.
    for table in ("sum", "prod", "moments", "logsumexp", "count_nonzero"):
        lines.append(f'#include "{table}.cpp"')
    for variant in EXTREMES:
        lines += [f"#define VARIANT {variant}", '#include "extremes.cpp"', "#undef VARIANT"]
    for kernels in {op.kernels for op in every_operator()}:
        for name in (kernels.name("rows"), kernels.name("merge")):
            lines.append(
                f"static_assert(sizeof({name}_arguments::State) == {kernels.state_bytes});"
            )
    source = tmp_path / "sizes.cpp"
    source.write_text("\n".join(lines))
    options = ["-std=c++20", "-fsycl", "-fsycl-device-only", "-fsyntax-only", "-w"]
    command = [_compiler.find_icpx(), *options, f"-I{tables}", f"-I{dr.get_include()}", source]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
