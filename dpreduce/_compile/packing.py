"""Packs the shipped SPIR-V modules to a tenth of their size, where a wheel's zip leaves a third.

Most words of a module are ids, which rise along it and so never repeat. But like operands of like
instructions differ by amounts that do, so those differences are what xz gets.
"""

import lzma
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import spirv

_FOR_WORDS = [{"id": lzma.FILTER_LZMA2, "lc": 1, "lp": 2, "pb": 2, "dict_size": 1 << 20}]


def _like_with_like(heads: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Where the instructions with these first words start, and where their operands are, sorted."""
    lengths = heads >> 16
    starts = np.cumsum(lengths, dtype=np.int64) - lengths
    slots = np.arange(lengths.sum(), dtype=np.int64) - np.repeat(starts, lengths)
    kinds = (np.repeat(heads << 4, lengths) + np.minimum(slots, 15)).astype(np.uint16)
    operands = np.flatnonzero(slots)
    return starts, operands[np.argsort(kinds[operands], kind="stable")]


def pack(module: bytes) -> bytes:
    header, words = np.split(np.frombuffer(module, np.uint32), [spirv.HEADER_WORDS])
    heads = np.array(spirv.first_words(module), np.uint32)
    steps = np.diff(words[_like_with_like(heads)[1]], prepend=np.uint32(0)).view(np.int32)
    folded = steps << 1 ^ steps >> 31  # Small steps of either sign have zeros in their high bytes.
    parts = (np.uint32(len(heads)), header, heads, folded)
    return lzma.compress(b"".join(part.tobytes() for part in parts), filters=_FOR_WORDS)


def unpack(packed: bytes) -> bytes:
    stored = np.frombuffer(lzma.decompress(packed), np.uint32)
    header, heads, folded = np.split(stored[1:], spirv.HEADER_WORDS + np.array([0, stored[0]]))
    starts, operands = _like_with_like(heads)
    words = np.empty(len(heads) + len(folded), np.uint32)
    words[starts] = heads
    words[operands] = np.cumsum(folded >> 1 ^ -(folded & 1), dtype=np.uint32)
    return header.tobytes() + words.tobytes()
