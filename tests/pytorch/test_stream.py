"""The path of XPU tensors, with an in-order queue on the CPU device standing in for a stream."""

import weakref
from types import SimpleNamespace
from unittest import mock

import dpctl
import numpy as np
import pytest
import torch

import dpreduce as dr
from dpreduce._api import call_cache, tensors
from dpreduce._runtime import memory, program
from dpreduce._runtime.compat import ONEAPI_YEAR, ExecutionPlacementError

XPU = torch.device("xpu", 0)


class Streams:
    """Stands in for torch.xpu. CPU tensors take the path of XPU ones while it is in place."""

    def __init__(self):
        self.queues = [dpctl.SyclQueue("cpu", property="in_order") for _ in range(2)]
        self.current, self.allocated = self.queues[0], []

    def current_stream(self, _device):
        return SimpleNamespace(sycl_queue=self.current.addressof_ref())

    def queue(self):
        queue = tensors.queue_for(XPU, "x")
        queue.device = torch.device("cpu")
        return queue

    def keeping(self, allocate):
        """PyTorch's allocator on XPU reuses no memory before the stream has passed it."""

        def keep(*arguments, **options):
            self.allocated.append(allocate(*arguments, **options))
            return self.allocated[-1]

        return keep


@pytest.fixture
def streams():
    streams = Streams()
    with (
        mock.patch.object(torch.version, "xpu", f"{ONEAPI_YEAR}0000"),
        mock.patch.object(torch.xpu, "current_stream", streams.current_stream),
        mock.patch.object(tensors, "_cpu_queue", streams.queue),
        mock.patch.object(torch, "empty", streams.keeping(torch.empty)),
        mock.patch.object(torch, "empty_strided", streams.keeping(torch.empty_strided)),
    ):
        yield streams
        for queue in streams.queues:
            queue.wait()
    tensors._stream_queue.cache_clear()
    call_cache.forget_calls()


def test_calls_go_to_the_current_stream(streams):
    first = streams.queue()
    streams.current = streams.queues[1]
    assert [first, streams.queue()] == streams.queues
    assert first != streams.queue()


def test_calls_are_in_order_with_the_streams_other_work_and_do_not_wait(streams, any_plan):
    x, values = torch.zeros(2, 4, 500_000), np.random.default_rng(0).random((2, 4, 500_000), "f4")
    weight = torch.ones(4)

    def chain():
        y, mean, rstd = dr.group_norm(x, 1, return_stats=True)
        return dr.max(y), dr.group_norm_backward(y, x, mean, rstd, weight).weight

    chain()
    streams.current.wait()
    with (
        mock.patch.object(program, "finish_in_order", side_effect=AssertionError),
        mock.patch.object(program, "keeper", None),
        mock.patch.object(program, "SequentialOrderManager", None),
        mock.patch.object(memory, "pool", None),
    ):
        ballast = np.zeros((2, 1 << 27), np.uint8)
        streams.current.memcpy_async(ballast[0], ballast[1], ballast[0].nbytes)
        streams.current.memcpy_async(x.numpy(), values, values.nbytes)
        greatest, of_weight = chain()
    streams.current.wait()
    assert greatest.item() == pytest.approx(3**0.5, rel=3e-3)
    assert of_weight.sum().item() == pytest.approx(x.numel(), rel=1e-3)


def test_no_tensor_is_kept_alive(streams):
    x = torch.ones(100)
    total, alive = dr.sum(x), weakref.ref(x)
    streams.current.wait()
    del x
    assert (alive(), total.item()) == (None, 100)


def test_another_runtimes_queue_is_never_touched(streams):
    streams.current = SimpleNamespace(addressof_ref=lambda: 8)  # Nothing is mapped there.
    with (
        mock.patch.object(torch.version, "xpu", "20240201"),
        pytest.raises(RuntimeError, match=f"oneAPI 2024, and dpctl .* with {ONEAPI_YEAR}"),
    ):
        dr.sum(torch.ones(3))


def test_tensors_on_two_devices_are_refused(streams):
    other = tensors.TensorQueue("cpu").for_tensors_on(torch.device("xpu:1"))
    with (
        mock.patch.object(tensors, "_cpu_queue", side_effect=[streams.queue(), other]),
        pytest.raises(ExecutionPlacementError, match="weight is a tensor on xpu:1, but the input"),
    ):
        dr.group_norm(torch.ones(2, 4), 2, torch.ones(4))
