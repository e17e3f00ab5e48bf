"""Taking rows from a column. Arrow branches on every null, which makes it several times slower than these loops."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from merge_pipeline.columns.arrays import (
    NONE,
    TEXT,
    Ints,
    Mask,
    as_int32,
    filled,
    in_parallel,
    nulls_where_negative,
    raw_numbers,
    spans,
    whole,
)
from merge_pipeline.columns.loops import loop
from merge_pipeline.columns.prefetching import AHEAD, prefetch
from merge_pipeline.columns.text import raw_bytes
from merge_pipeline.columns.widen import stack_chunks, stack_tables

_WORTH_A_LOOP = 20_000  # rows
_ROWS_PER_WANTED_ROW = 10  # from here on, the wanted rows count as few
_WORD_BYTES = 8


def take(column: pa.Array | pa.ChunkedArray, rows: Ints) -> pa.Array:
    """A row of NONE gives null."""
    column = whole(column)
    if len(rows) < _WORTH_A_LOOP or column.null_count == len(column):
        return column.take(nulls_where_negative(rows))
    if pa.types.is_dictionary(column.type):
        return pa.DictionaryArray.from_arrays(take(column.indices, rows), column.dictionary, safe=False)
    is_number = pa.types.is_primitive(column.type) and column.type.bit_width in (32, 64)
    if not is_number and column.type != TEXT:
        return column.take(nulls_where_negative(rows))

    rows = as_int32(rows)
    is_filled = take_flags(filled(column), rows) if column.null_count else rows != NONE
    validity = None if is_filled.all() else pa.py_buffer(np.packbits(is_filled, bitorder="little"))
    buffers = _numbers(column, rows, is_filled) if is_number else _texts(column, rows, is_filled)
    return pa.Array.from_buffers(column.type, len(rows), [validity, *buffers])


def take_numbers(numbers: np.ndarray, rows: Ints, of_none: int = 0) -> np.ndarray:
    """A row of NONE gives `of_none`. NumPy would first copy the rows as 64-bit numbers, and use one core."""
    if len(rows) < _WORTH_A_LOOP or not len(numbers):
        return np.append(numbers, np.array(of_none, numbers.dtype))[rows] if NONE in rows else numbers[rows]
    rows = as_int32(rows)
    taken = np.empty(len(rows), numbers.dtype)
    # As unsigned and read-only, so that the loop is compiled once for each width.
    kind = f"u{numbers.itemsize}"
    source = np.ascontiguousarray(numbers).view(kind)
    source.flags.writeable = False
    fallback = np.array([of_none], numbers.dtype).view(kind)[0]
    in_parallel(lambda span: _take_with_default(rows[span], source, fallback, taken[span].view(kind)), spans(len(rows)))
    return taken


def take_table(table: pa.Table, rows: Ints) -> pa.Table:
    rows = rows.astype(np.int32, copy=False)
    if (
        0 < len(rows) * _ROWS_PER_WANTED_ROW < table.num_rows
        and len(batches := table.to_batches()) > 1
        and NONE not in rows
    ):
        starts = np.cumsum([0, *map(len, batches)])  # joining the batches first would cost more than the rest
        return take_from_parts(rows, starts, lambda n, some: take_table(pa.Table.from_batches([batches[n]]), some))
    return pa.table(in_parallel(lambda column: take(column, rows), table.columns, len(rows)), table.column_names)


def take_from_parts(rows: Ints, starts: Ints, take_from: Callable[[int, Ints], pa.Table]) -> pa.Table:
    """Rows of a table that lies in parts, end to end. Only the parts that hold some of them are asked."""
    if not (rows[1:] >= rows[:-1]).all():
        order = np.argsort(rows, kind="stable")
        return take_table(take_from_parts(rows[order], starts, take_from), inverse(order))
    cuts = np.searchsorted(rows, starts.astype(rows.dtype))
    parts = np.flatnonzero(np.diff(cuts)).tolist() or [0]
    return stack_tables([take_from(n, rows[cuts[n] : cuts[n + 1]] - int(starts[n])) for n in parts], stack_chunks)


def inverse(order: Ints) -> Ints:
    """The order that undoes this one."""
    undone = np.empty(len(order), np.int32)
    undone[order] = np.arange(len(order), dtype=np.int32)
    return undone


def take_flags(flags: Mask, rows: Ints) -> Mask:
    """By way of bits, which fit in the processor's cache where bytes would not. A row of NONE gives false."""
    if len(rows) < _WORTH_A_LOOP:
        return np.append(flags, False)[rows]
    bits = np.append(np.packbits(flags, bitorder="little"), np.uint8(0))  # NONE points into that last byte
    taken = np.empty(len(rows), bool)
    _take_bits(as_int32(rows), bits, taken)
    return taken


def _new(count: int, kind: str) -> tuple[pa.Buffer, np.ndarray]:
    """From Arrow's pool, which has the memory of earlier columns at hand."""
    buffer = pa.allocate_buffer(count * np.dtype(kind).itemsize)
    return buffer, np.frombuffer(buffer, kind)


def _numbers(column: pa.Array, rows: Ints, is_filled: Mask) -> list[pa.Buffer]:
    numbers = raw_numbers(column)
    buffer, taken = _new(len(rows), numbers.dtype.str)
    _take_zeroing_nulls(rows, is_filled, numbers, taken)
    return [buffer]


def _texts(column: pa.Array, rows: Ints, is_filled: Mask) -> list[pa.Buffer]:
    data, offsets = raw_bytes(column)
    offsets_buffer, new_offsets = _new(len(rows) + 1, "i8")
    _, starts = _new(len(rows), "i8")
    _measure_texts(rows, is_filled, offsets, starts, new_offsets)
    size = int(new_offsets[-1])
    data_buffer, new_data = _new(size + _WORD_BYTES, "u1")
    _copy_texts(starts, new_offsets, data, _unaligned_words(data), new_data, _unaligned_words(new_data))
    return [offsets_buffer, data_buffer.slice(0, size)]


def _unaligned_words(data: Ints) -> Ints:
    return np.ndarray(max(len(data) - _WORD_BYTES + 1, 0), np.uint64, data.data, strides=(1,))


@loop
def _take_bits(rows: Ints, bits: Ints, taken: Mask) -> None:
    for i in range(len(rows)):
        taken[i] = (bits[rows[i] >> 3] >> (rows[i] & 7)) & 1


@loop
def _take_zeroing_nulls(rows: Ints, is_filled: Mask, numbers: Ints, taken: Ints) -> None:
    """A null gets 0, so that no other row's value lies hidden under it."""
    for i in range(len(rows)):
        taken[i] = numbers[rows[i]] * is_filled[i]


@loop
def _take_with_default(rows: Ints, numbers: Ints, of_none: int, taken: Ints) -> None:
    for i in range(len(rows)):
        number = numbers[max(rows[i], 0)]
        taken[i] = of_none if rows[i] == NONE else number


@loop
def _measure_texts(rows: Ints, is_filled: Mask, offsets: Ints, starts: Ints, new_offsets: Ints) -> None:
    new_offsets[0] = size = 0
    for i in range(len(rows)):
        prefetch(offsets, rows[min(i + 2 * AHEAD, len(rows) - 1)])
        starts[i] = offsets[rows[i]]
        size += (offsets[rows[i] + 1] - starts[i]) * is_filled[i]
        new_offsets[i + 1] = size


@loop
def _copy_texts(starts: Ints, new_offsets: Ints, data: Ints, words: Ints, new_data: Ints, new_words: Ints) -> None:
    """Eight bytes at a time. What is copied beyond a text's end is overwritten by the next."""
    for i in range(len(starts)):
        prefetch(data, starts[min(i + AHEAD, len(starts) - 1)])
        source = starts[i]
        target = new_offsets[i]
        stop = new_offsets[i + 1]
        while target < stop and source < len(words):
            new_words[target] = words[source]
            source += _WORD_BYTES
            target += _WORD_BYTES
        while target < stop:  # no word starts in the last seven bytes
            new_data[target] = data[source]
            source += 1
            target += 1
