"""GroupNorm forward."""

import functools
import math
import numbers

import dpctl

from .._plan.group_norm import plan_group_norm
from .._runtime.program import Program
from .arrays import (
    Array,
    Shape,
    Usm,
    allocate,
    allocate_alike,
    as_output,
    as_usm,
    byte_span,
    in_class_of,
    spans_meet,
)
from .call import View, copy
from .call_cache import cached
from .group_norm_arguments import Activation, Checked, Described, integer, take_parameters


class _Call:
    """Everything about a call that does not depend on where its arrays are: checked and planned."""

    def __init__(
        self,
        queue: dpctl.SyclQueue,
        x: Described,
        parameters: tuple[Described | None, ...],
        out_strides: Shape | None,
        num_groups: int,
        eps: float,
        activation: str | None,
        channel_axis: int,
        with_stats: bool,
    ) -> None:
        shape, strides, dtype = x
        checked = Checked(View(*x), parameters, activation, channel_axis)
        num_groups = integer(num_groups, "num_groups")
        if num_groups < 1 or checked.channels % num_groups:
            raise ValueError(
                f"num_groups must be positive and divide the {checked.channels} channels, "
                f"not {num_groups}"
            )
        if not isinstance(eps, int | float | numbers.Real):
            raise TypeError(f"eps must be a real number, not {eps!r}")
        if not 0 <= eps < math.inf:
            raise ValueError(f"eps must be finite and not negative, not {eps}")

        self._shape, self._dtype, self._with_stats = shape, dtype, with_stats
        self._stats_shape, self._stats_dtype = (checked.samples, num_groups), checked.stats_dtype
        self._program: Program | None = None
        if 0 in shape:
            return

        # Arrays that the kernels cannot take go through a dense copy, which is normalised in place.
        layout = checked.layout
        self._dense_strides = layout.strides
        self._reads_x = layout.fits(shape, strides)
        self._writes_out = out_strides is not None and layout.fits(shape, out_strides)
        y_strides = out_strides if out_strides and self._writes_out else layout.strides
        self._same_strides = self._reads_x and (checked.samples == 1 or strides[0] == y_strides[0])
        self._x_span = byte_span(shape, strides, dtype.itemsize)
        self._y_span = byte_span(shape, y_strides, dtype.itemsize)
        self._parameter_spans = [p and byte_span(p[0], p[1], p[2].itemsize) for p in parameters]
        x_sample_stride = strides[0] if self._reads_x else y_strides[0]
        problem = checked.problem(num_groups, x_sample_stride, y_strides[0])
        problem = problem._replace(with_stats=with_stats, eps=float(eps))
        self._program = Program(queue, functools.partial(plan_group_norm, problem))

    def run(self, x: Usm, parameters: list[Usm | None], out: Usm | None) -> tuple[Usm, Usm, Usm]:
        mean = rstd = None
        if self._with_stats:
            mean = allocate(self._stats_shape, self._stats_dtype, x)
            rstd = allocate(self._stats_shape, self._stats_dtype, x)
        if self._program is None:
            if mean is not None and rstd is not None:
                mean[...] = rstd[...] = math.nan
            return allocate(self._shape, self._dtype, x), mean, rstd

        if out is not None and self._writes_out:
            y = out
            if not (self._same_strides and x._pointer == y._pointer):
                x = self._apart_from(y, x, self._x_span)
            spans = zip(parameters, self._parameter_spans, strict=True)
            parameters = [span and self._apart_from(y, array, span) for array, span in spans]
        else:
            y = allocate(self._shape, self._dtype, x, self._dense_strides)
        if not self._reads_x:
            x = copy(x, y)
        arrays = (x, y, *parameters, mean, rstd)
        self._program.run(tuple([0 if a is None else a._pointer for a in arrays]), arrays)
        if out is not None and y is not out:
            copy(y, out)
        return y, mean, rstd

    def _apart_from(self, y: Usm, array: Usm, span: tuple[int, int]) -> Usm:
        """The input, or if y overlaps it a copy with the strides that the plan counts on."""
        overlaps = spans_meet(array._pointer, span, y._pointer, self._y_span)
        return copy(array, allocate_alike(array)) if overlaps else array


_prepare = cached(_Call)


def group_norm(
    x: Array,
    num_groups: int,
    weight: Array | None = None,
    bias: Array | None = None,
    eps: float = 1e-5,
    *,
    pre_bias: Array | None = None,
    activation: Activation | None = None,
    channel_axis: int = 1,
    out: Array | None = None,
    return_stats: bool = False,
) -> Array:
    """activation((x - mean) / sqrt(variance + eps) * weight + bias), by sample and channel group.

    Args:
        x: float16, bfloat16, float32 or float64, shaped (N, C, ...), with any strides.
        num_groups: how many groups of neighbouring channels there are; it divides C.
        weight, bias: shaped (C,) or (N, C), of x's dtype. With 16-bit data they may be float32.
        eps: added to the variance; zero or more.
        pre_bias: like weight. It is added to x first, and that sum is never rounded.
        activation: "relu", "silu" or "gelu" (the erf form), applied in the same pass.
        channel_axis: where C is; -1 for arrays shaped (N, ..., C).
        out: receives the result, and may be x.
        return_stats: whether to return (y, mean, rstd), the last two shaped (N, num_groups).

    The result has x's class, queue, USM type and layout.
    """
    source = as_usm(x, "x")
    queue, shape, dtype = source.sycl_queue, source.shape, source.dtype
    parameters, described = take_parameters(queue, weight, bias, pre_bias)
    target = None if out is None else as_output(out, shape, dtype, queue)
    call = _prepare(
        queue,
        (shape, source.strides, dtype),
        described,
        None if target is None else target.strides,
        num_groups,
        eps,
        activation,
        channel_axis,
        bool(return_stats),
    )
    y, mean, rstd = call.run(source, parameters, target)
    y = in_class_of(x, y) if out is None else out
    return (y, in_class_of(x, mean), in_class_of(x, rstd)) if return_stats else y
