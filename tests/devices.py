"""Descriptions of devices, and a way to run their plans on the device at hand."""

from contextlib import contextmanager
from unittest import mock

from dpreduce._api import call_cache
from dpreduce._plan.device import Device
from dpreduce._plan.tuning import CPU_TUNING, GPU_TUNING
from dpreduce._runtime import devices
from tools.gpus import GPUS

# Low thresholds, so that small arrays get the plans that large ones get on real devices.
_EAGER = {
    "least_specialised": 0,
    "least_share": 32,
    "least_split_share": 16,
    "least_deferring": 0,
    "least_undeferred": 4,
    "least_panel_bytes": 64,
    "least_measured_panel_bytes": 64,
    "panel_slots": 160,
    "mapped_columns": 160,
    "most_unsplit_bytes": 0,
}
MINIATURES = {
    "small gpu": Device(
        2, 80, 64 << 10, 1 << 20, True, GPU_TUNING._replace(most_block_lines=32, **_EAGER)
    ),
    "small cpu": Device(
        3,
        64,
        32 << 10,
        1 << 20,
        True,
        CPU_TUNING._replace(
            cached_below_bytes=0,
            core_cache_bytes=0,
            least_streamed_run_bytes=0,
            least_streamed_panel_bytes=0,
            **_EAGER,
        ),
    ),
}

EVERY_DEVICE = {"own": None, **GPUS, **MINIATURES}

_describe = devices.describe


@contextmanager
def planning_for(device):
    """Within this, calls are planned for `device`, as far as the real one allows."""

    def describe(sycl_device):
        real = _describe(sycl_device)
        if device is None:
            return real
        return device._replace(
            max_work_group_size=min(device.max_work_group_size, real.max_work_group_size),
            local_bytes=min(device.local_bytes, real.local_bytes),
            has_float64=device.has_float64 and real.has_float64,
        )

    call_cache.forget_calls()
    try:
        with mock.patch.object(devices, "describe", describe):
            yield
    finally:
        call_cache.forget_calls()
