import os

import dpctl
import pytest
from hypothesis import HealthCheck, settings

import dpreduce  # noqa: F401  Makes the CPU device visible.

from .devices import GPUS, planning_for

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# With the layer, the CPU device would run in order and hide a missing dependency that a GPU shows.
# Processes that the tests start get it back when they import dpreduce.
del os.environ["OPENCL_LAYERS"]

DEVICES = [device for device in dpctl.get_devices() if device.is_cpu or device.is_gpu]


def pytest_sessionstart(session):
    if not DEVICES:
        pytest.exit("no SYCL device was found", returncode=1)


@pytest.fixture(scope="session", autouse=True)
def own_cache(pytestconfig):
    """Apart from the user's, and shared by the test processes, which saves compiling."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(pytestconfig.rootpath / "build/test-cache"))
        yield


@pytest.fixture(scope="session", params=DEVICES, ids=lambda device: device.filter_string)
def queue(request):
    return dpctl.SyclQueue(request.param)


@pytest.fixture(params=["own", "gpu"])
def any_plan(request):
    """Runs a test with the device's own plans, and again with those of a GPU."""
    with planning_for(GPUS["Arc B580"] if request.param == "gpu" else None):
        yield
