"""The C++ of one operator for given dtypes. Its kernels are compiled as plans ask for them."""

import hashlib
import json
import threading
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from .._plan.plan import Launch
from . import compiler, disk_cache
from .entry_points import Entry

INCLUDE = Path(__file__).parents[1] / "include"


def _digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def _read_module(key: object) -> bytes | None:
    """Nothing if there is none, or if a header that went into it has changed."""
    entry = disk_cache.read(key)
    if entry is None:
        return None
    headers, _, module = entry.partition(b"\n")
    try:
        is_current = all(_digest(path) == digest for path, digest in json.loads(headers).items())
    except OSError:
        return None
    return module if is_current else None


def _digests(headers: Iterable[str], since_ns: int) -> bytes | None:
    """Nothing if one has changed since then: the compiler may have read either version."""
    try:
        digests = {path: _digest(path) for path in headers}
        is_settled = all(Path(path).stat().st_ctime_ns < since_ns for path in digests)
    except OSError:
        return None
    return json.dumps(digests).encode() if is_settled else None


class Unit:
    def __init__(
        self,
        source: str,
        preamble: str,
        kernels: Mapping[Entry, str],
        options: Sequence[str],
        state_dtypes: tuple[np.dtype, ...] = (),
    ) -> None:
        """`kernels` has the definition of each, which follows `preamble`.

        `source`, which is the operator's part of that, and `state_dtypes` are for `explain`.
        """
        self.source, self.state_dtypes = source, state_dtypes
        self._preamble, self.kernels = preamble, kernels
        self._options = [f"-I{INCLUDE}", "-ferror-limit=1", *options]
        self._modules: dict[Entry, bytes] = {}
        self._compiling = threading.Lock()

    def entry_of(self, launch: Launch) -> Entry:
        special = Entry(launch.kernel, launch.access.item_loads)
        return special if special in self.kernels else Entry(launch.kernel)

    def modules(self, launches: Sequence[Launch]) -> list[bytes]:
        return self.compiled(list(map(self.entry_of, launches)))

    def compiled(self, entries: Sequence[Entry], along: Iterable[Entry] = ()) -> list[bytes]:
        """If the compiler has to run for these, it takes the kernels `along` too.

        Reading the headers is most of its work, so a second run would cost nearly as much again.
        """
        with self._compiling:
            if missing := self._missing(entries):
                self._compile([*missing, *self._missing(set(along) - set(missing))])
        return [self._modules[entry] for entry in entries]

    def _key(self, entry: Entry) -> object:
        return [compiler.identity(), self._options, self._preamble, self.kernels[entry]]

    def _missing(self, entries: Collection[Entry]) -> list[Entry]:
        """Those that are neither in memory nor on disk, each once."""
        for entry in entries:
            if entry not in self._modules and (module := _read_module(self._key(entry))):
                self._modules[entry] = module
        return [entry for entry in dict.fromkeys(entries) if entry not in self._modules]

    def _compile(self, entries: Sequence[Entry]) -> None:
        text = "\n".join([self._preamble, *(self.kernels[entry] for entry in entries)])
        start = time.time_ns()
        modules, headers = compiler.compile_kernels(text, self._options)
        digests = _digests(headers, start)
        for entry in entries:
            self._modules[entry] = modules[entry.kernel]
            if digests:
                disk_cache.write(self._key(entry), digests + b"\n" + modules[entry.kernel])
