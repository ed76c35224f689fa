"""Reads the few facts that dpreduce checks out of a SPIR-V module."""

import struct
from collections.abc import Iterator

_HEADER_WORDS = 5
_OP_CAPABILITY = 17
_OP_DECORATE = 71
_CAPABILITY_FLOAT64 = 10
_DECORATION_LINKAGE = 41
_LINKAGE_IMPORT = 1


def instructions(module: bytes, opcode: int) -> Iterator[tuple[int, ...]]:
    """The operands of each instruction that has this opcode."""
    words = struct.unpack(f"<{len(module) // 4}I", module)
    at = _HEADER_WORDS
    while at < len(words):
        length, found = divmod(words[at], 1 << 16)
        if found == opcode:
            yield words[at + 1 : at + length]
        at += length


def uses_float64(module: bytes) -> bool:
    return (_CAPABILITY_FLOAT64,) in instructions(module, _OP_CAPABILITY)


def unresolved_imports(module: bytes) -> list[str]:
    """What the module needs from a device library. Drivers supply only the built-in variables."""
    names = (
        struct.pack(f"<{len(name)}I", *name).rstrip(b"\0").decode()
        for _, decoration, *operands in instructions(module, _OP_DECORATE)
        if decoration == _DECORATION_LINKAGE and operands[-1] == _LINKAGE_IMPORT
        for name in [operands[:-1]]
    )
    return [name for name in names if not name.startswith("__spirv_BuiltIn")]
