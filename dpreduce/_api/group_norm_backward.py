"""GroupNorm's gradients."""

import functools
from typing import NamedTuple

import dpctl

from .._plan.axes import dense_strides
from .._plan.group_norm import plan_backward
from .._runtime.program import Program
from .arrays import Array, Shape, Usm, allocate, as_usm, as_usm_beside, in_class_of
from .call import View, copy
from .call_cache import cached
from .group_norm_arguments import Activation, Checked, Described, take_parameters


class Gradients(NamedTuple):
    """Each has the shape and dtype of its argument, and is None if that was not given."""

    x: Array
    weight: Array | None
    bias: Array | None
    pre_bias: Array | None


Gradients.__module__ = "dpreduce"  # Pickles name the class by its public path.


def _count_groups(mean: View, rstd: View, checked: Checked) -> int:
    groups = mean.shape[1] if len(mean.shape) == 2 else 0
    if not groups or mean.shape[0] != checked.samples or checked.channels % groups:
        raise ValueError(
            f"mean must have a row for each of the {checked.samples} samples, and a number of "
            f"groups that divides the {checked.channels} channels, not shape {mean.shape}"
        )
    if rstd.shape != mean.shape:
        raise ValueError(f"rstd must have mean's shape, {mean.shape}, not {rstd.shape}")
    for name, dtype in (("mean", mean.dtype), ("rstd", rstd.dtype)):
        if dtype != checked.stats_dtype:
            raise TypeError(f"{name} must be {checked.stats_dtype} for this x, not {dtype}")
    return groups


class _Call:
    """Everything about a call that does not depend on where its arrays are: checked and planned."""

    def __init__(
        self,
        queue: dpctl.SyclQueue,
        arrays: tuple[Described, ...],
        parameters: tuple[Described | None, ...],
        activation: str | None,
        channel_axis: int,
    ) -> None:
        x, grad, mean, rstd = (View(*described) for described in arrays)
        checked = Checked(x, parameters, activation, channel_axis)
        if grad.shape != x.shape:
            raise ValueError(f"grad must have x's shape, {x.shape}, not {grad.shape}")
        if grad.dtype != x.dtype:
            raise TypeError(f"grad must have x's dtype, {x.dtype}, not {grad.dtype}")
        groups = _count_groups(mean, rstd, checked)

        layout, by_row = checked.layout, dense_strides(mean.shape, (0, 1))
        self._strides = layout.strides
        self._program: Program | None = None
        if 0 in x.shape:
            return
        # For each array that the kernels cannot take as it is, the strides of a copy that they can.
        self._copies: list[Shape | None] = [
            *(None if layout.fits(a.shape, a.strides) else layout.strides for a in (x, grad)),
            *(None if a.strides == by_row else by_row for a in (mean, rstd)),
        ]
        x_strides, grad_strides = self._copies[0] or x.strides, self._copies[1] or grad.strides
        problem = checked.problem(groups, x_strides[0], layout.strides[0])
        self._program = Program(queue, functools.partial(plan_backward, problem, grad_strides[0]))

    def run(self, arrays: list[Usm], parameters: list[Usm | None]) -> list[Usm | None]:
        """`arrays` are x, grad, mean and rstd."""
        x = arrays[0]
        of_x = allocate(x.shape, x.dtype, x, self._strides if self._program else None)
        others = [None if p is None else allocate(p.shape, p.dtype, x) for p in parameters]
        if self._program is None:
            for gradient in (other for other in others if other is not None):
                gradient[...] = 0
            return [of_x, *others]

        x, grad, mean, rstd = (
            array
            if strides is None
            else copy(array, allocate(array.shape, array.dtype, x, strides))
            for array, strides in zip(arrays, self._copies, strict=True)
        )
        used = (x, grad, of_x, *parameters, mean, rstd, *others)
        self._program.run(tuple([0 if a is None else a._pointer for a in used]), used)
        return [of_x, *others]


_prepare = cached(_Call)


def group_norm_backward(
    grad: Array,
    x: Array,
    mean: Array,
    rstd: Array,
    weight: Array | None = None,
    bias: Array | None = None,
    *,
    pre_bias: Array | None = None,
    activation: Activation | None = None,
    channel_axis: int = 1,
) -> Gradients:
    """The gradients of x, weight, bias and pre_bias, given that of `group_norm`'s result.

    Args:
        grad: of x's shape and dtype. It is read where it is if it has x's layout.
        mean, rstd: as `group_norm` returned them with `return_stats`.

    The other arguments are those of that call. The activation is worked out again from them.
    """
    arrays = [as_usm(x, "x")]
    queue = arrays[0].sycl_queue
    for name, array in (("grad", grad), ("mean", mean), ("rstd", rstd)):
        arrays.append(as_usm_beside(array, name, queue))
    parameters, described = take_parameters(queue, weight, bias, pre_bias)
    views = tuple([(array.shape, array.strides, array.dtype) for array in arrays])
    results = _prepare(queue, views, described, activation, channel_axis).run(arrays, parameters)
    return Gradients(*(None if result is None else in_class_of(x, result) for result in results))
