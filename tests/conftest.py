import ctypes
import os
from collections import defaultdict
from unittest import mock

import dpctl
import pytest
from hypothesis import HealthCheck, settings

from dpreduce._compile import compiler, unit
from dpreduce._runtime import memory
from tools.covering import covering
from tools.gpus import GPUS

from .arena import Arena
from .devices import planning_for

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
os.environ.pop("OPENCL_LAYERS")

POISON = 0x7B  # As an integer or a float of any size, no test's right answer.


def pytest_addoption(parser):
    parser.addoption(
        "--device", help="a filter string, such as opencl:gpu; by default, the one that dpnp uses"
    )


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Leaves to `make soak` those cases of a `covering` test that add no new combination."""
    tests = defaultdict(dict)
    for item in items:
        if marker := item.get_closest_marker("covering"):
            choices = [repr(value) for value in item.callspec.params.values()]
            tests[item.function, *marker.args][item] = choices
    for (_, strength), cases in tests.items():
        for item in cases.keys() - covering(cases, strength):
            item.add_marker(pytest.mark.soak)


@pytest.fixture(scope="session", autouse=True)
def own_cache(pytestconfig):
    """A cache apart from the user's, which the test processes share."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(pytestconfig.rootpath / "build/test-cache"))
        yield


@pytest.fixture(scope="session", autouse=True)
def poisoned_pool():
    """A block that is handed out again would otherwise hold an earlier test's right answer."""
    take = memory.pool.take

    def take_and_poison(size, usm_type, queue):
        block = take(size, usm_type, queue)
        if queue.sycl_device.is_cpu:  # Its driver must not be given a wait.
            ctypes.memset(block._pointer, POISON, size)
        else:
            block.memset(POISON)
        return block

    with mock.patch.object(memory.pool, "take", take_and_poison):
        yield


@pytest.fixture(scope="session")
def queue(pytestconfig):
    chosen = pytestconfig.getoption("device")
    try:
        return dpctl.SyclQueue(
            dpctl.SyclDevice(chosen) if chosen else dpctl.select_default_device()
        )
    except dpctl.SyclDeviceCreationError:
        pytest.exit(f"there is no {chosen or 'SYCL'} device", returncode=1)


@pytest.fixture(scope="module")
def arenas(queue):
    with Arena(queue) as first, Arena(queue) as second:
        yield first, second


@pytest.fixture
def compiles():
    """Spies on the compiler, for which nothing is found on disk."""
    with (
        mock.patch.object(unit, "_read_module", return_value=None),
        mock.patch.object(compiler, "compile_kernels", wraps=compiler.compile_kernels) as spy,
    ):
        yield spy


@pytest.fixture(params=["own", "gpu"])
def any_plan(request):
    """Runs a test with the device's own plans, and again with those of a GPU."""
    with planning_for(GPUS["Arc B580"] if request.param == "gpu" else None):
        yield
