"""Runs every kernel family against NumPy."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import dpctl
import dpnp
import numpy as np

import dpreduce as dr

from .._api.arrays import Shape
from .._compile.compiler import find_gxx
from .._plan.axes import AxisArgument
from . import check_gaps
from .compare import check_reduction
from .reference import reductions
from .reference.group_norm import gradient_error, gradients, group_norm_error
from .reference.reductions import WrongResultError

Check = Callable[[], dr.Explanation]
"""Raises if the result is wrong, and says what ran."""

# Shapes and axes that get the rows, columns and items kernels and both merges, on any device. Each
# is reduced upside down, which also gives the last one a second launch on the CPU.
_PATTERNS: tuple[tuple[Shape, AxisArgument], ...] = (
    ((200_003,), None),
    ((9001, 67), 0),
    ((4099, 3), 1),
    ((1031, 37), 1),
    ((3, 1_250_003), 1),
)

# (N, C, positions), groups, and whether channels are last: small, whole and split groups.
_GROUP_NORMS = (
    ((129, 8, 3), 4, False),
    ((5, 24, 301), 8, False),
    ((1, 4, 700_001), 1, False),
    ((5, 24, 301), 8, True),
    ((1, 32, 100_003), 4, True),
)
_SHORT_CHANNELS = ((48, 256, 49), 2, False)  # With a pre_bias, these are measured one by one.


def _reduction(
    queue: dpctl.SyclQueue, name: str, dtype: str, shape: Shape, axis: AxisArgument
) -> dr.Explanation:
    x = dpnp.asarray(reductions.random_data(name, shape, dtype), sycl_queue=queue)[::-1]
    check_reduction(name, x, axis)
    return dr.explain(getattr(dr, name), x, axis)


def _group_norm(
    queue: dpctl.SyclQueue,
    dtype: str,
    activation: str | None,
    shape: Shape,
    groups: int,
    last: bool,
) -> dr.Explanation:
    random = np.random.default_rng(0)
    host = (random.standard_normal(shape) + 100).astype(dtype)
    parameters = random.standard_normal((2, shape[1])).astype(dtype)
    axis = -1 if last else 1
    x = dpnp.asarray(np.moveaxis(host, 1, axis).copy(), sycl_queue=queue)
    arguments = (x, groups, *dpnp.asarray(parameters, sycl_queue=queue))
    call = functools.partial(dr.group_norm, *arguments, activation=activation, channel_axis=axis)  # type: ignore[arg-type]
    y = np.moveaxis(dpnp.asnumpy(call()), axis, 1)
    error = group_norm_error(y, host, groups, *parameters, activation=activation)  # type: ignore[misc]
    if error > 1:
        raise WrongResultError(f"{error:.3g} times the allowed error")
    return dr.explain(call)


def _gradients(
    queue: dpctl.SyclQueue, dtype: str, activation: Any, shape: Shape, groups: int, last: bool
) -> dr.Explanation:
    """Their statistics come of a forward pass with every fusion."""
    random, axis = np.random.default_rng(0), -1 if last else 1
    hosts = (random.standard_normal((2, *shape)) + 1).astype(dtype)
    parameters = random.standard_normal((3, *shape[:2])).astype(dtype)
    grad, x = (dpnp.asarray(np.moveaxis(a, 1, axis).copy(), sycl_queue=queue) for a in hosts)
    weight, bias, pre_bias = dpnp.asarray(parameters, sycl_queue=queue)
    options = {"pre_bias": pre_bias, "activation": activation, "channel_axis": axis}

    def both_passes() -> dr.Gradients:
        _, mean, rstd = dr.group_norm(x, groups, weight, bias, return_stats=True, **options)
        return dr.group_norm_backward(grad, x, mean, rstd, weight, bias, **options)

    found = [dpnp.asnumpy(one) for one in both_passes()]
    found[0] = np.moveaxis(found[0], axis, 1)
    expected = gradients(hosts[0], hosts[1], groups, list(parameters), activation=activation)
    if (error := max(map(gradient_error, found, expected, strict=True))) > 1:
        raise WrongResultError(f"{error:.3g} times the allowed error")
    return dr.explain(both_passes)


def _strided_copy(queue: dpctl.SyclQueue) -> dr.Explanation:
    host = np.random.default_rng(0).standard_normal((3, 8, 1001), dtype=np.float32)
    x = dpnp.asarray(host, sycl_queue=queue)[:, ::-1, ::2]
    if group_norm_error(dpnp.asnumpy(dr.group_norm(x, 2)), host[:, ::-1, ::2], 2) > 1:
        raise WrongResultError("more than the allowed error")
    return dr.explain(dr.group_norm, x, 2)


def _in_order(
    queue: dpctl.SyclQueue, chain: dr.Reduction, shape: Shape, axis: AxisArgument
) -> dr.Explanation:
    host = np.random.default_rng(0).integers(0, 2**32, shape, np.uint32)
    x = dpnp.asarray(host, sycl_queue=queue)[::-1]
    digits = np.moveaxis(host[::-1], axis if isinstance(axis, int) else 0, -1)
    powers = np.cumprod([1, *[31] * (digits.shape[-1] - 1)], dtype=np.uint32)[::-1]
    if not np.array_equal(dpnp.asnumpy(chain(x, axis=axis)[1]), digits @ powers):
        raise WrongResultError("the elements were not combined in order")
    return dr.explain(chain, x, axis=axis)


def _custom_checks(queue: dpctl.SyclQueue) -> Iterator[tuple[str, Check]]:
    try:
        find_gxx()
    except dr.CompileError as error:
        print(f"Custom reductions are left out: {error}\n")
        return
    chain = dr.Reduction(
        lambda f, g: (f[0] * g[0], f[1] * g[0] + g[1]),
        (1, 0),
        map=lambda digit: (np.uint32(31), digit),
        name="hash",
    )
    for shape, axis in _PATTERNS:
        yield f"custom uint32 {shape}", functools.partial(_in_order, queue, chain, shape, axis)


def checks(queue: dpctl.SyclQueue) -> Iterator[tuple[str, Check]]:
    """Every function in every access pattern; the dtypes and activations take turns."""
    usable = reductions.dtypes_for(queue.sycl_device.has_aspect_fp64)
    dtypes = itertools.cycle(usable)
    for name in reductions.FUNCTIONS:
        for shape, axis in _PATTERNS:
            dtype = next(dtype for dtype in dtypes if reductions.takes(name, dtype))
            run = functools.partial(_reduction, queue, name, dtype, shape, axis)
            yield f"{name} {dtype} {shape}, axis {axis}", run
    for gaps in check_gaps.cases(queue.sycl_device.has_aspect_fp64):
        yield str(gaps), functools.partial(check_gaps.check_case, queue, gaps)
    activations = itertools.cycle((None, "relu", "silu", "gelu"))
    reals = [dtype for dtype in reductions.REALS if dtype in usable]
    for dtype, case in itertools.product(reals, _GROUP_NORMS):
        run = functools.partial(_group_norm, queue, dtype, next(activations), *case)
        yield f"group_norm {dtype} {case[0]}", run
    for dtype, case in zip(itertools.cycle(reals), (*_GROUP_NORMS, _SHORT_CHANNELS)):
        run = functools.partial(_gradients, queue, dtype, next(activations), *case)
        yield f"group_norm_backward {dtype} {case[0]}", run
    yield "group_norm of a strided view", functools.partial(_strided_copy, queue)
    yield from _custom_checks(queue)


def check(queue: dpctl.SyclQueue) -> bool:
    work, failed = list(checks(queue)), 0
    for number, (title, run) in enumerate(work, 1):
        # The title comes first, so that it shows where a driver hangs or crashes.
        print(f"[{number:3}/{len(work)}] {title}: ", end="", flush=True)
        try:
            print(f"ok ({', '.join(launch.kernel for launch in run().launches)})")
        except Exception as error:  # One broken kernel must not hide the others.
            failed += 1
            print(f"FAILED with {type(error).__name__}: {error}")
    print(f"\n{len(work) - failed} passed, {failed} failed")
    return not failed
