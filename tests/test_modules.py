"""What can be checked on the shipped SPIR-V without a GPU compiler."""

import re

import pytest

from dpreduce import _compiler, _spirv
from dpreduce._loader import MODULES


def test_only_float64_kernels_need_float64():
    paths = list(MODULES.glob("*.spv"))
    needing = {path.stem for path in paths if _spirv.uses_float64(path.read_bytes())}
    assert needing
    assert needing <= {path.stem for path in paths if re.search("float64|complex128", path.stem)}


def test_a_call_into_a_device_library_fails_the_build(tmp_path):
    source = tmp_path / "kernel.cpp"
    source.write_text(
        "#include <cmath>\n#include <dpreduce/kernel.hpp>\n"
        "DPREDUCE_KERNEL(k, long, (float* x), *x = std::lgamma(*x))\n"
    )
    with pytest.raises(_compiler.CompileError, match="k calls lgammaf"):
        _compiler.compile_kernels(_compiler.find_icpx(), source, [f"-I{MODULES.parent}/include"])


def test_a_missing_compiler_is_explained(monkeypatch):
    monkeypatch.delenv("DPREDUCE_ICPX", raising=False)
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("XDG_DATA_HOME", "/nowhere")
    with pytest.raises(_compiler.CompileError, match="set DPREDUCE_ICPX"):
        _compiler.find_icpx()
