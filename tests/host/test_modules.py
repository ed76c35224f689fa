"""What can be checked on the shipped SPIR-V without a GPU compiler."""

import re

import pytest

from dpreduce._compile import compiler, spirv
from dpreduce._runtime.loader import MODULES


def test_only_float64_kernels_need_float64():
    paths = list(MODULES.glob("*.spv"))
    needing = {path.stem for path in paths if spirv.uses_float64(path.read_bytes())}
    assert needing
    assert needing <= {path.stem for path in paths if re.search("float64|complex128", path.stem)}


def test_no_module_needs_a_device_library():
    assert not [p.stem for p in MODULES.glob("*.spv") if spirv.unresolved_imports(p.read_bytes())]


def work_group_barriers(kernel):
    op_constant, op_control_barrier, work_group_scope = 43, 224, 2
    module = (MODULES / f"{kernel}.spv").read_bytes()
    constants = {name: value for _, name, value, *_ in spirv.instructions(module, op_constant)}
    scopes = [constants[scope] for scope, *_ in spirv.instructions(module, op_control_barrier)]
    return scopes.count(work_group_scope)


@pytest.mark.parametrize(
    ("kernels", "barriers"),
    [
        ("[!g]*_rows_*", 1),
        ("*_merge_*", 1),
        ("*_items_*", 0),
        ("group_norm_channels_first_*", 2),  # The second one shares the result.
        ("group_norm_backward_rows_*", 2),
    ],
)
def test_a_work_group_reduce_has_one_barrier_or_two(kernels, barriers):
    assert {work_group_barriers(p.stem) for p in MODULES.glob(f"{kernels}.spv")} == {barriers}


def test_a_call_into_a_device_library_fails_the_build():
    source = (
        "#include <cmath>\n#include <dpreduce/core/kernel.hpp>\n"
        "DPREDUCE_KERNEL(k, long, (float* x), *x = std::lgamma(*x))\n"
    )
    with pytest.raises(compiler.CompileError, match="k calls lgammaf"):
        compiler.compile_kernels(source, [f"-I{MODULES.parent}/include"])
