"""The fields of a traced operator's state: their dtypes, starting values and C++."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .tracing import Operand, Trace, Traced, TracingError, cpp_type

# For the ufuncs that commute, the value that leaves any other as it is. -1 has every bit set.
_NEUTRAL = {
    "add": 0,
    "minimum": math.inf,
    "maximum": -math.inf,
    "bitwise_and": -1,
    "bitwise_or": 0,
    "bitwise_xor": 0,
}
_NEUTRAL_BY_KIND: dict[str, dict[str, float]] = {
    **dict.fromkeys("iu", _NEUTRAL | {"fmin": math.inf, "fmax": -math.inf}),
    "b": _NEUTRAL | {"logical_and": 1, "logical_or": 0, "logical_xor": 0},
    "f": _NEUTRAL | {"fmin": math.nan, "fmax": math.nan},
    "c": {"add": 0},
}


def sum_dtype(term: np.dtype) -> np.dtype:
    """What the built-in sum adds such terms in."""
    wide = {"b": np.int64, "i": np.int64, "u": np.uint64}.get(term.kind)
    return np.dtype(wide) if wide else np.promote_types(term, np.float32)


class Field(NamedTuple):
    dtype: np.dtype
    """As `combine` and `finalize` see it."""
    term: np.dtype
    """What it would be if sums were no wider than their terms."""
    ufunc: str = ""
    """If `combine` does nothing to this field but apply one to its two values."""

    @property
    def is_total(self) -> bool:
        """Whether it is a Total in C++. A sum that is pinned to a narrow integer needs none."""
        is_wide = self.dtype.kind in "fc" or self.dtype.itemsize == 8
        return self.ufunc == "add" and is_wide

    @property
    def neutral(self) -> Any:
        """None if unknown."""
        return _NEUTRAL_BY_KIND[self.dtype.kind].get(self.ufunc)

    @property
    def stored(self) -> np.dtype:
        return sum_dtype(self.dtype) if self.is_total else self.dtype

    @property
    def size(self) -> int:
        return self.stored.itemsize * (2 if self.is_total and self.dtype.kind in "fc" else 1)

    @property
    def cpp_type(self) -> str:
        if self.is_total:
            return f"dpreduce::Total<{cpp_type(self.stored)}, {cpp_type(self.term)}>"
        return cpp_type(self.dtype)

    def read(self, member: str) -> str:
        return f"cast<{cpp_type(self.dtype)}>({member}.value())" if self.is_total else member

    def write(self, trace: Trace, value: Operand) -> str:
        if not self.is_total:
            return trace.convert(value, self.dtype).name
        if isinstance(value, Traced) and value.dtype == np.float16 != self.dtype:
            value = value.widened()
        return f"{self.cpp_type}::of({trace.convert(value, self.dtype).name})"

    def fitted(self, value: Any) -> Any:
        """A starting value. Infinities stand for an integer's limits, so one serves every dtype."""
        dtype = self.dtype
        if dtype.kind == "c" or (dtype.kind == "f" and not np.iscomplexobj(value)):
            return value
        if dtype.kind != "f" and not np.iscomplexobj(value):
            low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
            whole = {math.inf: high, -math.inf: low}.get(value, value)
            if self.ufunc.startswith("bitwise") and low == 0 and -high - 1 <= whole < 0:
                whole += high + 1  # Python's negative integers have all their high bits set.
            if low <= whole <= high and whole == int(whole):
                return dtype.type(int(whole))
        raise ValueError(
            f"identity {value!r} does not fit the state's dtype, {dtype}; "
            "widen the state with .astype in `map`"
        )


def check_pin(pinned: np.dtype, found: np.dtype) -> None:
    """A pin may drop high bits or low digits, but not fractions or imaginary parts."""
    order = {"b": 0, "i": 0, "u": 0, "f": 1, "c": 2}
    if pinned.kind != "b" and order[found.kind] > order[pinned.kind]:
        raise TracingError(
            f"an identity that is a NumPy scalar pins its field to {pinned}, which cannot hold "
            f"{found}; give a Python number, or convert with .astype in `map`"
        )


def layout(fields: Sequence[Field]) -> tuple[list[str], int, int]:
    """The members of the C++ struct, its size and its alignment.

    Padding has names and holds zeros, since the compiler keeps unnamed padding in private memory.
    """
    members, end = [], 0
    alignments = [field.stored.alignment for field in fields]
    for number, boundary in enumerate([*alignments, max(alignments)]):
        while end % boundary:
            size = end & -end
            members.append(f"std::uint{8 * size}_t gap{end} = 0;")
            end += size
        if number < len(fields):
            members.append(f"{fields[number].cpp_type} f{number};")
            end += fields[number].size
    return members, end, max(alignments)
