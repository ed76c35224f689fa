"""The header as C++ users get it. These do not depend on the dpctl generation."""

import subprocess
import sys
from pathlib import Path

import pytest

import dpreduce
from dpreduce._compiler import find_icpx
from tools import sycl_program

SOURCE = Path(__file__).with_name("group_reduce.cpp")


def test_against_a_sequential_fold(tmp_path):
    sycl_program.build(SOURCE, tmp_path / "check", "-std=c++17", "-Wall", "-Wextra", "-Werror")
    result = sycl_program.run(tmp_path / "check")
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr


@pytest.mark.soak
def test_under_the_device_address_sanitizer(tmp_path):
    # The CPU compiler garbles three-byte structs that are passed to a function it has not inlined.
    inline = ("-mllvm", "-inline-threshold=10000")
    sycl_program.build(
        SOURCE, tmp_path / "check", "-g", "-Xarch_device", "-fsanitize=address", *inline
    )
    result = sycl_program.run(tmp_path / "check")
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr
    assert "out-of-bounds" in sycl_program.run(tmp_path / "check", "--starve-scratch").stderr


def test_the_example_builds_through_find_package(tmp_path):
    cmake = Path(sys.executable).with_name("cmake")
    settings = [
        f"-DCMAKE_CXX_COMPILER={find_icpx()}",
        f"-Ddpreduce_ROOT={Path(dpreduce.get_include()).parent}",
    ]
    example = Path(__file__).parents[2] / "examples/group_reduce"
    subprocess.run([cmake, "-S", example, "-B", tmp_path, *settings], check=True)
    subprocess.run([cmake, "--build", tmp_path], check=True)
    assert sycl_program.run(tmp_path / "decimal").stdout == "314159265358979323\n"
