"""The header as C++ users get it. These do not depend on the dpctl generation."""

import os
import subprocess
from pathlib import Path

import pytest

from tools import sycl_program
from tools.toolchain import find_icpx

from .. import manual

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


def test_the_manual_can_be_followed_to_the_letter(tmp_path):
    """In a stand-in for the checkout, and with nothing of this process's environment."""
    (tmp_path / "build").mkdir()
    (tmp_path / ".toolchain").symlink_to(find_icpx().parents[1])
    for name in (".venv", "dpreduce", "examples"):
        (tmp_path / name).symlink_to(manual.ROOT / name)
    (script,) = manual.blocks(manual.ROOT / "docs/cpp.md", "sh")
    environment = {"PATH": os.environ["PATH"]}
    output = subprocess.check_output(
        ["sh", "-ec", script], cwd=tmp_path, env=environment, text=True
    )
    assert output.splitlines().count("314159265358979323") == 2
