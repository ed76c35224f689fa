"""Takes users' arrays in, allocates results, and hands them back in the class they came in."""

import functools
import importlib
import math
import sys
import threading
from types import SimpleNamespace
from typing import Any, cast

import dpctl
import dpnp
import numpy as np
from numpy.typing import DTypeLike

from .._plan.axes import Shape as Shape
from .._plan.axes import dense_strides, outermost_first
from .._runtime.borrowed import BorrowedQueue
from .._runtime.compat import ExecutionPlacementError, tensor
from .._runtime.memory import allocate_bytes

type Array = Any
"""A dpnp.ndarray, a usm_ndarray, a PyTorch tensor, or another array on a SYCL device."""
type Usm = Any
"""A usm_ndarray, or the TensorView that stands in for one."""

_DLPACK_ONEAPI = 14  # The number of that kind of device.

_entering = threading.Lock()


@functools.cache
def enter_dpctl() -> None:
    """Makes the first call to the two extension modules that dpreduce uses, one thread at a time.

    Each sets itself up on that call, and deadlocks if a second thread takes the GIL meanwhile. This
    cannot be done at import, since it looks for a device.
    """
    with _entering:
        tensor.zeros(0, dtype=bool)  # Reaches the tensor module and the order manager.


@functools.cache
def tensors() -> Any:
    """The module for PyTorch's tensors, which imports PyTorch."""
    return importlib.import_module(".tensors", __package__)


def is_tensor(usm: Usm) -> bool:
    return not isinstance(usm, tensor.usm_ndarray)


def as_dtype(dtype: DTypeLike) -> np.dtype:
    """PyTorch's dtypes too."""
    torch = sys.modules.get("torch")
    if torch and isinstance(dtype, torch.dtype):
        return cast(np.dtype, tensors().numpy_dtype(dtype, "dtype"))
    return np.dtype(dtype)


def as_usm(array: Array, name: str, needs_no_gradient: bool = False) -> Usm:
    """A view of the same memory. A result that `needs_no_gradient` can come of any tensor."""
    enter_dpctl()
    if isinstance(array, dpnp.ndarray):
        return array.get_array()
    if isinstance(array, tensor.usm_ndarray):
        return array
    if (torch := sys.modules.get("torch")) and isinstance(array, torch.Tensor):
        return tensors().TensorView.of(array, name, needs_no_gradient)
    if hasattr(array, "__sycl_usm_array_interface__"):
        return tensor.asarray(array, copy=False)
    if hasattr(array, "__dlpack_device__") and array.__dlpack_device__()[0] == _DLPACK_ONEAPI:
        return tensor.from_dlpack(array, copy=False)
    raise TypeError(
        f"{name} must be an array on a SYCL device or a PyTorch tensor, not "
        f"{type(array).__name__}; copy it there with dpnp.asarray"
    )


def as_usm_beside(array: Array, name: str, queue: dpctl.SyclQueue) -> Usm:
    """A view of an array that has to be on the input's queue."""
    usm = as_usm(array, name)
    own = usm.sycl_queue
    if own is queue:
        return usm
    if isinstance(own, BorrowedQueue) or isinstance(queue, BorrowedQueue):
        here, there = (
            f"a tensor on {q.device}" if isinstance(q, BorrowedQueue) else "a USM array"
            for q in (own, queue)
        )
        if here != there:
            raise ExecutionPlacementError(f"{name} is {here}, but the input is {there}")
    elif own != queue:
        raise ExecutionPlacementError(
            f"{name} is on another queue than the input; move it with its to_device method"
        )
    return usm


def as_output(out: Array, shape: Shape, dtype: np.dtype, queue: dpctl.SyclQueue) -> Usm:
    usm = as_usm_beside(out, "out", queue)
    if usm.shape != shape:
        raise ValueError(f"out must have shape {shape}, not {usm.shape}")
    if usm.dtype != dtype:
        raise TypeError(f"out must have dtype {dtype}, not {usm.dtype}")
    flags = usm.as_output(out) if is_tensor(usm) else usm.flags
    if not flags.writable:
        raise ValueError("out is read-only")
    if not flags.forc and _overlaps_itself(shape, usm.strides):
        raise ValueError(f"out has elements that share memory: its strides are {usm.strides}")
    return usm


def in_class_of(original: Array, result: Usm) -> Array:
    if isinstance(original, dpnp.ndarray):
        return dpnp.ndarray._create_from_usm_ndarray(result)
    return result.tensor if is_tensor(result) else result


def allocate(shape: Shape, dtype: np.dtype, beside: Usm, strides: Shape | None = None) -> Usm:
    """A dense array on the queue of `beside`, and of its USM type."""
    if is_tensor(beside):
        return beside.sycl_queue.allocate(shape, dtype, strides)
    size = (math.prod(shape) or 1) * dtype.itemsize
    memory = allocate_bytes(size, beside.usm_type, beside.sycl_queue)
    return tensor.usm_ndarray(shape, dtype, strides, memory)


def allocate_alike(usm: Usm) -> Usm:
    """With the strides of a non-empty array, whatever gaps and directions they have."""
    if is_tensor(usm):  # Those are never negative.
        return allocate(usm.shape, usm.dtype, usm, usm.strides)
    low, high = byte_span(usm.shape, usm.strides, 1)
    memory = allocate((high - low,), usm.dtype, usm)
    return tensor.usm_ndarray(usm.shape, usm.dtype, usm.strides, memory, -low)


def cast_copy(usm: Usm, dtype: np.dtype) -> Usm:
    """A dense copy, with its axes in the same order in memory."""
    order = sorted(range(usm.ndim), key=lambda axis: outermost_first(usm.strides[axis]))
    copy = allocate(usm.shape, dtype, usm, dense_strides(usm.shape, order))
    copy[...] = usm
    return copy


def scalar_beside(value: Any, beside: Usm) -> Usm:
    if is_tensor(beside):
        return beside.sycl_queue.from_host(np.asarray(value))
    return tensor.full((), value, dtype=value.dtype, sycl_queue=beside.sycl_queue)


def to_host(usm: Usm) -> Any:
    return usm.to_host() if is_tensor(usm) else tensor.asnumpy(usm)


def byte_span(shape: Shape, strides: Shape, itemsize: int) -> tuple[int, int]:
    """Where a non-empty array's memory begins and ends, relative to its first element."""
    reaches = [(size - 1) * stride for size, stride in zip(shape, strides, strict=True)]
    low = sum(reach for reach in reaches if reach < 0)
    return low * itemsize, (sum(reaches) - low + 1) * itemsize


def spans_meet(a: int, a_span: tuple[int, int], b: int, b_span: tuple[int, int]) -> bool:
    """Whether the arrays at addresses `a` and `b` may share memory."""
    return a + a_span[0] < b + b_span[1] and b + b_span[0] < a + a_span[1]


def share_memory(a: Usm, b: Usm) -> bool:
    """Exact, and so slower than spans_meet. NumPy solves for the addresses, and reads none."""

    def outline(usm: Usm) -> Any:
        strides = tuple(stride * usm.itemsize for stride in usm.strides)
        layout = {"shape": usm.shape, "strides": strides, "typestr": usm.dtype.str}
        return SimpleNamespace(__array_interface__={"data": (usm._pointer, True), **layout})

    return np.shares_memory(outline(a), outline(b))


def _overlaps_itself(shape: Shape, strides: Shape) -> bool:
    """Exact for all that slicing, flipping, transposing and broadcasting make; else errs to yes."""
    reach = 0
    for stride, size in sorted(zip(map(abs, strides), shape, strict=True)):
        if size > 1 and stride <= reach:
            return 0 not in shape
        reach += stride * (size - 1)
    return False
