"""What can be checked on the shipped SPIR-V without a GPU compiler."""

import re

import pytest

from dpreduce._compile import compiler, packing, spirv
from dpreduce._runtime.loader import MODULES, built_in_module, built_in_names


def test_only_float64_kernels_need_float64():
    needing = {name for name in built_in_names() if spirv.uses_float64(built_in_module(name))}
    assert needing
    assert needing <= {name for name in built_in_names() if re.search("float64|complex128", name)}


def test_no_module_needs_a_device_library():
    assert not [
        name for name in built_in_names() if spirv.unresolved_imports(built_in_module(name))
    ]


def work_group_barriers(kernel):
    op_constant, op_control_barrier, work_group_scope = 43, 224, 2
    module = built_in_module(kernel)
    constants = {name: value for _, name, value, *_ in spirv.instructions(module, op_constant)}
    scopes = [constants[scope] for scope, *_ in spirv.instructions(module, op_control_barrier)]
    return scopes.count(work_group_scope)


@pytest.mark.parametrize(
    ("kernels", "barriers"),
    [
        ("[!g]*_rows_*", 1),
        ("*_merge_*", 1),
        ("*_items_*", 0),
        ("*_segments_as_*", 0),
        ("group_norm_channels_first_*", 2),  # The second one shares the result.
        ("group_norm_backward_rows_*", 2),
    ],
)
def test_a_work_group_reduce_has_one_barrier_or_two(kernels, barriers):
    assert set(map(work_group_barriers, built_in_names(kernels))) == {barriers}


def test_packing_keeps_a_fresh_module_as_it_is():
    source = "#include <dpreduce/core/kernel.hpp>\nDPREDUCE_KERNEL(k, long, (float* x), *x *= -3)"
    module = compiler.compile_kernels(source, [f"-I{MODULES.parent}/include"]).modules["k"]
    assert packing.unpack(packing.pack(module)) == module


def test_the_kernels_leave_room_in_a_wheel_of_20_megabytes():
    assert sum(path.stat().st_size for path in MODULES.iterdir()) < 19e6


def test_a_call_into_a_device_library_fails_the_build():
    source = (
        "#include <cmath>\n#include <dpreduce/core/kernel.hpp>\n"
        "DPREDUCE_KERNEL(k, long, (float* x), *x = std::lgamma(*x))\n"
    )
    with pytest.raises(compiler.CompileError, match="k calls lgammaf"):
        compiler.compile_kernels(source, [f"-I{MODULES.parent}/include"])
