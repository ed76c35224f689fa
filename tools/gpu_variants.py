"""The settings of the switches that a GPU's plans ask of each kernel."""

import itertools
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from dpreduce._diagnose.measure.limits import KERNELS as YARDSTICKS
from dpreduce._diagnose.reference.reductions import REALS
from dpreduce._plan.builtins import STATISTICS, Request, copy_operator, statistic
from dpreduce._plan.device import Device
from dpreduce._plan.gaps import GapRequest, gap_operator
from dpreduce._plan.group_norm import ACTIVATIONS
from dpreduce._plan.plan import Access, Plan
from dpreduce._plan.reduction import plan_merge

from . import gap_workloads, sample_operators, workloads
from .covering import covering
from .ocloc import Variant
from .workloads import PATTERNS, View

_VIEWS = [View.of(pattern, size) for pattern in PATTERNS for size in (300, 10**5, 10**8)]


def _reduction_plans(device: Device) -> Iterator[Plan]:
    for operator, dtype in workloads.built_in_operators(device.has_float64):
        yield from workloads.reduction_plans(operator, [dtype], _VIEWS, device)
    for operator, dtypes in sample_operators.operators(device.has_float64):
        yield from workloads.reduction_plans(operator, dtypes, _VIEWS, device)
    copies = [view._replace(axes=()) for view in _VIEWS]
    for operator in map(copy_operator, (1, 2, 4, 8, 16)):
        yield from workloads.reduction_plans(operator, operator.result_dtypes, copies, device)


def _gap_plans(device: Device) -> Iterator[Plan]:
    views = [View.of(pattern, 10**7) for pattern in PATTERNS]
    built_in = list(gap_workloads.built_in_operators(device.has_float64))
    for operator, dtypes in (*built_in, *sample_operators.masked_operators(False)):
        if not operator.kernels.indexed:
            yield from gap_workloads.masked_plans(operator, dtypes, views, device)
    for operator, dtypes in (*built_in, *sample_operators.masked_operators(True)):
        yield from gap_workloads.segment_plans(operator, dtypes, device)


def _plans_of_stored_moments(device: Device) -> Iterator[Plan]:
    dtypes = ["float16", "float32", "complex64", *["float64", "complex128"] * device.has_float64]
    for name, dtype in itertools.product([*STATISTICS[:3], "moments"], dtypes):
        operator = statistic(Request(name, np.dtype(dtype), device.has_float64))
        yield plan_merge(operator.kernels, operator.finish, 1000, 2, 10**6, device)
        for inputs in (1, 2):
            arrays, own = (
                (np.dtype(dtype),) * inputs,
                name if name == "moments" else f"moments_{name}",
            )
            operator = gap_operator(GapRequest(own, arrays, np.dtype(dtype)))
            yield plan_merge(operator.kernels, operator.finish, 1000, 2, 0, device, inputs + 1)


def _group_norm_plans(device: Device) -> Iterator[Plan]:
    for dtype in ("bfloat16", *REALS[: 2 + device.has_float64]):
        for model, last, activation, parameters in itertools.product(
            workloads.GROUP_NORMS, (False, True), ACTIVATIONS, workloads.parameter_sets(dtype)
        ):
            call, options = (model, last, dtype, device), {"activation": activation, **parameters}
            yield workloads.backward_plan(*call, **options)
            for with_stats in (True, False):
                yield workloads.group_norm_plan(*call, with_stats=with_stats, **options)


def every_variant(device: Device) -> dict[str, list[Variant]]:
    """By kernel. The benchmarks' yardsticks have no plans, and read no switch."""
    found: defaultdict[str, dict[Variant, None]] = defaultdict(dict)
    for plans in (_reduction_plans, _gap_plans, _plans_of_stored_moments, _group_norm_plans):
        for launch in (launch for plan in plans(device) for launch in plan.launches):
            found[launch.kernel][Variant.of(launch, device.tuning)] = None
    yardsticks = {name: [Variant(Access())] for name in YARDSTICKS}
    return {kernel: list(variants) for kernel, variants in found.items()} | yardsticks


def covering_variants(variants: list[Variant], strength: int) -> list[Variant]:
    """A few in which any `strength` switches take all the values that they take together."""
    return covering({variant: variant.switches for variant in variants}, strength)
