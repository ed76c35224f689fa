"""The little that dpreduce reads from, and writes into, a SPIR-V module."""

import struct
from collections.abc import Iterable, Iterator, Sequence

HEADER_WORDS = 5
_OP_ENTRY_POINT = 15
_OP_CAPABILITY = 17
_OP_SPEC_CONSTANT = 50
_OP_FUNCTION = 54
_OP_FUNCTION_CALL = 57
_OP_DECORATE = 71
_CAPABILITY_FLOAT64 = 10
_DECORATION_SPEC_ID = 1
_DECORATION_LINKAGE = 41
_LINKAGE_IMPORT = 1


def _instructions(module: bytes) -> Iterator[tuple[int, tuple[int, ...], int]]:
    """The opcode and operands of each instruction, and the byte at which it ends."""
    words = struct.unpack(f"<{len(module) // 4}I", module)
    at = HEADER_WORDS
    while at < len(words):
        length, opcode = divmod(words[at], 1 << 16)
        yield opcode, words[at + 1 : at + length], 4 * (at + length)
        at += length


def instructions(module: bytes, opcode: int) -> Iterator[tuple[int, ...]]:
    """The operands of each instruction that has this opcode."""
    return (operands for found, operands, _ in _instructions(module) if found == opcode)


def first_words(module: bytes) -> list[int]:
    """That of each instruction, which holds its length and its opcode."""
    return [(len(operands) + 1) << 16 | opcode for opcode, operands, _ in _instructions(module)]


def _spec_constants(module: bytes) -> Iterator[tuple[int, int]]:
    """The number of each 32-bit specialization constant, and the byte at which its value starts."""
    numbers = {}
    for opcode, operands, end in _instructions(module):
        if opcode == _OP_DECORATE and operands[1] == _DECORATION_SPEC_ID:
            numbers[operands[0]] = operands[2]
        elif opcode == _OP_SPEC_CONSTANT:
            yield numbers[operands[1]], end - 4
        elif opcode == _OP_FUNCTION:
            return


def defaults(module: bytes) -> list[int]:
    """The values of the specialization constants, in the order of their numbers."""
    return [struct.unpack_from("<i", module, at)[0] for _, at in sorted(_spec_constants(module))]


def specialise(module: bytes, constants: Iterable[tuple[int, int]]) -> bytes:
    """The module, with these defaults for its specialization constants, by their numbers."""
    result, values = bytearray(module), dict(constants)
    for number, at in _spec_constants(module):
        struct.pack_into("<I", result, at, values[number] % (1 << 32))
    return bytes(result)


def uses_float64(module: bytes) -> bool:
    return (_CAPABILITY_FLOAT64,) in instructions(module, _OP_CAPABILITY)


def _text(words: Sequence[int]) -> str:
    return struct.pack(f"<{len(words)}I", *words).partition(b"\0")[0].decode()


def entry_points(module: bytes) -> list[str]:
    return [_text(operands[2:]) for operands in instructions(module, _OP_ENTRY_POINT)]


def called_functions(module: bytes) -> set[int]:
    return {operands[2] for operands in instructions(module, _OP_FUNCTION_CALL)}


def unresolved_imports(module: bytes) -> list[str]:
    """The functions that the module calls, and would need a device library for.

    The compiler also leaves behind the declarations of functions that it has written out.
    """
    called = called_functions(module)
    return [
        _text(operands)
        for target, decoration, *operands in instructions(module, _OP_DECORATE)
        if target in called
        and decoration == _DECORATION_LINKAGE
        and operands[-1] == _LINKAGE_IMPORT
    ]
