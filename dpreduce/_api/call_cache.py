"""Remembers checked and planned calls, so that a repeated one only allocates and launches."""

import functools
from collections.abc import Callable
from typing import Any

_caches: list[Any] = []


def cached[Call](prepare: Callable[..., Call]) -> Callable[..., Call]:
    """Remembers the calls that `prepare` has checked and planned, by arguments and their types."""
    remembered = functools.lru_cache(maxsize=1024, typed=True)(prepare)
    _caches.append(remembered)

    def lookup(*signature: Any) -> Call:
        try:
            return remembered(*signature)
        except TypeError:
            pass
        # If an argument could not be hashed, the checks will say what is wrong with it.
        return prepare(*signature)

    return lookup


def forget_calls() -> None:
    for cache in _caches:
        cache.cache_clear()
