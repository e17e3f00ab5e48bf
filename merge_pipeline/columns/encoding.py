"""Giving each distinct value a code, so that all further work compares integers.

    value   V7  V3  null  V7
    first    0   1   -1    0     the first row with an equal value
    code     0   1   -1    0     distinct values, counted in order of appearance

One hash table of millions of values would miss the processor's cache at every step. So the values' hashes are first
dealt into piles that are small enough to stay in it, and each pile gets a table of its own.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from merge_pipeline.columns.arrays import NONE, TEXT, Hashes, Ints, Mask, filled, negative_where_null, whole
from merge_pipeline.columns.groups import renumber, size
from merge_pipeline.columns.hashing import hash_values
from merge_pipeline.columns.loops import inner, loop
from merge_pipeline.columns.taking import are_equal

FITS_IN_CACHE = 100_000  # values. Arrow's own hash table is quick enough for so few
_PILE_BITS = 8
_PILES = 1 << _PILE_BITS


def encode(column: pa.Array | NDArray[Any]) -> Ints:
    """Equal values get equal codes, from 0 in order of appearance. An empty value gets NONE."""
    array = pa.array(column) if isinstance(column, np.ndarray) else whole(column)
    if len(array) < FITS_IN_CACHE or not (array.type == TEXT or pa.types.is_integer(array.type)):
        if pa.types.is_null(array.type):
            return np.full(len(array), NONE, np.int32)
        return negative_where_null(pc.dictionary_encode(array).indices)
    if array.type == TEXT:
        first = _first_with_same_text(array)
    else:
        first = first_with_same_number(array.fill_null(0).to_numpy().astype(np.uint64, copy=False), filled(array))
    _count_distinct(first)
    return first


def combine(codes: Sequence[Ints] | Ints) -> Ints:
    """One code for each tuple of codes, and NONE where any is NONE."""
    combined = codes[0]
    for more in codes[1:]:
        pairs = combined.astype(np.int64) * size(more) + more
        combined = encode(pa.array(pairs, mask=(combined == NONE) | (more == NONE)))
    return combined


def lists(group: Ints, values: pa.Array, count: int) -> pa.Array:
    """Each group's distinct values as a list, in order of first appearance."""
    pairs = combine([group, encode(values)])
    rows = np.flatnonzero(pairs != NONE)
    rows = rows[renumber(pairs[rows])[1]]
    rows = rows[np.argsort(group[rows], kind="stable")]
    offsets = np.concatenate([[0], np.cumsum(np.bincount(group[rows], minlength=count))])
    return pa.LargeListArray.from_arrays(offsets, values.take(rows))


def first_with_same_number(numbers: Hashes, is_filled: Mask) -> Ints:
    """For each row, the first with an equal number. It is NONE where the row is not filled."""
    pile = np.empty(len(numbers), np.uint8)
    sizes = np.zeros(_PILES, np.int64)
    _choose_piles(numbers, is_filled, pile, sizes)
    starts = np.append(0, np.cumsum(sizes))

    dealt_numbers = np.empty(starts[-1], np.uint64)
    dealt_rows = np.empty(starts[-1], np.int32)
    _deal(numbers, is_filled, pile, starts.copy(), dealt_numbers, dealt_rows)

    table = np.empty(1 << int(2 * sizes.max() + 1).bit_length(), np.int32)
    _replace_by_first_rows(dealt_numbers, dealt_rows, starts, table)

    first = np.empty(len(numbers), np.int32)
    _pick_up(pile, is_filled, starts.copy(), dealt_rows, first)
    return first


def _first_with_same_text(text: pa.Array) -> Ints:
    """Texts with one hash are compared too, since two may share it."""
    first = first_with_same_number(hash_values(text), filled(text))
    repeats = np.flatnonzero((first != NONE) & (first != np.arange(len(first), dtype=np.int32)))
    if len(collided := repeats[~are_equal(text, repeats, text, first.take(repeats))]):
        values = text.take(collided)
        first[collided] = collided[pc.index_in(values, values).to_numpy()]
    return first


@inner
def _scrambled(number: np.uint64) -> np.uint64:
    """Its upper bits depend on all those of the number."""
    return (number ^ (number >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)


@loop
def _choose_piles(numbers: Hashes, is_filled: Mask, pile: Ints, sizes: Ints) -> None:
    for row in range(len(numbers)):
        pile[row] = _scrambled(numbers[row]) >> np.uint64(64 - _PILE_BITS)
        sizes[pile[row]] += is_filled[row]


@loop
def _deal(numbers: Hashes, is_filled: Mask, pile: Ints, top: Ints, dealt_numbers: Hashes, dealt_rows: Ints) -> None:
    for row in range(len(numbers)):
        if is_filled[row]:
            place = top[pile[row]]
            dealt_numbers[place] = numbers[row]
            dealt_rows[place] = row
            top[pile[row]] = place + 1


@loop
def _replace_by_first_rows(numbers: Hashes, rows: Ints, starts: Ints, table: Ints) -> None:
    """Open addressing: a number's slot is the first, from the one that it points at, that is free or holds it."""
    for pile in range(_PILES):
        slots = 1
        while slots <= 2 * (starts[pile + 1] - starts[pile]):
            slots *= 2
        for slot in range(slots):
            table[slot] = NONE
        for place in range(starts[pile], starts[pile + 1]):
            slot = int(_scrambled(numbers[place]) >> np.uint64(32 - _PILE_BITS)) & (slots - 1)
            while table[slot] != NONE and numbers[table[slot]] != numbers[place]:
                slot = (slot + 1) & (slots - 1)
            if table[slot] == NONE:
                table[slot] = place
            rows[place] = rows[table[slot]]


@loop
def _pick_up(pile: Ints, is_filled: Mask, top: Ints, dealt: Ints, in_order: Ints) -> None:
    """Undo the dealing."""
    for row in range(len(pile)):
        if is_filled[row]:
            in_order[row] = dealt[top[pile[row]]]
            top[pile[row]] += 1
        else:
            in_order[row] = NONE


@loop
def _count_distinct(codes: Ints) -> None:
    """Turn first rows into codes, in place. A first row comes before its repeats, so it has its code by then."""
    count = 0
    for row in range(len(codes)):
        if codes[row] == row:
            codes[row] = count
            count += 1
        elif codes[row] != NONE:
            codes[row] = codes[codes[row]]
