"""Segments: their order, their balance, their checks and their lifetime."""

import gc
import pickle
import weakref
from pathlib import Path

import dpctl
import numpy as np
import pytest

import dpreduce as dr
from dpreduce._diagnose.reference.gaps import places_of_labels, places_of_offsets
from dpreduce._runtime import devices
from dpreduce._runtime.backlog import keeper
from tools import gap_workloads
from tools.gpus import GPUS

from ..arrays import get, put
from ..devices import planning_for

# The hash of the elements and their places, which any change of order changes.
HASH = dr.Reduction(
    lambda f, g: (f[0] * g[0], f[1] * g[0] + g[1]),
    (np.uint32(1), np.uint32(7)),
    map=lambda i, x: (np.uint32(31), x + i.astype(np.uint32)),
    finalize=lambda state: state[1],
    indexed=True,
)


def hashed(values, places):
    """Along axis 0."""
    powers = np.cumprod([1, *[31] * len(places)], dtype=np.uint32)[::-1]
    digits = (values[places].T + places.astype(np.uint32)).T
    return np.tensordot(powers, np.concatenate([np.full_like(values[:1], 7), digits]), 1)


@pytest.mark.parametrize("kept", [(), (3,), (35,)])
@pytest.mark.parametrize("kind", ["offsets", "labels"])
def test_elements_keep_their_order_and_their_places(queue, any_plan, kind, kept):
    rng, offsets = np.random.default_rng(0), gap_workloads.uneven_offsets()
    host = rng.integers(0, 2**32, (offsets[-1], *kept), np.uint32)
    by, places = dr.Segments.from_offsets(put(offsets, queue)), places_of_offsets(offsets)
    if kind == "labels":
        labels = rng.permutation(np.repeat(np.arange(len(by)), np.diff(offsets))) - 3
        by, places = (
            dr.Segments.from_labels(put(labels, queue), len(by)),
            places_of_labels(labels, len(by)),
        )
    found = get(HASH(put(host, queue), axis=0, by=by))
    np.testing.assert_array_equal(found, [hashed(host, own) for own in places])


@pytest.mark.parametrize("by_offsets", [False, True])
def test_a_masked_operator_that_does_not_commute(queue, any_plan, by_offsets):
    rng, offsets = np.random.default_rng(0), [0, 5, 5, 100, 70_001] if by_offsets else [0, 70_001]
    host, mask = rng.integers(0, 2**32, 70_001, np.uint32), rng.random(70_001) < 0.5
    by = dr.Segments.from_offsets(offsets) if by_offsets else None
    found = get(HASH(put(host, queue), where=put(mask, queue), by=by, keepdims=True))
    expected = [hashed(host, own[mask[own]]) for own in places_of_offsets(offsets)]
    np.testing.assert_array_equal(found, expected)


def test_an_operator_in_cpp_with_a_mask_a_number_and_segments(queue):
    source = """struct Above {
      using Input = dpreduce::Inputs<float, float>;
      using State = float;
      static constexpr bool commutative = true;
      static float identity() { return 100; }
      static float load(float x, float low) { return x - low; }
      static float combine(float a, float b) { return a + b; }
      static float finish(float sum) { return sum; }
    };"""
    above, x = dr.Reduction.from_cpp(source, "Above"), put([3, np.nan, 5, 9], queue, "f4")
    found = above(x, 1, where=x == x, by=dr.Segments.from_offsets([0, 3, 3, 4]))
    assert get(found).tolist() == [106, 100, 108]


@pytest.mark.parametrize(
    ("name", "expected"),
    [("sum", 0), ("prod", 1), ("mean", np.nan), ("logsumexp", -np.inf), ("all", True)],
)
def test_an_empty_segment_gives_what_no_elements_give(queue, name, expected):
    for size in (0, 1):
        by = dr.Segments.from_labels([-1] * size, 2)
        found = getattr(dr, name)(put(np.ones(size), queue, "f4"), by=by)
        np.testing.assert_array_equal(get(found), [expected] * 2)


def test_no_segments(queue):
    x = put(np.ones((3, 4)), queue, "f4")
    assert dr.max(x, 1, by=dr.Segments.from_offsets([2])).shape == (3, 0)


@pytest.mark.both_generations
@pytest.mark.parametrize("n", [200, 256, 70_000])
@pytest.mark.parametrize("least", [-1, 0])
def test_labels_sorted_on_the_device_or_on_the_host(queue, n, least):
    rng = np.random.default_rng(0)
    labels, host = rng.integers(least, n, 5000), rng.integers(0, 99, 5000)
    expected = np.bincount(labels[labels >= 0], host[labels >= 0], n)
    own, other = devices.describe(queue.sycl_device), dpctl.SyclQueue(queue.sycl_device)
    for least_sorted in (0, 10**6):
        with planning_for(
            own._replace(tuning=own.tuning._replace(least_sorted_on_device=least_sorted))
        ):
            by = dr.Segments.from_labels(put(labels, queue), n)
        for segments, where in ((by, queue), (by, other), (pickle.loads(pickle.dumps(by)), queue)):
            np.testing.assert_array_equal(get(dr.sum(put(host, where), by=segments)), expected)


def test_a_stored_pickle_opens(queue):
    by = pickle.loads((Path(__file__).parents[1] / "stored/segments_0.7.pickle").read_bytes())
    assert get(dr.sum(put([1, 2, 4, 8], queue), by=by)).tolist() == [8, 5, 0]


def test_changing_the_arrays_afterwards_changes_nothing(queue):
    x, offsets, labels = put([1, 2, 4], queue, "f4"), np.array([0, 1, 3]), put([1, 0, 1], queue)
    segments = dr.Segments.from_offsets(offsets), dr.Segments.from_labels(labels, 2)
    offsets[:], labels[:] = 2**40, 2**40
    assert [get(dr.sum(x, by=by)).tolist() for by in segments] == [[1, 6], [2, 5]]


def test_a_strided_out_that_overlaps_the_input(queue):
    x, by = put(np.arange(12).reshape(6, 2), queue, "f4"), dr.Segments.from_offsets([0, 1, 6])
    apart = put(np.zeros((2, 4)), queue, "f4")[::-1, ::2]
    for out in (apart, x[::-3].T):
        assert dr.sum(x, 0, by=by, out=out) is out
        assert get(out).tolist() == [[0, 1], [30, 35]]


def test_segments_are_not_kept_alive(queue):
    by = dr.Segments.from_labels([1, 0], 2)
    tables = weakref.ref(by._tables)
    get(dr.sum(put([1, 2], queue, "f4"), by=by))
    keeper.wait_for_all()
    gc.disable()
    try:
        del by
        assert tables() is None
    finally:
        gc.enable()


def test_every_run_gives_the_same_bits(queue, any_plan):
    rng = np.random.default_rng(0)
    x, labels = put(rng.standard_normal(10**6), queue, "f4"), rng.zipf(1.5, 10**6) % 1000
    runs = {get(dr.var(x, by=dr.Segments.from_labels(labels, 1000))).tobytes() for _ in range(5)}
    assert len(runs) == 1


@pytest.mark.parametrize("gpu", ["Arc A770", "Max 1100"])
@pytest.mark.parametrize(
    "lengths", [[3] * 10**6, [10**7], [0] * 10**5 + [3] * 10**5 + [10**7]], ids=len
)
def test_any_lengths_fill_a_gpu(queue, gpu, lengths):
    offsets = np.cumsum([0, *lengths])
    x = put(np.ones(offsets[-1]), queue, "f4")
    by, device = dr.Segments.from_offsets(offsets), GPUS[gpu]
    with planning_for(device):
        heaviest = max(dr.explain(dr.sum, x, by=by).launches, key=lambda one: one.read_bytes)
        np.testing.assert_array_equal(get(dr.sum(x, by=by)), lengths)
    assert heaviest.work_groups * heaviest.work_group_size >= 16 * device.threads


OFFSETS, LABELS = dr.Segments.from_offsets, dr.Segments.from_labels


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: OFFSETS([0, 3, 2]), ValueError, "3 at 1 is followed by 2"),
        (lambda x: OFFSETS([-1, 2]), ValueError, "the first is -1"),
        (lambda x: OFFSETS(np.uint64([0, 2**63])), ValueError, "must not fall"),
        (lambda x: OFFSETS([]), ValueError, "at least one element"),
        (lambda x: OFFSETS(x[0]), TypeError, "must be integers, not float32"),
        (lambda x: OFFSETS([[0, 1]]), ValueError, "must have one dimension"),
        (lambda x: LABELS([0, 2], 2), ValueError, "n, which is 2, but one is 2"),
        (lambda x: LABELS([0], 1.0), TypeError, "n must be an integer"),
        (lambda x: LABELS([], -1), ValueError, "n must be zero or more"),
        (lambda x: dr.Segments([0, 1]), TypeError, "Segments.from_offsets"),
        (lambda x: dr.sum(x, 0, by=[0, 1]), TypeError, "by must be a Segments, not list"),
        (lambda x: dr.sum(x, by=OFFSETS([0, 1])), ValueError, "name one with axis="),
        (lambda x: dr.sum(x, 0, by=OFFSETS([0, 3])), ValueError, "offset 3, past the axis of 2"),
        (lambda x: dr.sum(x, 1, by=LABELS([0, 0], 1)), ValueError, "2 labels, but the axis has 3"),
        (lambda x: dr.min(x, 1, by=OFFSETS([0, 1, 1])), ValueError, "1 is empty; pass initial="),
        (lambda x: dr.argmax(x, 0, by=LABELS([1, 1], 2)), ValueError, "segment 0 is empty$"),
    ],
)
def test_bad_segments(queue, call, error, message):
    with pytest.raises(error, match=message):
        call(put(np.ones((2, 3)), queue, "f4"))
