import dpctl
import dpnp
import numpy as np
import pytest

import dpreduce as dr
from dpreduce._runtime.compat import ExecutionPlacementError

from ..arrays import get


def bad_arguments(queue):
    def ones(*shape, dtype="f4", queue=queue):
        return dpnp.ones(shape, dtype=dtype, sycl_queue=queue)

    other_queue = dpctl.SyclQueue(queue.sycl_device)
    read_only = ones(2, 6, 5)
    read_only.flags["W"] = False
    repeating = dpnp.ndarray((2, 6, 5), dtype="f4", buffer=ones(60).get_array(), strides=(0, 0, 0))
    return [
        ("x", np.ones((2, 6, 5), "f4"), TypeError, "dpnp.asarray"),
        ("x", ones(2, 6, 5, dtype="i4"), TypeError, "x must be float"),
        ("x", ones(2, 6, 5, dtype="c8"), TypeError, "x must be float"),
        ("x", ones(6), ValueError, "x must have a sample axis"),
        *(("num_groups", n, ValueError, "num_groups") for n in (0, -1, 4, 12)),
        *(("num_groups", n, TypeError, "num_groups") for n in (2.5, 3.0, True, [3], None)),
        ("weight", ones(5), ValueError, "weight"),
        ("weight", ones(6, 1), ValueError, "weight"),
        ("weight", ones(6, dtype="f2"), TypeError, "weight"),
        ("weight", [1] * 6, TypeError, "weight"),
        ("bias", ones(7), ValueError, "bias"),
        *(("pre_bias", ones(*s), ValueError, "pre_bias") for s in ((), (1, 6), (2, 6, 1), (0, 2))),
        ("pre_bias", ones(2, 6, dtype="f2"), TypeError, "pre_bias"),
        ("bias", ones(6, queue=other_queue), ExecutionPlacementError, "bias"),
        *(("eps", eps, ValueError, "eps") for eps in (-1e-5, np.nan, np.inf)),
        *(("eps", eps, TypeError, "eps") for eps in ("1e-5", None, 1j, [1])),
        *(("activation", name, ValueError, "activation") for name in ("tanh", "", 1, ["relu"])),
        *(("channel_axis", axis, ValueError, "channel_axis") for axis in (0, -3, 3, -4)),
        ("channel_axis", 1.0, TypeError, "channel_axis"),
        ("out", ones(2, 6, 4), ValueError, "out must have shape"),
        ("out", ones(2, 6, 5, dtype="f2"), TypeError, "out must have dtype"),
        ("out", np.ones((2, 6, 5), "f4"), TypeError, "out must be an array on"),
        ("out", ones(2, 6, 5, queue=other_queue), ExecutionPlacementError, "out"),
        ("out", read_only, ValueError, "out is read-only"),
        ("out", repeating, ValueError, "out has elements that share memory"),
    ]


@pytest.mark.both_generations
def test_bad_arguments_are_named_and_leave_out_untouched(queue):
    x = dpnp.arange(60, dtype="f4", sycl_queue=queue).reshape(2, 6, 5)
    dr.group_norm(x, 3, out=dpnp.empty_like(x))  # So that a cached call cannot hide a check.
    for name, value, error, message in bad_arguments(queue):
        arguments = {"x": x, "num_groups": 3, name: value}
        out = arguments.setdefault(
            "out",
            dpnp.ones_like(arguments["x"] if name != "x" or isinstance(value, dpnp.ndarray) else x),
        )
        with pytest.raises(error, match=message):
            dr.group_norm(**arguments)
        assert (get(out) == 1).all()
