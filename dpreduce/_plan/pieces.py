"""Cuts long segments into pieces, and lists those for the kernels of device/by_segments.hpp."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .device import LANES, TILE_SIZE
from .split import LONGEST_STRETCH

type Indices = NDArray[np.int64]

_SORTED_TOGETHER = 32 * LANES


class Limits(NamedTuple):
    longest_short: int
    """Longer segments become pieces: one, or several of nearly the same length."""
    longest_middling: int
    """Pieces up to this long are listed apart, like lengths together."""
    longest_piece: int


class Census(NamedTuple):
    """All that a plan needs to know of the segments."""

    segments: int
    short_segments: int
    short_elements: int
    middling_pieces: int
    middling_elements: int
    pieces: int
    """The others."""
    piece_elements: int
    slots: int
    """How many pieces leave a partial state."""
    small_merges: int
    """How many segments have so few pieces that one item merges them."""
    large_merges: int
    most_pieces: int
    """In one segment."""


def _middling_pieces(offsets: Indices, segments: Indices) -> Indices:
    """Each is a whole segment. Neighbours in the list have as many tiles, and lie close."""
    begins, ends = offsets[segments], offsets[segments + 1]
    tiles = (ends - begins - 1) // TILE_SIZE
    windows = np.arange(len(segments)) // _SORTED_TOGETHER
    order: Indices = np.argsort(windows * LONGEST_STRETCH + tiles, kind="stable")
    return np.stack([begins, ends, segments, np.full_like(segments, -1)], axis=1)[order]


def cut_segments(offsets: Indices, limits: Limits, is_permuted: bool) -> tuple[Census, Indices]:
    """Also a SegmentPiece for each middling piece, other piece, small merge and large merge."""
    lengths = np.diff(offsets)
    listed = np.flatnonzero(lengths > limits.longest_short)
    is_long = lengths[listed] > limits.longest_middling
    middling, long = _middling_pieces(offsets, listed[~is_long]), listed[is_long]
    begins, ends = offsets[long], offsets[long + 1]
    counts = -((begins - ends) // limits.longest_piece)
    sizes = -((begins - ends) // counts)

    is_split = counts > 1
    slot_ends = np.cumsum(counts * is_split)
    first_slots = slot_ends - counts
    owner = np.repeat(np.arange(len(long)), counts)
    rank = np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]
    starts = begins[owner] + rank * sizes[owner]
    stops = np.minimum(starts + sizes[owner], ends[owner])
    slots = np.where(is_split[owner], first_slots[owner] + rank, -1)
    pieces = np.stack([starts, stops, long[owner], slots], axis=1)
    if is_permuted:
        # Pieces from the same stretch of the axis then follow each other, and share the cache.
        pieces = pieces[np.argsort((rank + 0.5) / counts[owner], kind="stable")]

    merges = np.stack([first_slots, slot_ends, long, np.full_like(long, -1)], axis=1)
    small, large = merges[is_split & (counts <= LANES)], merges[counts > LANES]
    piece_elements = int((ends - begins).sum())
    middling_elements = int((middling[:, 1] - middling[:, 0]).sum())
    census = Census(
        segments=len(offsets) - 1,
        short_segments=len(offsets) - 1 - len(listed),
        short_elements=int(offsets[-1] - offsets[0]) - piece_elements - middling_elements,
        middling_pieces=len(middling),
        middling_elements=middling_elements,
        pieces=len(pieces),
        piece_elements=piece_elements,
        slots=int(slot_ends.max(initial=0)),
        small_merges=len(small),
        large_merges=len(large),
        most_pieces=int(counts.max(initial=0)),
    )
    return census, np.concatenate([middling, pieces, small, large])
