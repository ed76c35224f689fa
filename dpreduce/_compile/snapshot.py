"""Tells, without running an operator's functions, whether they still mean what they meant.

A function's meaning lies in its code, and in the globals, closure cells and defaults that the code
names. If those hold only things that cannot change from within, it is enough to see that each still
holds the same object. Any other operator has to be traced on every call.
"""

import builtins
import collections
import dis
import functools
import operator
import types
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import numpy as np

_MISSING = object()
_FIXED_MODULES = ("numpy", "math", "cmath", "operator", "_operator")
_PURE_BUILTINS = frozenset(
    (abs, all, any, divmod, isinstance, len, max, min, pow, round, sorted, sum)
)
_ARRAY_FUNCTION = type(np.where)
_NAMED_TUPLE_MEMBERS = {
    *vars(collections.namedtuple("Empty", "")),
    *("__annotations__", "__annotate_func__", "__orig_bases__", "__firstlineno__"),
}
_UNTRACEABLE_STEPS = ("IMPORT_NAME", "LOAD_BUILD_CLASS", "STORE_GLOBAL", "DELETE_GLOBAL")

Path = tuple[str, ...]
"""The instruction that loads a variable, its name, and the attributes that are then taken of it."""


class _ChangeableError(Exception):
    """Something can change while it stays the same object."""


def _paths_in(code: types.CodeType) -> Iterator[Path]:
    path: Path = ()
    for step in dis.get_instructions(code):
        if path and step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            path += (step.argval,)
            continue
        if path:
            yield path
        path = (step.opname, step.argval) if step.opname in ("LOAD_GLOBAL", "LOAD_DEREF") else ()
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield from _paths_in(inner)


def _is_plain(code: types.CodeType) -> bool:
    """Whether it reaches outside only by the names of variables."""
    return (
        not any(step.opname in _UNTRACEABLE_STEPS for step in dis.get_instructions(code))
        and not any(name.startswith("__") for name in code.co_names)
        and all(_is_plain(inner) for inner in code.co_consts if isinstance(inner, types.CodeType))
    )


@functools.lru_cache(maxsize=1024)
def _paths(code: types.CodeType) -> tuple[Path, ...] | None:
    return tuple(dict.fromkeys(_paths_in(code))) if _is_plain(code) else None


def _content(cell: types.CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return _MISSING


def _is_fixed(value: object) -> bool:
    """Whether it is a library's function or class, whose results follow from its arguments."""
    if isinstance(value, types.BuiltinFunctionType):
        is_listed = value.__module__ in _FIXED_MODULES or value in _PURE_BUILTINS
        return is_listed and isinstance(value.__self__, types.ModuleType | None)
    if isinstance(value, type):
        if value.__bases__ == (tuple,) and hasattr(value, "_fields"):
            return vars(value).keys() <= {*_NAMED_TUPLE_MEMBERS, *value._fields}
        return value.__module__ in ("builtins", "numpy")
    return isinstance(value, np.ufunc | np.dtype | _ARRAY_FUNCTION)


class Snapshot:
    """What a definition, which is a tuple of functions and numbers, means now."""

    def __init__(self, definition: tuple[Any, ...]) -> None:
        self.definition = definition
        self._variables: list[tuple[Callable[[], object], object]] = []
        self._functions: list[types.FunctionType] = []
        self.meaning: Hashable | None
        """Equal for definitions that mean the same. None if only tracing can tell."""
        try:
            self.meaning = tuple(map(self._describe, definition))
        except _ChangeableError:
            self.meaning = None

    def is_current(self) -> bool:
        for read, value in self._variables:  # noqa: SIM110 (all() would take twice as long)
            if read() is not value:
                return False
        return True

    def _watch(self, read: Callable[..., object], *arguments: object) -> object:
        value = read(*arguments)
        self._variables.append((functools.partial(read, *arguments), value))
        return value

    def _describe(self, value: Any) -> Hashable:
        kind: Any = type(value)
        if value is None or value is _MISSING or kind in (bool, int, str) or _is_fixed(value):
            return kind, value
        if kind in (float, complex) or isinstance(value, np.number | np.bool):
            return kind, np.asarray(value).tobytes()  # Zeros differ by sign, and NaN equals NaN.
        if isinstance(value, tuple) and _is_fixed(kind):
            return kind, *map(self._describe, value)
        if kind in (operator.itemgetter, operator.attrgetter):
            return self._describe(value.__reduce__())
        if kind is types.FunctionType:
            return self._describe_function(value)
        raise _ChangeableError

    def _describe_function(self, function: types.FunctionType) -> Hashable:
        if function in self._functions:
            return self._functions.index(function)
        self._functions.append(function)
        code = function.__code__
        paths = _paths(code)
        if paths is None or function.__kwdefaults__ or vars(function):
            raise _ChangeableError
        self._watch(getattr, function, "__code__")  # A notebook's autoreload replaces it.
        defaults = function.__defaults__ and self._watch(getattr, function, "__defaults__")
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        values = [defaults]
        for load, name, *attributes in paths:
            if load == "LOAD_GLOBAL":
                value = self._watch(function.__globals__.get, name, _MISSING)
                if value is _MISSING:
                    value = self._watch(vars(builtins).get, name, _MISSING)
            elif name in cells:
                value = self._watch(_content, cells[name])
            else:
                continue  # The function's own variable, which one of its inner functions reads.
            values.append(self._follow(value, attributes))
        return code, *map(self._describe, values)

    def _follow(self, value: object, attributes: list[str]) -> object:
        """Through modules, as far as the attributes lead."""
        for name in attributes:
            if not isinstance(value, types.ModuleType):
                break
            if name not in vars(value):
                raise _ChangeableError
            is_fixed = value.__name__ in _FIXED_MODULES
            value = vars(value)[name] if is_fixed else self._watch(vars(value).get, name)
        return value
