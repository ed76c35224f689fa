"""Every function takes tensors, and gives tensors back."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import dpnp
import numpy as np
import pytest
import torch
from torch.autograd import forward_ad

import dpreduce as dr
from dpreduce._diagnose.reference.group_norm import group_norm_error
from dpreduce._diagnose.reference.reductions import (
    DTYPES,
    FUNCTIONS,
    assert_matches,
    random_data,
    takes,
)
from dpreduce._runtime.compat import ExecutionPlacementError
from dpreduce._runtime.program import Program

from ..group_norms import sample

VIEWS = {
    "dense": lambda x: x,
    "transposed": lambda x: x.permute(2, 0, 1),
    "sliced": lambda x: x[1:, ::2, 3:],
    "expanded": lambda x: x[:, :1].expand(-1, 4, -1),
}

DOT_SOURCE = """
template <class A, class B>
struct Dot {
  using Input = dpreduce::Inputs<A, B>;
  using State = float;
  static constexpr bool commutative = true;
  static State identity() { return 0; }
  static State load(A a, B b) { return float(a) * float(b); }
  static State combine(State a, State b) { return a + b; }
  static A finish(State sum) { return sum; }
};
"""


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("axis", [None, 0, (1, 2)])
@pytest.mark.covering(1)
def test_reductions(name, dtype, view, axis):
    dtype = dtype if takes(name, dtype) else "float32"
    x = VIEWS[view](torch.from_numpy(random_data(name, (7, 30, 41), dtype)))
    found = getattr(dr, name)(x, axis)
    pairs = zip(("min", "max"), found, strict=True) if name == "minmax" else [(name, found)]
    for function, result in pairs:
        assert_matches(result.numpy(), function, x.numpy(), axis)


@pytest.mark.parametrize("view", VIEWS)
def test_group_norm_of_any_view_also_in_place(view):
    x = VIEWS[view](torch.from_numpy(sample((4, 8, 300))))
    host, weight = x.numpy().copy(), torch.randn(2 * x.shape[1])[::2]
    y = dr.group_norm(x, 2, weight, out=None if view == "expanded" else x)
    assert group_norm_error(y.numpy(), host, 2, weight.numpy()) < 1


def test_the_kernels_get_the_memory_of_the_tensors():
    x = torch.randn(2, 8, 5, 7).to(memory_format=torch.channels_last)
    with mock.patch.object(Program, "run", autospec=True, side_effect=Program.run) as spy:
        y = dr.group_norm(x, 2)
        total = dr.sum(x[:, 1::2], 1)
    first, second = (call.args[1][:2] for call in spy.call_args_list)
    assert (first, y.stride()) == ((x.data_ptr(), y.data_ptr()), x.stride())
    assert second == (x[:, 1::2].data_ptr(), total.data_ptr())


def test_out_may_overlap_and_autograd_hears_of_it():
    x = torch.tensor([[1.0, 2.0], [3.0, 4.0]])
    product = x * torch.ones((), requires_grad=True)
    out = x[1]
    assert dr.sum(x, 1, out=out) is out
    assert out.tolist() == [3, 7]
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.sum().backward()

    buffer = torch.from_numpy(sample((5, 6, 50)))
    host = buffer[:4].numpy().copy()
    assert group_norm_error(dr.group_norm(buffer[:4], 3, out=buffer[1:]).numpy(), host, 3) < 1


def test_dtype_may_be_pytorchs():
    x = torch.tensor([1.5, 2.5, 300.0])
    assert dr.sum(x, dtype=torch.int32).item() == 303
    assert dr.sum(x, dtype=torch.float64).dtype == torch.float64
    assert dr.sum(x, dtype=torch.bfloat16).dtype == torch.bfloat16
    with pytest.raises(TypeError, match="only for PyTorch's tensors"):
        dr.sum(dpnp.ones(3, dtype="f4"), dtype=torch.bfloat16)


def test_empty_and_zero_dimensional_tensors():
    assert dr.sum(torch.ones(0, 3), 0).tolist() == [0, 0, 0]
    assert dr.max(torch.tensor(2.5)).item() == 2.5
    y, mean, _ = dr.group_norm(torch.ones(2, 4, 0), 2, return_stats=True)
    assert (y.shape, mean.isnan().all()) == ((2, 4, 0), True)


def test_lazy_views_are_read_for_their_values():
    z = torch.tensor([1 + 2j, 3 + 4j])
    assert dr.sum(z.conj()).item() == 4 - 6j
    assert dr.sum(z.conj().imag).item() == -6
    with pytest.raises(ValueError, match="out is a lazily conjugated"):
        dr.sum(z[None], 0, out=torch.zeros_like(z).conj())


def test_custom_reductions():
    x, w = torch.randn(5, 300), torch.rand(300)
    expected = x.double() @ w.double()
    traced, cpp = dr.Reduction(np.add, 0, map=np.multiply), dr.Reduction.from_cpp(DOT_SOURCE, "Dot")
    torch.testing.assert_close(traced(x, w, axis=1), expected.float())
    torch.testing.assert_close(cpp(x, 2.0, axis=1), 2 * x.sum(1))

    short = cpp(x.bfloat16(), w.half(), axis=1)
    torch.testing.assert_close(short, (x.bfloat16().double() @ w.half().double()).bfloat16())


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_moments_merge_and_pickle(dtype):
    x = (torch.randn(2, 500, 3) + 10).to(dtype)
    both = dr.moments(x[0], 0).merge(pickle.loads(pickle.dumps(dr.moments(x[1], 0))))
    variance, mean = torch.var_mean(x.double(), (0, 1))
    torch.testing.assert_close((both.mean, both.var(1)), (mean.to(dtype), variance.to(dtype)))


@pytest.mark.filterwarnings("ignore:.*Dynamo")
def test_a_compiled_function_may_call_them_with_changing_shapes():
    def function(x):
        return dr.sum(x * 2, 1) + 1, dr.group_norm(x + 1, 2) * 2

    compiled = torch.compile(function, backend="eager")
    for samples in (4, 5):
        x = torch.randn(samples, 6, 300)
        torch.testing.assert_close(compiled(x), function(x))


def test_threads_share_the_cpu_device():
    def worst_error(seed):
        x = torch.randint(100, (3, 400_000), generator=torch.Generator().manual_seed(seed))
        return max((dr.sum(x + i) - (x + i).sum()).abs().item() for i in range(20))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(worst_error, range(4))) == [0] * 4


def test_a_gradient_is_never_dropped():
    x = torch.ones(2, 4, requires_grad=True)
    for call, name in (
        (lambda: dr.sum(x), "x"),
        (lambda: dr.group_norm(x.detach(), 2, x[0]), "weight"),
        (lambda: dr.mean(torch.ones(3, 2, 4), 0, out=x), "out"),
    ):
        with pytest.raises(RuntimeError, match=f"^{name} needs a gradient"):
            call()
    with forward_ad.dual_level(), pytest.raises(RuntimeError, match="x needs a gradient"):
        dr.sum(forward_ad.make_dual(x.detach(), x.detach()))
    assert dr.argmax(x).item() == 0
    with torch.no_grad():
        assert dr.sum(x).item() == 8


def test_tensors_that_kernels_cannot_read_are_named():
    class Wrapper(torch.Tensor):
        @classmethod
        def __torch_dispatch__(cls, *_):
            return NotImplemented

    x, array = torch.ones(2, 4), dpnp.ones((2, 4), dtype="f4")
    for arguments, error, message in (
        ((x.to("meta"), 2), ValueError, "x is on meta"),
        ((x, 2, x[0].to("meta")), ValueError, "weight is on meta"),
        ((x, 2, array[0]), ExecutionPlacementError, "weight is a USM array, but .* tensor on cpu"),
        ((array, 2, x[0]), ExecutionPlacementError, "weight is a tensor on cpu, but .* USM array"),
        ((x.to_sparse(), 2), TypeError, "x is a sparse"),
        ((x.to(torch.float8_e5m2), 2), TypeError, "x is torch.float8_e5m2"),
        ((torch.Tensor._make_wrapper_subclass(Wrapper, (2, 4)), 2), TypeError, "no memory"),
    ):
        with pytest.raises(error, match=message):
            dr.group_norm(*arguments)
    with pytest.raises(TypeError, match="cannot be merged"):
        dr.moments(x).merge(dr.moments(array))


def test_pytorch_is_optional():
    program = (
        "import sys; sys.modules['torch'] = None; import dpreduce as dr, dpnp; "
        "print(int(dr.sum(dpnp.arange(5), dtype='i4')))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "10\n"
