"""The reference allows what docs/numerics.md does, and no more."""

import numpy as np
import pytest

from dpreduce._diagnose.reference.reductions import WrongResultError, assert_matches

GREATEST = np.asarray(np.finfo("f4").max)


def test_a_result_within_its_bound_of_overflow_may_be_finite():
    assert_matches(GREATEST, "var", np.float32([-(2**64), 2**64]))


@pytest.mark.parametrize(
    ("name", "values"),
    [("var", [-(2**64), 1.001 * 2**64]), ("sum", [np.inf, 1]), ("mean", [np.nan, 1])],
)
def test_any_other_may_not(name, values):
    with pytest.raises(WrongResultError):
        assert_matches(GREATEST, name, np.float32(values))
