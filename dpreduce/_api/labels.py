"""Sorts places by their labels, which turns labels into offsets and a permutation."""

from typing import Any, NamedTuple

import dpnp
import numpy as np

from .._plan.pieces import Indices


class Sorted(NamedTuple):
    offsets: Indices
    order: Any
    """The places in the order of their labels, and one spare; None if they are in it already."""


def sort_labels(labels: Any, n: int) -> Sorted:
    """Stable, and where `labels` are: in a NumPy array or in one of dpnp's."""
    library = np if isinstance(labels, np.ndarray) else dpnp
    least, greatest = (int(labels.min()), int(labels.max())) if labels.size else (0, -1)
    if greatest >= n:
        raise ValueError(f"labels must be below n, which is {n}, but one is {greatest}")
    # Narrow keys sort in fewer passes. Places that are left out go last, under the label n.
    keys = labels.astype(np.min_scalar_type(n if least < 0 else max(greatest, 0)))
    if least < 0:
        keys[labels < 0] = n
    order = None
    if bool(library.any(keys[1:] < keys[:-1])):
        places = _stable_order(keys) if library is np else dpnp.argsort(keys, stable=True)
        keys, order = keys[places], library.concatenate([places, places[:1]])

    # Labels that do not fit the keys' dtype have no places.
    offsets = np.full(n + 1, keys.size, np.int64)
    wanted = np.arange(min(n, np.iinfo(keys.dtype).max) + 1).astype(keys.dtype)
    beside = {} if library is np else {"sycl_queue": keys.sycl_queue}
    found = library.searchsorted(keys, library.asarray(wanted, **beside))
    offsets[: found.size] = found if library is np else dpnp.asnumpy(found)
    return Sorted(offsets, order)


def _stable_order(keys: Any) -> Any:
    """NumPy's stable sort is quick only up to 16 bits. Wider keys carry their places along."""
    if keys.itemsize <= 2:
        return np.argsort(keys, kind="stable")
    bits = keys.size.bit_length()
    return np.sort(keys.astype(np.int64) << bits | np.arange(keys.size)) & (1 << bits) - 1
