"""Runs a Python function on stand-ins for numbers, which write down what it does as C++."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from .ufuncs import COMPARISONS, EXPRESSIONS

Operand: TypeAlias = Any
"""A Traced, or a scalar of Python's or NumPy's."""

_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
_NARROWED = {_FLOAT64: _FLOAT32, np.dtype(np.complex128): np.dtype(np.complex64)}


class TracingError(TypeError):
    """An operator did something that cannot be turned into a kernel."""


def cpp_type(dtype: np.dtype) -> str:
    if dtype.kind == "c":
        return f"dpreduce::Complex<{cpp_type(np.finfo(dtype).dtype)}>"
    own_names = {"float16": "sycl::half", "float32": "float", "float64": "double", "bool": "bool"}
    return own_names.get(dtype.name, f"std::{dtype.name}_t")


def _is_weak(operand: Operand) -> bool:
    """Python's numbers take the dtype of what they meet."""
    return type(operand) in (int, float, complex)


class Trace:
    """The statements of one C++ function."""

    def __init__(self, inputs: Sequence[np.dtype], has_float64: bool) -> None:
        self.statements: list[str] = []
        self._has_float64 = has_float64
        widths = [np.finfo(dtype).bits for dtype in inputs if dtype.kind in "fc"]
        self._is_narrow = bool(widths) and max(widths) < 64

    def emit(self, dtype: np.dtype, expression: str) -> "Traced":
        name, kind = f"v{len(self.statements)}", cpp_type(dtype)
        self.statements.append(f"const {kind} {name} = cast<{kind}>({expression});")
        return Traced(self, name, dtype)

    def operand(self, operand: Operand) -> Operand:
        if isinstance(operand, np.ndarray) and operand.ndim == 0:
            operand = operand[()]
        if isinstance(operand, Traced):
            if operand.trace is not self:
                raise TracingError("a traced value was kept from one call for use in another")
            return operand
        if isinstance(operand, bool):
            return np.bool(operand)
        if _is_weak(operand) or isinstance(operand, np.number | np.bool):
            return operand
        raise TracingError(
            f"an operator works on single numbers, not on {type(operand).__name__}; "
            "pass an array as another input, and it will be broadcast"
        )

    def settle(self, dtype: np.dtype, operands: Sequence[Operand] = ()) -> np.dtype:
        """NumPy's choice, less a float64 that the device lacks or only a Python float wants."""
        if dtype.kind not in "biufc" or dtype.char in "gG":
            raise TracingError(f"devices have no {dtype}")
        python_float = any(type(operand) in (float, complex) for operand in operands)
        asked = any(not _is_weak(operand) and operand.dtype in _NARROWED for operand in operands)
        if not self._has_float64 or (self._is_narrow and python_float and not asked):
            return _NARROWED.get(dtype, dtype)
        return dtype

    def common_dtype(self, *operands: Operand) -> np.dtype:
        operands = tuple(map(self.operand, operands))
        kinds = (operand if _is_weak(operand) else operand.dtype for operand in operands)
        return self.settle(np.result_type(*kinds), operands)

    def convert(self, operand: Operand, dtype: np.dtype) -> "Traced":
        operand = self.operand(operand)
        if isinstance(operand, Traced):
            return operand if operand.dtype == dtype else self.emit(dtype, operand.name)
        with np.errstate(over="ignore"):
            constant = np.array(operand, dtype)
        if dtype.kind == "c":
            parts = (self.convert(part, part.dtype).name for part in (constant.real, constant.imag))
            return self.emit(dtype, f"{cpp_type(dtype)}({', '.join(parts)})")
        # By its bits, so that NaN, infinities and the lowest integer need no spelling of their own.
        bits = f"std::uint{8 * dtype.itemsize}_t({constant.view(f'u{dtype.itemsize}')}u)"
        return self.emit(dtype, f"sycl::bit_cast<{cpp_type(dtype)}>({bits})")

    def apply(self, ufunc: np.ufunc, *operands: Operand) -> "Traced":
        name = ufunc.__name__
        operands = tuple(map(self.operand, operands))
        if not any(name == known for known, _ in EXPRESSIONS):
            raise _unsupported(f"np.{name}")
        if name in COMPARISONS and all(
            type(o) is int or getattr(o, "dtype", _FLOAT32).kind in "iu" for o in operands
        ):
            # Integers compare exactly, even with a Python integer that their dtype cannot hold.
            operands = tuple(np.array(o)[()] if type(o) is int else o for o in operands)
        kinds = tuple(type(operand) if _is_weak(operand) else operand.dtype for operand in operands)
        *loop, result = (self.settle(d, operands) for d in ufunc.resolve_dtypes((*kinds, None)))
        if name == "power" and not isinstance(operands[1], Traced):
            if operands[1] == 2 or (operands[1] == 0.5 and result.kind == "f"):
                return self.apply(
                    np.square if operands[1] == 2 else np.sqrt, self.convert(operands[0], result)
                )
            if result.kind in "iu" and operands[1] < 0:
                raise ValueError("integers to negative integer powers are not allowed")
        if (name, loop[0].kind) not in EXPRESSIONS:
            raise _unsupported(f"np.{name} of {loop[0]}")
        converted = (self.convert(o, dtype) for o, dtype in zip(operands, loop, strict=True))
        names = [f"float({v.name})" if v.dtype == np.float16 else v.name for v in converted]
        return self.emit(result, EXPRESSIONS[name, loop[0].kind].format(a=names[0], b=names[-1]))

    def where(self, condition: Operand, chosen: Operand, other: Operand) -> "Traced":
        dtype = self.common_dtype(chosen, other)
        values = (
            self.convert(condition, np.dtype(bool)),
            self.convert(chosen, dtype),
            self.convert(other, dtype),
        )
        return self.emit(dtype, f"select({', '.join(value.name for value in values)})")


def _unsupported(what: str) -> TracingError:
    return TracingError(
        f"{what} cannot be traced; build it from arithmetic, np.where and the common ufuncs, "
        "or write the operator in C++ for Reduction.from_cpp"
    )


def _clip(x: Operand, low: Operand = None, high: Operand = None) -> Operand:
    x = x if low is None else np.maximum(x, low)
    return x if high is None else np.minimum(x, high)


class Traced(NDArrayOperatorsMixin):
    """Stands for a number that is known only on the device."""

    def __init__(self, trace: Trace, name: str, dtype: np.dtype) -> None:
        self.trace, self.name, self.dtype = trace, name, dtype

    def __repr__(self) -> str:
        return f"<traced {self.dtype}>"

    def astype(self, dtype: DTypeLike) -> "Traced":
        return self.trace.convert(self, self.trace.settle(np.dtype(dtype).newbyteorder("=")))

    @property
    def real(self) -> "Traced":
        return self._part("re") if self.dtype.kind == "c" else self

    @property
    def imag(self) -> "Traced":
        return self._part("im") if self.dtype.kind == "c" else self.trace.convert(0, self.dtype)

    def conjugate(self) -> "Traced":
        return self.trace.apply(np.conjugate, self)

    conj = conjugate

    def _part(self, field: str) -> "Traced":
        return self.trace.emit(np.finfo(self.dtype).dtype, f"{self.name}.{field}")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        # `a += b` asks for out=a. As on a NumPy scalar, it gives a new value.
        in_place = [id(out) for out in options.get("out", ())] == [id(operands[0])]
        if method != "__call__" or len(options) > in_place:
            raise _unsupported(
                f"np.{ufunc.__name__}" + (" with options" if options else f".{method}")
            )
        if ufunc is np.divmod:
            return tuple(
                self.trace.apply(part, *operands) for part in (np.floor_divide, np.remainder)
            )
        return self.trace.apply(ufunc, *operands)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        known: dict[Any, Callable[..., Any]] = {
            np.where: self.trace.where,
            np.clip: _clip,
            np.real: lambda x: x.real,
            np.imag: lambda x: x.imag,
        }
        if function not in known or options:
            raise _unsupported(f"np.{function.__name__}" + " with keywords" * bool(options))
        return known[function](*arguments)

    def __bool__(self) -> NoReturn:
        raise TracingError(
            "a traced value is neither true nor false until the kernel runs: instead of `if` use "
            "np.where, instead of min and max use np.minimum and np.maximum, and instead of "
            "`and`, `or` and `not` use &, | and ~"
        )

    def __float__(self, *_: Any, **__: Any) -> NoReturn:
        raise TracingError(
            "a traced value cannot become a Python number or a NumPy array: use .astype to "
            "convert it, and NumPy's functions instead of those of the math module"
        )

    __int__ = __index__ = __complex__ = __round__ = __array__ = __float__

    def __getitem__(self, _: Any) -> NoReturn:
        raise TracingError(
            "this value is a single number, and has no fields; "
            "for a state with fields, `map` must return a tuple"
        )
