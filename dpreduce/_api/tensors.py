"""PyTorch's tensors, as the rest of dpreduce sees arrays. The first tensor imports this."""

import functools
import math
from types import SimpleNamespace
from typing import Any, Self

import dpctl
import numpy as np
import torch
from numpy.typing import NDArray
from torch.autograd.forward_ad import unpack_dual

from .._plan.axes import Shape
from .._plan.dtypes import BFLOAT16
from .._runtime.borrowed import BorrowedQueue, queue_capsule
from .._runtime.compat import ONEAPI_YEAR
from .._runtime.launcher import advise_huge_pages
from .._runtime.memory import LARGE_BYTES

_TORCH_DTYPES = {
    dtype: getattr(torch, dtype.name) for dtype in (*map(np.dtype, "?bhilBHILefdFD"), BFLOAT16)
}
_NUMPY_DTYPES = {theirs: ours for ours, theirs in _TORCH_DTYPES.items()}


def numpy_dtype(dtype: torch.dtype, name: str) -> np.dtype:
    if dtype not in _NUMPY_DTYPES:
        raise TypeError(f"{name} is {dtype}, which dpreduce has no kernels for")
    return _NUMPY_DTYPES[dtype]


class TensorQueue(BorrowedQueue):
    device: torch.device

    def for_tensors_on(self, device: torch.device) -> Self:
        """PyTorch knows nothing of the CPU device's queue, so calls there have to finish."""
        self.device, self.finishes_calls = device, device.type == "cpu"
        return self

    def allocate(self, shape: Shape, dtype: np.dtype, strides: Shape | None = None) -> TensorView:
        kind = _TORCH_DTYPES[dtype]
        if strides is None:
            tensor = torch.empty(shape, dtype=kind, device=self.device)
        else:
            tensor = torch.empty_strided(shape, strides, dtype=kind, device=self.device)
        view = TensorView(tensor, dtype, self)
        if self.finishes_calls and (size := view.size * dtype.itemsize) >= LARGE_BYTES:
            advise_huge_pages(view._pointer, size)
        return view

    def allocate_bytes(self, size: int) -> TensorView:
        return self.allocate((size,), np.dtype(np.uint8))

    def from_host(self, values: NDArray[Any]) -> TensorView:
        return TensorView(torch.tensor(values, device=self.device), values.dtype, self)

    def upload(self, content: bytes | memoryview) -> TensorView:
        return self.from_host(np.frombuffer(content, np.uint8))


@functools.cache
def _cpu_queue() -> TensorQueue:
    try:
        device = dpctl.select_cpu_device()
    except dpctl.SyclDeviceCreationError:
        raise RuntimeError(
            "CPU tensors need a SYCL CPU device, and there is none; import dpreduce before "
            "anything asks for a device, or run `python -m dpreduce check` to see why"
        ) from None
    return TensorQueue(device, property="in_order").for_tensors_on(torch.device("cpu"))


@functools.cache
def _stream_queue(address: int, device: torch.device) -> TensorQueue:
    """PyTorch's own streams last as long as the process, so an address stands for one queue."""
    version = str(torch.version.xpu)
    if not version.startswith(str(ONEAPI_YEAR)):
        raise RuntimeError(
            f"PyTorch {torch.__version__} was built with oneAPI {version[:4]}, and dpctl "
            f"{dpctl.__version__} with {ONEAPI_YEAR}. They cannot share a queue; install "
            "releases of the two that use the same oneAPI"
        )
    return TensorQueue(queue_capsule(address)).for_tensors_on(device)


def queue_for(device: torch.device, name: str) -> TensorQueue:
    """For any device but the CPU."""
    if device.type == "xpu":
        return _stream_queue(torch.xpu.current_stream(device).sycl_queue, device)
    raise ValueError(f"{name} is on {device}, and dpreduce takes tensors on xpu and cpu")


class TensorView:
    """Has what dpreduce uses of a usm_ndarray."""

    __slots__ = ("_pointer", "dtype", "shape", "strides", "sycl_queue", "tensor")

    def __init__(self, tensor: torch.Tensor, dtype: np.dtype, queue: TensorQueue) -> None:
        self.tensor, self.dtype, self.sycl_queue = tensor, dtype, queue
        self.shape, self.strides = tuple(tensor.shape), tensor.stride()
        self._pointer = tensor.data_ptr()

    @classmethod
    def of(cls, tensor: torch.Tensor, name: str, needs_no_gradient: bool) -> Self:
        queue = _cpu_queue() if tensor.is_cpu else queue_for(tensor.device, name)
        if tensor.layout is not torch.strided or tensor.is_nested:
            raise TypeError(f"{name} is a sparse, nested or opaque tensor; make it a dense one")
        is_tracked = tensor.requires_grad and torch.is_grad_enabled()
        if (is_tracked or unpack_dual(tensor).tangent is not None) and not needs_no_gradient:
            raise RuntimeError(
                f"{name} needs a gradient, which this function does not give; detach it, or use "
                "torch.no_grad(). dpreduce.torch.group_norm has a backward pass"
            )
        if tensor.is_conj() or tensor.is_neg():  # Its memory does not hold its values yet.
            tensor = tensor.resolve_conj().resolve_neg()
        view = cls(tensor, numpy_dtype(tensor.dtype, name), queue)
        if not view._pointer and view.size:
            raise TypeError(f"{name} is a {type(tensor).__name__} that has no memory of its own")
        return view

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    def as_output(self, given: torch.Tensor) -> SimpleNamespace:
        """Tells autograd that the values will change. Returns the flags of a usm_ndarray."""
        if self.tensor is not given:
            raise ValueError("out is a lazily conjugated or negated view, which cannot be written")
        torch.autograd.graph.increment_version(given)
        return SimpleNamespace(writable=True, forc=given.is_contiguous())

    def to_host(self) -> Any:
        return self.tensor.cpu().numpy()

    def __setitem__(self, index: Any, value: Any) -> None:
        self.tensor[index] = value.tensor if isinstance(value, TensorView) else value
