"""The cache of compiled operators. A stand-in compiler keeps most of these quick."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

from dpreduce._compiler import CompileError
from dpreduce._custom import cache


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home with spaces"))
    return tmp_path / "home with spaces/dpreduce"


@pytest.fixture
def compiler(folder):
    def compile_source(source):
        return {"kernel": source.encode() + os.urandom(2000)}, []

    with mock.patch.object(cache, "_compile", side_effect=compile_source) as stand_in:
        yield stand_in


def test_concurrent_processes_then_one_without_a_compiler(folder):
    script = (
        "import dpnp, numpy, dpreduce\n"
        "print(dpreduce.Reduction(numpy.add, 0, map=abs)(dpnp.arange(-3, 3, dtype='i4')))"
    )

    def run(environment):
        command = [sys.executable, "-c", script]
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)

    no_compiler = os.environ | {"DPREDUCE_ICPX": "/nowhere/icpx"}
    assert "python -m dpreduce fetch-compiler" in run(no_compiler).stderr
    with ThreadPoolExecutor() as pool:
        assert [result.stdout for result in pool.map(run, [None, None])] == ["9\n"] * 2
    assert [path.suffix for path in folder.iterdir()] == [".zip"]
    assert folder.stat().st_mode & 0o777 == 0o700
    assert run(no_compiler).stdout == "9\n"


def test_a_changed_header_is_noticed(folder, tmp_path):
    header = tmp_path / "odd $name #1.hpp"
    source = f'#include <dpreduce/kernel.hpp>\n#include "{header}"\n'
    source += "DPREDUCE_KERNEL(k, long, (int* x), *x = N)"
    header.write_text("#define N 1")
    first = cache.compile_cached(source)
    header.write_text("#define N 2")
    assert cache.compile_cached(source) != first
    header.unlink()
    with pytest.raises(CompileError, match="not found"):
        cache.compile_cached(source)


def test_the_key_covers_source_flags_and_compiler(compiler, monkeypatch):
    assert cache.compile_cached("a") == cache.compile_cached("a") != cache.compile_cached("b")
    monkeypatch.setattr(cache, "FLAGS", ("-O3",))
    cache.compile_cached("a")
    monkeypatch.setenv("DPREDUCE_ICPX", sys.executable)
    cache.compile_cached("a")
    assert compiler.call_count == 4


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: b[:999] + bytes(9) + b[1008:]]
)
def test_a_damaged_entry_is_replaced(compiler, folder, damage):
    cache.compile_cached("a")
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert cache.compile_cached("a") == cache.compile_cached("a")
    assert compiler.call_count == 2


def test_it_is_bounded_and_clears_what_a_killed_writer_left(compiler, folder, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 10_000)
    with (
        mock.patch("pathlib.Path.replace", side_effect=KeyboardInterrupt),
        pytest.raises(KeyboardInterrupt),
    ):
        cache.compile_cached("killed")
    (leftover,) = folder.iterdir()
    os.utime(leftover, (0, 0))
    for number in range(10):
        cache.compile_cached(str(number))
    assert not leftover.exists()
    assert 5_000 < sum(path.stat().st_size for path in folder.iterdir()) <= 10_000


def test_a_home_that_cannot_be_written(compiler, folder):
    folder.parent.write_text("Not even root can make a folder in here.")
    assert cache.compile_cached("a")["kernel"].startswith(b"a")


def test_a_folder_that_others_can_write_is_not_trusted(compiler, folder):
    planted = cache.compile_cached("a")
    folder.chmod(0o777)
    assert cache.compile_cached("a") != planted
