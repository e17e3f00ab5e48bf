"""Finding values among others."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from merge_pipeline.columns.arrays import NONE, Hashes, Ints, Mask, mask, negative_where_null, whole
from merge_pipeline.columns.encoding import FITS_IN_CACHE, first_with_same_number
from merge_pipeline.columns.groups import spread
from merge_pipeline.columns.loops import loop

_OTHERS_PER_VALUE = 4  # from here on, the values count as few


class Index:
    """Numbers that are filed under hashes. A look-up takes hardly longer among millions than among a few."""

    def __init__(self, hashes: Hashes, numbers: Ints) -> None:
        """A hash of 0 is that of an empty value, and is left out."""
        filled = np.flatnonzero(hashes)
        in_order = filled[np.argsort(hashes[filled])]
        self._hashes = hashes[in_order]
        self._numbers = numbers[in_order].astype(np.int32)

    def find(self, hashes: Hashes) -> Ints:
        """The numbers under any of the hashes, in no order."""
        starts = np.searchsorted(self._hashes, hashes, "left")
        which, offset = spread(np.searchsorted(self._hashes, hashes, "right") - starts)
        return self._numbers[starts[which] + offset]


def index_in(values: NDArray[Any] | pa.Array, others: NDArray[Any] | pa.Array) -> Ints:
    """Where each value first stands in `others`, or NONE."""
    if not len(values) or not len(others):
        return np.full(len(values), NONE, np.int32)
    if len(others) > FITS_IN_CACHE and _are_hashes(values) and _are_hashes(others):
        return _index_in_hashes(values, others)
    values = pa.array(values)
    others = pa.array(others)
    if len(values) * _OTHERS_PER_VALUE < len(others):  # a hash table of the few stays in the processor's cache
        held = np.flatnonzero(mask(pc.is_in(others, values, skip_nulls=True)))
        return np.append(held, NONE).astype(np.int32)[_index_in(values, others.take(held))]
    return _index_in(values, others)


def locate(hashes: Hashes, others: Hashes) -> Ints:
    """Where each hash stands in `others`, or NONE. From one day to the next, most stand just where they stood."""
    shared = min(len(hashes), len(others))
    places = np.arange(len(hashes), dtype=np.int32)
    moved = np.concatenate([np.flatnonzero(hashes[:shared] != others[:shared]), np.arange(shared, len(hashes))])
    places[moved] = index_in(hashes[moved], others)
    return places


def only_holder(sought: Hashes, held: Hashes) -> Ints:
    """Where each hash stands in `held`. It is NONE for 0, and for one that does not stand there just once."""
    first = index_in(sought, held)
    last = len(held) - 1 - index_in(sought, held[::-1].copy())
    return np.where((first == last) & (sought != 0), first, NONE)


def place_among_equals(numbers: Hashes | Ints) -> Ints:
    """0 for a number's first appearance, 1 for its second, and so on."""
    places = np.zeros(len(numbers), np.int32)
    _count_repeats(_first_equal(numbers.astype(np.uint64, copy=False)), np.zeros(len(numbers), np.int32), places)
    return places


def _index_in_hashes(hashes: Hashes, others: Hashes) -> Ints:
    if len(hashes) * _OTHERS_PER_VALUE >= len(others):
        first = _first_equal(np.append(others, hashes))[len(others) :]
        return np.where(first < len(others), first, NONE)
    # Few of the others end in the same bits as one of the hashes, and only those are searched.
    is_ending = np.zeros(1 << (8 * len(hashes)).bit_length(), bool)
    is_ending[hashes & np.uint64(len(is_ending) - 1)] = True
    is_likely = np.empty(len(others), bool)
    _look_up_endings(np.ascontiguousarray(others), is_likely, is_ending)
    likely = np.flatnonzero(is_likely)
    first = _first_equal(np.append(others[likely], hashes))[len(likely) :]
    return np.append(likely, NONE).astype(np.int32)[np.minimum(first, len(likely))]


def _are_hashes(values: NDArray[Any] | pa.Array) -> bool:
    return isinstance(values, np.ndarray) and values.dtype == np.uint64


def _first_equal(numbers: Hashes) -> Ints:
    if len(numbers) < FITS_IN_CACHE:
        return _index_in(pa.array(numbers), pa.array(numbers))
    return first_with_same_number(numbers, np.ones(len(numbers), bool))


def _index_in(values: pa.Array, others: pa.Array) -> Ints:
    return negative_where_null(whole(pc.index_in(values, others, skip_nulls=True)))


@loop
def _count_repeats(first: Ints, repeats: Ints, places: Ints) -> None:
    for row in range(len(first)):
        if first[row] != row:
            repeats[first[row]] += 1
            places[row] = repeats[first[row]]


@loop
def _look_up_endings(hashes: Hashes, is_likely: Mask, is_ending: Mask) -> None:
    last_bits = np.uint64(len(is_ending) - 1)
    for row in range(len(hashes)):
        is_likely[row] = is_ending[hashes[row] & last_bits]
