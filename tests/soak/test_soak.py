"""Many calls, and vast arrays."""

import os
import random
from pathlib import Path

import dpnp
import numpy as np
import pytest

import dpreduce as dr
from dpreduce._runtime import memory

from ..arrays import get, need_memory, put
from ..mix import L1
from ..waiting import wait_until

pytestmark = pytest.mark.soak


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def test_memory_stays_flat_over_100_000_calls(queue):
    """There are more shapes than remembered calls, so plans are dropped and made again too."""
    draw, buffer = random.Random(0), put(np.arange(200_000), queue, "f4")
    calls = [
        lambda x: dr.sum(x),
        lambda x: dr.minmax(x, 0),
        lambda x: dr.argmax(x.transpose(), (0, 2)),
        lambda x: dr.moments(x, 2).merge(dr.moments(x, 2)).var(),
        lambda x: dr.group_norm(x, 2, activation="silu", return_stats=True),
        lambda x: L1(x, axis=2),
    ]

    def resident_after(count):
        for number in range(count):
            size = draw.randint(200, 3000)
            draw.choice(calls)(buffer[: 64 * size].reshape(16, 4, size))
            if number % 100 == 0:
                queue.wait()
        queue.wait()
        wait_until(lambda: not memory.pool.shelves)
        return resident_bytes()

    warm = resident_after(20_000)
    growth = resident_after(100_000) - warm
    print(f"grew by {growth / 1e6:.1f} MB")
    assert growth < 10e6


def test_memory_stays_flat_over_100_000_unwaited_calls(queue):
    x = dpnp.ones((4, 32, 2048), dtype="f4", sycl_queue=queue)

    def resident_after(count):
        for _ in range(count):
            dr.group_norm(x, 4)
        return resident_bytes()

    warm = resident_after(5000)
    assert max(resident_after(10_000) for _ in range(10)) - warm < 32 * x.nbytes


def test_a_deleted_large_input_is_freed_with_no_further_call(queue):
    x = dpnp.ones(2**28, dtype="f4", sycl_queue=queue, usm_type="host")
    dr.var(x)
    queue.wait()
    total, with_it = dr.var(x), resident_bytes()
    del x
    wait_until(lambda: resident_bytes() < with_it - 0.9 * 2**30)
    assert float(total) == 0


VAST = 2**31 + 2**22


@pytest.fixture(scope="module")
def vast(queue):
    """Ones, but for a three next to the end."""
    need_memory(queue, VAST, copies=3)
    x = dpnp.ones(VAST, dtype=np.int8, sycl_queue=queue)
    x[-2] = 3
    return x


@pytest.mark.parametrize(
    ("shape", "view", "axis"),
    [
        ((-1,), np.s_[:], None),
        ((-1,), np.s_[::-1], None),
        ((-1,), np.s_[::2], None),
        ((-1,), np.s_[14::16], None),
        ((-1, 4096), np.s_[:], 1),
        ((-1, 4096), np.s_[:], 0),
        ((-1, 4), np.s_[:], 0),
        ((-1, 4), np.s_[:], 1),
        ((-1, 64), np.s_[:], 1),
        ((4, -1), np.s_[:], 0),
        ((-1, 32, 64), np.s_[:], 1),
        ((-1, 8, 4), np.s_[:], 1),
        ((-1, 4, 4), np.s_[:], (0, 2)),
        ((-1, 1), np.s_[:], 1),
    ],
)
def test_every_pattern_past_2_to_the_31(vast, any_plan, shape, view, axis):
    x = vast.reshape(shape)[view]
    greatest = dr.max(x, axis).reshape(-1)
    tail = vast[-16384 * 4 :].reshape(shape)[view]
    assert int(dr.sum(greatest)) == greatest.size + 2
    place = get(tail).max(axis).reshape(-1)[::-1].argmax()
    assert int(greatest[-1 - place]) == 3
    if greatest.size < 10**7:
        assert int(dr.sum(dr.sum(x, axis))) == x.size + 2


@pytest.mark.parametrize(
    ("shape", "groups"), [((1, 64, -1), 2), ((-1, 64, 512), 8), ((-1, 64, 4), 16)]
)
@pytest.mark.parametrize("channel_axis", [1, -1])
def test_group_norm_past_2_to_the_31(queue, any_plan, shape, groups, channel_axis):
    need_memory(queue, 2 * VAST)
    x = dpnp.zeros(VAST, dtype=np.float16, sycl_queue=queue)
    x = x.reshape(shape if channel_axis == 1 else (shape[0], shape[2], shape[1]))
    x[-1, -1, -1] = 60000
    count = x[0].size // groups
    dr.group_norm(x, groups, channel_axis=channel_axis, out=x)
    assert float(x[-1, -1, -1]) == pytest.approx((count - 1) ** 0.5, rel=1e-3)
    assert int(dr.count_nonzero(x)) == count
    assert int(dr.argmax(x)) == VAST - 1


@pytest.mark.parametrize(
    "call",
    [
        lambda x: dr.var(x),
        lambda x: dr.sum(x.reshape(-1, 1000), 0),
        lambda x: dr.argmax(x.reshape(-1, 1000), 1),
        lambda x: dr.group_norm(y := x.reshape(1, 100, -1), 1, out=y),
        lambda x: dr.group_norm(y := x.reshape(1, -1, 100), 4, channel_axis=-1, out=y),
    ],
)
def test_ten_times_the_size_takes_hardly_more_scratch(queue, any_plan, call):
    need_memory(queue, 4 * 10**9)
    x = dpnp.empty(10**9, dtype="f4", sycl_queue=queue)
    usual, tenfold = dr.explain(call, x[: 10**8]), dr.explain(call, x)
    assert len(tenfold.launches) <= 2
    assert tenfold.scratch_bytes <= max(2 * usual.scratch_bytes, 1e6)


def test_segments_and_counts_past_2_to_the_31(queue):
    size = 2**31 + 2**24 + 5
    need_memory(queue, size)
    x = dpnp.ones(size, dtype="i1", sycl_queue=queue)
    x[-2] = 7
    by = dr.Segments.from_offsets([1, 2**31 + 3, size - 4, size])
    assert get(dr.sum(x, by=by)).tolist() == [2**31 + 2, 2**24 - 2, 10]
    assert get(dr.argmax(x, by=by)).tolist() == [1, 2**31 + 3, size - 2]
    assert int(dr.moments(x, skipna=True).count) == size
