"""Runs a Python function on stand-ins for numbers, which write down what it does as C++."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from .bounds import bounds
from .functions import FUNCTIONS
from .ufuncs import CHEAPER_WITH_A_CONSTANT, COMPARISONS, EXPRESSIONS, MIRRORED, NEVER_ROUND

type Operand = Any
"""A Traced, or a scalar of Python's or NumPy's."""

BLANK = "$"
"""Stands in the C++ for the bits of the next constant, so that the text holds no number's value."""

_BOOL, _FLOAT16, _FLOAT32 = np.dtype(bool), np.dtype(np.float16), np.dtype(np.float32)
_NARROWED = {np.dtype(np.float64): _FLOAT32, np.dtype(np.complex128): np.dtype(np.complex64)}


class Constant(NamedTuple):
    scalar: Any
    """One of NumPy's."""
    is_worth_knowing: bool = False
    """Whether the kernel is much faster if the compiler knows its value."""


class TracingError(TypeError):
    """An operator did something that cannot be turned into a kernel."""


@functools.cache
def cpp_type(dtype: np.dtype) -> str:
    if dtype.kind == "c":
        return f"dpreduce::Complex<{cpp_type(np.finfo(dtype).dtype)}>"
    own_names = {
        "float16": "sycl::half",
        "float32": "float",
        "float64": "double",
        "bool": "bool",
        "bfloat16": "dpreduce::BFloat16",
    }
    return own_names.get(dtype.name, f"std::{dtype.name}_t")


def _is_weak(operand: Operand) -> bool:
    """Python's numbers take the dtype of what they meet."""
    return type(operand) in (int, float, complex)


def _unsupported(what: str) -> TracingError:
    return TracingError(
        f"{what} cannot be traced; build it from arithmetic, np.where and the common ufuncs, "
        "or write the operator in C++ for Reduction.from_cpp"
    )


class Trace:
    """The statements of one C++ function, and the constants that fill their blanks."""

    def __init__(self, inputs: Sequence[np.dtype], has_float64: bool) -> None:
        self.statements: list[str] = []
        self.constants: list[Constant] = []
        self._has_float64 = has_float64
        floating = [dtype for dtype in inputs if dtype.kind in "fc"]
        self._is_narrow = bool(floating) and not any(dtype in _NARROWED for dtype in floating)

    def emit(self, dtype: np.dtype, expression: str, *sources: Traced) -> Traced:
        name, kind = f"v{len(self.statements)}", cpp_type(dtype)
        self.statements.append(f"const auto {name} = cast<{kind}>({expression});")
        return Traced(self, name, dtype, any(source.is_rounded for source in sources))

    def _blanks(self, *scalars: Any) -> str:
        self.constants += map(Constant, scalars)
        return ", ".join(f"from_bits<{cpp_type(scalar.dtype)}>({BLANK})" for scalar in scalars)

    def mark_worth_knowing(self, first: int) -> None:
        """Applies to the constants from that one on."""
        self.constants[first:] = [Constant(scalar, True) for scalar, _ in self.constants[first:]]

    def operand(self, operand: Operand) -> Operand:
        if isinstance(operand, Traced):
            if operand.trace is not self:
                raise TracingError("a traced value was kept from one call for use in another")
            return operand
        if isinstance(operand, np.ndarray) and operand.ndim == 0:
            operand = operand[()]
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
        if dtype not in _NARROWED:
            return dtype
        python_float = any(type(operand) in (float, complex) for operand in operands)
        strong = (operand.dtype for operand in operands if not _is_weak(operand))
        needed = any(own.kind in "iu" or own in _NARROWED for own in strong)
        is_unwanted = self._is_narrow and python_float and not needed
        return _NARROWED[dtype] if is_unwanted or not self._has_float64 else dtype

    def common_dtype(self, *operands: Operand) -> np.dtype:
        operands = tuple(map(self.operand, operands))
        kinds = (operand if _is_weak(operand) else operand.dtype for operand in operands)
        return self.settle(np.result_type(*kinds), operands)

    def convert(self, operand: Operand, dtype: np.dtype) -> Traced:
        operand = self.operand(operand)
        if isinstance(operand, Traced):
            return operand if operand.dtype == dtype else self.emit(dtype, operand.name, operand)
        with np.errstate(over="ignore"):
            scalar = np.array(operand, dtype)[()]
        if dtype.kind == "c":
            return self.emit(dtype, f"{cpp_type(dtype)}({self._blanks(scalar.real, scalar.imag)})")
        return self.emit(dtype, self._blanks(scalar))

    def apply(self, ufunc: np.ufunc, *operands: Operand) -> Traced:
        name = ufunc.__name__
        operands = tuple(map(self.operand, operands))
        if name not in EXPRESSIONS:
            raise _unsupported(f"np.{name}")
        kinds = tuple(type(operand) if _is_weak(operand) else operand.dtype for operand in operands)
        wanted = ufunc.resolve_dtypes((*kinds, None))
        *loop, result = (self.settle(dtype, operands) for dtype in wanted)
        if name in COMPARISONS:
            exact = self._compare(name, operands[0], operands[1], is_narrowed=loop[0] != wanted[0])
            if exact is not None:
                return exact
        expression = EXPRESSIONS[name].get(loop[0].kind)
        if name == "power" and not isinstance(operands[1], Traced):
            if result.kind == "c" and operands[1] == 2:
                return self.apply(np.square, self.convert(operands[0], result))
            if result.kind in "iu" and operands[1] < 0:
                raise ValueError("integers to negative integer powers are not allowed")
            expression = expression and "uniform_power({a}, {b})"
        if expression is None:
            raise _unsupported(f"np.{name} of {loop[0]}")

        earlier_constants = len(self.constants)
        values = [self.convert(o, dtype) for o, dtype in zip(operands, loop, strict=True)]
        if name in CHEAPER_WITH_A_CONSTANT and isinstance(operands[0], Traced):
            self.mark_worth_knowing(earlier_constants)
        names = [value.working_name for value in values]
        value = self._emit_rounded(result, expression.format(a=names[0], b=names[-1]), *values)
        value.is_rounded |= result.kind in "fc" and name not in NEVER_ROUND
        value.origin = _origin(name, operands)
        return value

    def _emit_rounded(self, dtype: np.dtype, expression: str, *sources: Traced) -> Traced:
        if dtype != _FLOAT16:
            return self.emit(dtype, expression, *sources)
        unrounded = self.emit(_FLOAT32, expression, *sources)
        value = self.convert(unrounded, dtype)
        value.unrounded = unrounded
        return value

    def _compare(self, name: str, a: Operand, b: Operand, is_narrowed: bool) -> Traced | None:
        """The exact comparison, unless converting the operands to their common dtype gives that."""
        if not isinstance(a, Traced):
            a, b, name = b, a, MIRRORED[name]
        if a.dtype.kind in "bc" or isinstance(b, complex) or getattr(b, "dtype", _BOOL).kind == "c":
            return None
        if isinstance(b, Traced):
            ordering = f"compare({a.working_name}, {b.working_name}) {COMPARISONS[name]} 0"
            return self.emit(_BOOL, ordering, a, b) if is_narrowed else None
        if a.dtype.kind == "f" and not is_narrowed:
            return None
        inside = f"within({a.name}, {self._blanks(*bounds(name, a.dtype, b))})"
        return self.emit(_BOOL, "!" * (name == "not_equal") + inside, a)

    def where(self, condition: Operand, chosen: Operand, other: Operand) -> Traced:
        dtype = self.common_dtype(chosen, other)
        choice = self.convert(condition, _BOOL)
        sides = [self.convert(side, dtype) for side in (chosen, other)]
        value = self.emit(dtype, f"select({choice.name}, {sides[0].name}, {sides[1].name})", *sides)
        if dtype == _FLOAT16:
            value.unrounded = self.where(choice, *(side.widened() for side in sides))
        return value

    def join(self, real: Traced, imag: Traced) -> Traced:
        dtype = np.promote_types(real.dtype, np.complex64)
        return self.emit(dtype, f"{cpp_type(dtype)}({real.name}, {imag.name})", real, imag)


def _origin(ufunc: str, operands: Sequence[Operand]) -> tuple[str, ...]:
    """Sees through the 0 that Python's `sum` starts with."""
    if ufunc == "add" and type(operands[0]) is int and operands[0] == 0:
        origin: tuple[str, ...] = operands[1].origin
        return origin
    names = (o.origin[0] if isinstance(o, Traced) and len(o.origin) == 1 else "" for o in operands)
    return (ufunc, *sorted(names))


class Traced(NDArrayOperatorsMixin):
    """Stands for a number that is known only on the device."""

    def __init__(self, trace: Trace, name: str, dtype: np.dtype, is_rounded: bool = False) -> None:
        self.trace, self.name, self.dtype = trace, name, dtype
        self.is_rounded = is_rounded
        """Whether floating-point arithmetic went into it."""
        self.origin: tuple[str, ...] = (name,)
        """Its own name, or the ufunc that made it and the sorted names of the operands."""
        self.unrounded: Traced | None = None
        """For a float16, the float32 that it was rounded from."""

    def __repr__(self) -> str:
        return f"<traced {self.dtype}>"

    @property
    def working_name(self) -> str:
        return f"float({self.name})" if self.dtype == _FLOAT16 else self.name

    def widened(self) -> Traced:
        """A float16 as a float32, without the rounding of the operation that made it."""
        return self.trace.convert(self, _FLOAT32) if self.unrounded is None else self.unrounded

    def astype(self, dtype: DTypeLike) -> Traced:
        settled = self.trace.settle(np.dtype(dtype).newbyteorder("="))
        is_narrow = settled == _FLOAT16 or (settled.kind in "biu" and settled.itemsize < 8)
        if settled == self.dtype and is_narrow:
            # A new value, so that a sum does not take the old one and lose the narrowing.
            return self.trace.emit(settled, self.name, self)
        return self.trace.convert(self, settled)

    @property
    def real(self) -> Traced:
        return self._part("re") if self.dtype.kind == "c" else self

    @property
    def imag(self) -> Traced:
        return self._part("im") if self.dtype.kind == "c" else self.trace.convert(0, self.dtype)

    def _part(self, field: str) -> Traced:
        return self.trace.emit(np.finfo(self.dtype).dtype, f"{self.name}.{field}", self)

    def conjugate(self) -> Traced:
        return self.trace.apply(np.conjugate, self)

    conj = conjugate

    def clip(self, min: Operand = None, max: Operand = None) -> Any:
        return FUNCTIONS[np.clip](self, min, max)

    def round(self, decimals: int = 0) -> Any:
        return FUNCTIONS[np.round](self, decimals)

    def erf(self) -> Traced:
        """NumPy has no such ufunc. This is for those who do not have SciPy's."""
        x = self * np.float16(1)
        if x.dtype.kind == "c":
            raise _unsupported(f"erf of {x.dtype}")
        return self.trace.emit(x.dtype, EXPRESSIONS["erf"]["f"].format(a=x.working_name), x)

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
        if function is np.where and len(arguments) == 3:
            return self.trace.where(*arguments)
        if function not in FUNCTIONS:
            raise _unsupported(f"np.{function.__name__}")
        return FUNCTIONS[function](*arguments, **options)

    def __bool__(self) -> NoReturn:
        raise TracingError(
            "a traced value is neither true nor false until the kernel runs: instead of `if` use "
            "np.where, instead of min and max use np.minimum and np.maximum, and instead of "
            "`and`, `or` and `not` use &, | and ~"
        )

    def __float__(self, *_: Any) -> NoReturn:
        raise TracingError(
            "a traced value cannot become a Python number: use .astype to convert it, and NumPy's "
            "functions instead of those of the math module (for math.erf, the method .erf())"
        )

    __int__ = __index__ = __complex__ = __round__ = __float__

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise TracingError(
            "traced values cannot become a NumPy array: use .astype to convert one, and apply a "
            "ufunc to tuples field by field, as in `lambda a, b: tuple(map(np.add, a, b))`"
        )

    def __getitem__(self, _: Any) -> NoReturn:
        raise TracingError(
            "this value is a single number, and has no fields; "
            "for a state with fields, `map` must return a tuple"
        )
