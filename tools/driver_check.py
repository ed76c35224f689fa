"""Has a Level Zero driver build and submit every family of kernels, and checks no value.

So it also serves a driver that has no GPU behind it, and executes nothing.
"""

import argparse
import functools
import importlib
import itertools
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from unittest import mock

import dpctl
import dpnp

import dpreduce as dr
from dpreduce._compile.compiler import ENTRY_PREFIX
from dpreduce._diagnose import check_gaps
from dpreduce._diagnose.devices import open_queue, print_setting
from dpreduce._diagnose.reference.reductions import FUNCTIONS, REALS, dtypes_for, takes
from dpreduce._plan.device import LANES
from dpreduce._plan.plan import Launch
from dpreduce._runtime import launcher, loader
from dpreduce._runtime.backlog import MOST_CALLS
from dpreduce._runtime.waiting import drain

from . import sample_operators
from .workloads import GROUP_NORMS, View

Call = Callable[[], object]

_VIEWS = [
    View.of(pattern, 10**7) for pattern in ("whole", "columns", "short rows", "short columns")
]
_FAMILY = re.compile(
    r"group_norm_\w*?(small|first|last|means|parameters)|\w*?_((long_|merge_)?segments|rows|columns|items|merge)"
)


def families(kernels: Iterable[str]) -> set[str]:
    """The names without their dtypes and activations."""
    return {found[0] for found in map(_FAMILY.match, kernels) if found}


def _both_passes(x: Any, groups: int, *affine: Any, **options: Any) -> object:
    y, mean, rstd = dr.group_norm(x, groups, *affine, return_stats=True, **options)
    return dr.group_norm_backward(y, x, mean, rstd, *affine, **options)


def _calls(queue: dpctl.SyclQueue) -> Iterator[tuple[str, Call]]:
    """The dtypes and activations take turns."""

    def empty(shape: Any, dtype: Any) -> Any:
        return dpnp.empty(shape, dtype=dtype, sycl_queue=queue)

    usable = dtypes_for(queue.sycl_device.has_aspect_fp64)
    dtypes = itertools.cycle(usable)
    for name, view in itertools.product(FUNCTIONS, _VIEWS):
        dtype = next(dtype for dtype in dtypes if takes(name, dtype))
        x = empty(view.shape, dtype)
        yield f"{name} {dtype} {view.shape}", functools.partial(getattr(dr, name), x, view.axes)

    for case in check_gaps.cases(queue.sycl_device.has_aspect_fp64):
        arrays, mask = [empty(case.shape, case.dtype)] * 2, empty(case.shape, bool)
        yield str(case), functools.partial(case.call, arrays, mask)

    x = empty((100, 64, 100), "f4")
    yield "moments", lambda: dr.moments(x, 0).var()
    yield "a strided copy", lambda: dr.group_norm(x[..., ::2], 32)
    yield "a full backlog", lambda: [dr.sum(x, 0) for _ in range(3 * MOST_CALLS)]

    reals = itertools.cycle(dtype for dtype in REALS if dtype in usable)
    activations = itertools.cycle((None, "relu", "silu", "gelu", None))
    for model, axis in itertools.product(GROUP_NORMS, (1, -1)):
        samples, channels, *positions = model.shape
        shape, dtype = (model.shape if axis == 1 else (samples, *positions, channels)), next(reals)
        arguments = (empty(shape, dtype), model.groups, *empty((2, channels), dtype))
        options: dict[str, Any] = {"activation": next(activations), "channel_axis": axis}
        yield f"group_norm {dtype} {shape}", functools.partial(dr.group_norm, *arguments, **options)
        options["pre_bias"] = empty((samples, channels), dtype)
        yield f"gradients {dtype} {shape}", functools.partial(_both_passes, *arguments, **options)

    for (reduction, names), view in itertools.product(sample_operators.SAMPLES, _VIEWS[:3]):
        if set(names) <= set(usable):  # dpctl's arrays cannot be bfloat16.
            inputs = [empty(view.shape, name) for name in names]
            yield f"{reduction} {view.shape}", functools.partial(reduction, *inputs, axis=view.axes)


def _submit_probe(
    queue: dpctl.SyclQueue, items: int = LANES, local: int = 0, extra: int = 0
) -> None:
    """A launch that touches nothing but the probe's answer, should a fault get through."""
    name = "plain_copy"
    launch = Launch(name, 1, items, local, {"count": 0, "per_sub_group": 0})
    kernel = loader.load_kernel(queue, launch, loader.built_in_module(name), ())
    answers = dpctl.memory.MemoryUSMHost(4 * LANES, queue=queue)
    (bound,) = loader.bind(kernel, launch)
    bound.submit(queue, (0, 0, answers._pointer, *[0] * extra), [])
    drain(queue)


def _faults(queue: dpctl.SyclQueue) -> Iterator[tuple[str, Call]]:
    def build(module: bytes, name: str) -> Call:
        entry = ENTRY_PREFIX + name
        options = loader.build_options(queue.sycl_device, module)
        return lambda: launcher.Kernel(queue, module, entry, options)

    device = queue.sycl_device
    yield "an oversized work-group", lambda: _submit_probe(queue, 2 * device.max_work_group_size)
    yield "too much local memory", lambda: _submit_probe(queue, local=2 * device.local_mem_size)
    yield "an extra argument", lambda: _submit_probe(queue, extra=1)
    yield "a missing kernel", build(loader.built_in_module("plain_copy"), "plain_read")
    if not device.has_aspect_fp64:
        yield "a double", build(loader.built_in_module("sum_rows_float64"), "sum_rows_float64")


def _is_refused(call: Call) -> bool:
    try:
        call()
    except RuntimeError:
        return True
    return False


def check(queue: dpctl.SyclQueue) -> list[str]:
    """What went wrong."""
    problems, submitted = [], set()
    for title, call in _calls(queue):
        try:
            call()
            drain(queue)
            submitted |= {launch.kernel for launch in dr.explain(call).launches}
        except RuntimeError as error:
            problems.append(f"{title}: {error}")
    print(f"{len(submitted)} kernels of {len(families(submitted))} families were submitted")
    shipped = families(loader.built_in_names())
    problems += [f"{name} was never submitted" for name in shipped - families(submitted)]

    _submit_probe(queue)  # Each planted launch differs from this one in its fault alone.
    for fault, call in _faults(queue):
        if _is_refused(call):
            print(f"refused, as it should be: {fault}")
        else:
            problems.append(f"{fault} was not refused")
    return problems


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="level_zero:gpu", help="a filter string")
    parser.add_argument("--preload", help="a module to import before asking for a device")
    arguments = parser.parse_args()
    if arguments.preload:
        importlib.import_module(arguments.preload)
    print_setting()
    queue = open_queue(arguments.device)
    ask = loader.ask_probe

    def ask_and_assume(*question: Any) -> list[int]:
        ask(*question)
        return [lane ^ 1 for lane in range(LANES)]

    with mock.patch.object(loader, "ask_probe", ask_and_assume):
        problems = check(queue)
    print(*problems, f"{len(problems)} problems", sep="\n")
    sys.exit(bool(problems))


if __name__ == "__main__":
    main()
