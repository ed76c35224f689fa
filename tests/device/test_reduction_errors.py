import dpnp
import numpy as np
import pytest

import dpreduce as dr
from dpreduce._diagnose.reference.reductions import FUNCTIONS

from ..arrays import put
from ..devices import GPUS, planning_for


@pytest.mark.parametrize("name", [*FUNCTIONS, "moments"])
def test_bad_arrays_and_axes(queue, name):
    function, x = getattr(dr, name), put(np.ones((2, 3)), queue, "f4")
    for axis in (1, (1,), [1], (np.int8(1),)):  # A remembered call must not hide a check.
        function(x, axis)
    with pytest.raises(TypeError, match=r"dpnp\.asarray"):
        function(np.ones(3))
    for axis in (2, -3, (0, 0), (1, -1), (0, 5)):
        with pytest.raises(ValueError, match="axis"):
            function(x, axis)
    for axis in (1.0, "1", True, (0, None), [0.5], (1.0,), (True,), [1.0], (np.True_,)):
        with pytest.raises(TypeError, match="axis"):
            function(x, axis)


def test_bad_options(queue):
    x = dpnp.ones(3, dtype="f4", sycl_queue=queue)
    for dtype in (object, "U1", np.longdouble, ">f4"):
        with pytest.raises(TypeError, match="dtype must be"):
            dr.sum(x, dtype=dtype)
    with pytest.raises(TypeError, match="correction"):
        dr.var(x, correction="1")
    with pytest.raises(ValueError, match="correction"):
        dr.std(x, correction=np.nan)
    with planning_for(GPUS["Arc A770"]), pytest.raises(ValueError, match="without float64"):
        dr.sum(x, dtype=np.float64)
