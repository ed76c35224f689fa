"""Compiling, and the cache of its results. A stand-in compiler keeps most of these quick."""

import errno
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest

import dpreduce as dr
from dpreduce._compile import compiler, disk_cache
from dpreduce._compile.entry_points import Entry
from dpreduce._compile.unit import Unit

from ..arrays import put


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home with spaces"))
    return tmp_path / "home with spaces/dpreduce"


@pytest.fixture
def header(tmp_path):
    path = tmp_path / "header.hpp"
    path.write_text("first")
    time.sleep(0.02)  # A file's time is coarser than the clock.
    return path


@pytest.fixture
def fake_compiler(folder, header):
    def compile_kernels(source, options):
        return compiler.Compiled({"kernel": source.encode() + os.urandom(2000)}, [str(header)])

    with mock.patch.object(compiler, "compile_kernels", side_effect=compile_kernels) as stand_in:
        yield stand_in


def module_of(source, *options):
    """As a new process would get it."""
    return Unit(source, source, {Entry("kernel"): ""}, options).compiled([Entry("kernel")])[0]


SCRIPT = """
import dpreduce, dpnp, numpy, sys
from dpreduce._runtime import loader

def build(queue, code, *rest, build=loader.Kernel):
    print("SPIR-V" if code.startswith(b"\\x03\\x02\\x23\\x07") else "binary", file=sys.stderr)
    return build(queue, code, *rest)

loader.Kernel = build
x = dpnp.asarray([-3, 2, 4], dtype="i4", device="cpu")
print(dpreduce.sum(x), flush=True)
print(dpreduce.Reduction(numpy.add, 0, map=abs)(x))
"""


@pytest.mark.both_generations
def test_concurrent_processes_then_one_without_a_compiler(folder):
    def run(environment):
        command = [sys.executable, "-W", "ignore", "-c", SCRIPT]
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)

    no_compiler = os.environ | {"PATH": ""}
    refused = run(no_compiler)
    assert (refused.stdout, "apt install g++" in refused.stderr) == ("3\n", True)
    with ThreadPoolExecutor() as pool:
        assert [result.stdout for result in pool.map(run, [None, None])] == ["3\n9\n"] * 2
    assert folder.stat().st_mode & 0o777 == 0o700
    cached = run(no_compiler)
    assert (cached.stdout, cached.stderr) == ("3\n9\n", "binary\n" * 2)


def test_only_the_kernels_of_the_plan_are_compiled(queue, compiles):
    operator = dr.Reduction(np.bitwise_or, 0, name="few")
    x = put(np.ones((500, 3)), queue, np.uint16)
    (launch,) = dr.explain(operator, x, axis=1).launches
    ((source, _),) = (call.args for call in compiles.call_args_list)
    assert source.count("DPREDUCE_REDUCTION_KERNEL") == source.count(launch.kernel) == 1


def test_a_killed_compiler_is_an_error_and_leaves_nothing(folder, tmp_path):
    def install(program):
        program.write_text("#!/bin/sh\necho half > 0.spv\nkill -KILL $$\n")
        program.chmod(0o700)

    with (
        mock.patch.object(compiler, "_install_program", install),
        pytest.raises(dr.CompileError, match="compile ended with status -9"),
    ):
        module_of("a")
    assert not list(folder.iterdir())


def test_a_changed_header_is_noticed(fake_compiler, header):
    first = module_of("a")
    assert module_of("a") == first
    header.write_text("other")
    assert module_of("a") != first
    header.unlink()
    module_of("a")
    assert fake_compiler.call_count == 3


def test_a_header_that_changes_during_the_compile_is_not_vouched_for(fake_compiler, header):
    compile_kernels = fake_compiler.side_effect

    def compile_then_edit(*arguments):
        time.sleep(0.02)
        header.write_text("too late")
        return compile_kernels(*arguments)

    fake_compiler.side_effect = compile_then_edit
    assert module_of("a") != module_of("a")


def test_the_key_covers_source_options_flags_and_search_paths(fake_compiler, monkeypatch):
    assert module_of("a") == module_of("a") != module_of("b")
    module_of("a", "-DA")
    monkeypatch.setattr(compiler, "FLAGS", ("-O3",))
    module_of("a")
    monkeypatch.setenv("CPATH", "/elsewhere")
    module_of("a")
    assert fake_compiler.call_count == 5


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: b[:999] + bytes(9) + b[1008:]]
)
def test_a_damaged_entry_is_replaced(fake_compiler, folder, damage):
    module_of("a")
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert module_of("a") == module_of("a")
    assert fake_compiler.call_count == 2


def test_it_is_bounded_and_clears_what_a_killed_writer_left(fake_compiler, folder, monkeypatch):
    monkeypatch.setattr(disk_cache, "MOST_BYTES", 10_000)
    module_of("a")
    leftover = folder / "tmp1234"
    leftover.write_bytes(bytes(1000))
    os.utime(leftover, (0, 0))
    for number in range(10):
        module_of(str(number))
    assert not leftover.exists()
    assert 5_000 < sum(path.stat().st_size for path in folder.iterdir()) <= 10_000


def test_a_full_disk(fake_compiler, folder):
    full = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    with mock.patch("os.fdopen", side_effect=full):
        assert module_of("a").startswith(b"a")
    assert not list(folder.iterdir())


def test_a_home_that_cannot_be_written(fake_compiler, folder):
    folder.parent.write_text("Not even root can make a folder in here.")
    assert module_of("a").startswith(b"a")


def test_a_folder_that_others_can_write_is_not_trusted(fake_compiler, folder):
    planted = module_of("a")
    folder.chmod(0o777)
    assert module_of("a") != planted
