"""`python -m dpreduce`."""

import re
import subprocess
import sys
from unittest import mock

import dpctl
import dpnp
import pytest

import dpreduce as dr
from dpreduce._diagnose import check
from dpreduce._diagnose.devices import open_queue, why_no_gpu
from dpreduce._runtime.loader import built_in_names
from tools.driver_check import families


def run(*arguments, **environment):
    command = [sys.executable, "-W", "ignore", "-m", "dpreduce", *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


@pytest.mark.both_generations
def test_the_demo_needs_no_environment():
    result = run()
    assert result.returncode == 0, result.stderr
    assert "GB/s" in result.stdout


def test_bench_prints_a_report(queue):
    result = run("bench", "--most-mb", "1", "--device", queue.sycl_device.filter_string)
    assert result.returncode == 0, result.stderr
    assert queue.sycl_device.driver_version in result.stdout
    assert re.search(r"\| group_norm float32 .*\| \d+% .*\| [\d.]+x", result.stdout)
    assert re.search(r"\| var float32 columns .*\| \d+% .*\| [\d.]+x", result.stdout)


@pytest.mark.both_generations
def test_check_runs_every_family_of_kernels(queue, capsys):
    assert check.check(queue)
    ran = re.findall(r"\w+", " ".join(re.findall(r"ok \((.*)\)", capsys.readouterr().out)))
    shipped = built_in_names("*_*_*")
    assert families(shipped) | {"custom_hash_rows"} <= families(ran)


def test_check_reports_a_wrong_result_and_goes_on(queue, capsys):
    some = [case for case in check.checks(queue) if case[0].startswith(("sum ", "min "))]
    with (
        mock.patch.object(dr, "sum", dr.prod),
        mock.patch.object(check, "checks", return_value=some),
    ):
        assert not check.check(queue)
    output = capsys.readouterr().out
    assert "FAILED with WrongResultError" in output
    assert output.endswith(f"{len(some) // 2} passed, {len(some) // 2} failed\n")


def test_the_commands_run_where_dpnp_does_whatever_is_listed_first():
    other_back_end = mock.Mock(is_gpu=True, vendor="Intel(R) Corporation")
    with mock.patch.object(dpctl, "get_devices", return_value=[other_back_end]):
        assert open_queue(None).sycl_device == dpnp.empty(1).sycl_device


@pytest.mark.both_generations
def test_no_device_is_a_failure_with_a_reason():
    result = run("check", ONEAPI_DEVICE_SELECTOR="cuda:*")
    assert result.returncode == 1
    assert "ONEAPI_DEVICE_SELECTOR=cuda:* may be hiding it" in result.stderr
    assert "There is no device 'opencl:gpu:99'" in run("--device", "opencl:gpu:99").stderr


def test_a_missing_gpu_is_explained_link_by_link(tmp_path, monkeypatch):
    monkeypatch.delenv("ONEAPI_DEVICE_SELECTOR", raising=False)
    card = tmp_path / "sys/bus/pci/devices/0000:03:00.0"
    card.mkdir(parents=True)
    (card / "vendor").write_text("0x8086\n")
    (card / "class").write_text("0x060000\n")
    assert "none on this machine" in why_no_gpu(tmp_path)
    (card / "class").write_text("0x030000\n")
    assert "neither i915 nor xe" in why_no_gpu(tmp_path)
    (card / "drm/renderD128").mkdir(parents=True)
    assert "--device /dev/dri" in why_no_gpu(tmp_path)
    (tmp_path / "dev/dri/renderD128").mkdir(parents=True)
    with mock.patch("os.access", return_value=False):
        assert "Join the group" in why_no_gpu(tmp_path)
    assert "intel-opencl-icd" in why_no_gpu(tmp_path)
