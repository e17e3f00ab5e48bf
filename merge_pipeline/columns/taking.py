"""Taking rows from a column or a table, at once or when they are asked for. A row may be NONE."""

from collections.abc import Callable, Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns.arrays import (
    NONE,
    TEXT,
    Hashes,
    Ints,
    Mask,
    Rows,
    as_int32,
    filled,
    in_parallel,
    mask,
    nulls_where_negative,
    spans,
    whole,
)
from merge_pipeline.columns.loops import loop
from merge_pipeline.columns.prefetching import AHEAD, prefetch
from merge_pipeline.columns.text import WORD_BYTES, as_words, raw_bytes
from merge_pipeline.columns.widen import stack_chunks, stack_tables

_WORTH_A_LOOP = 20_000  # rows
_ROWS_PER_WANTED_ROW = 10  # from here on, the wanted rows count as few


def take(column: pa.Array | pa.ChunkedArray, rows: Ints) -> pa.Array:
    """A row of NONE gives null."""
    column = whole(column)
    if len(rows) < _WORTH_A_LOOP or column.type != TEXT or column.null_count == len(column):
        return column.take(nulls_where_negative(rows))
    return _take_texts(column, as_int32(rows))


def are_equal(text: pa.Array, rows: Ints, other_text: pa.Array, other_rows: Ints) -> Mask:
    """For pairs of rows, whether both hold the same text."""
    is_equal = np.empty(len(rows), bool)

    def compare(span: slice) -> None:
        is_equal[span] = mask(pc.equal(take(text, rows[span]), take(other_text, other_rows[span])))

    in_parallel(compare, spans(len(rows)), len(rows))
    return is_equal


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


def _take_texts(texts: pa.Array, rows: Ints) -> pa.Array:
    """Arrow takes twice as long, since it asks of each text in turn whether it is null and whether it fits."""
    data, offsets = raw_bytes(texts)
    is_filled = take_flags(filled(texts), rows) if texts.null_count else rows != NONE
    starts = np.empty(len(rows), np.int64)
    new_offsets = np.zeros(len(rows) + 1, np.int64)
    _measure_texts(rows, is_filled, offsets, starts, new_offsets)
    size = int(new_offsets[-1])
    buffer = pa.allocate_buffer(size + WORD_BYTES)
    new_data = np.frombuffer(buffer, np.uint8)
    _copy_texts(starts, new_offsets, data, as_words(data), new_data, as_words(new_data))
    validity = pa.py_buffer(np.packbits(is_filled, bitorder="little"))
    return pa.Array.from_buffers(TEXT, len(rows), [validity, pa.py_buffer(new_offsets), buffer.slice(0, size)])


@loop
def _measure_texts(rows: Ints, is_filled: Mask, offsets: Ints, starts: Ints, new_offsets: Ints) -> None:
    size = 0
    for i in range(len(rows)):
        prefetch(offsets, rows[min(i + 2 * AHEAD, len(rows) - 1)])
        starts[i] = offsets[rows[i]]
        size += (offsets[rows[i] + 1] - starts[i]) * is_filled[i]
        new_offsets[i + 1] = size


@loop
def _copy_texts(starts: Ints, new_offsets: Ints, data: Ints, words: Hashes, new_data: Ints, new_words: Hashes) -> None:
    """Eight bytes at a time. What is copied beyond a text's end is overwritten by the next."""
    for i in range(len(starts)):
        prefetch(data, starts[min(i + AHEAD, len(starts) - 1)])
        source = starts[i]
        target = new_offsets[i]
        while target < new_offsets[i + 1] and source < len(words):
            new_words[target] = words[source]
            source += WORD_BYTES
            target += WORD_BYTES
        while target < new_offsets[i + 1]:  # no word starts in the last seven bytes
            new_data[target] = data[source]
            source += 1
            target += 1


@loop
def _take_bits(rows: Ints, bits: Ints, taken: Mask) -> None:
    for i in range(len(rows)):
        taken[i] = (bits[rows[i] >> 3] >> (rows[i] & 7)) & 1


@loop
def _take_with_default(rows: Ints, numbers: Ints, of_none: int, taken: Ints) -> None:
    for i in range(len(rows)):
        number = numbers[max(rows[i], 0)]
        taken[i] = of_none if rows[i] == NONE else number


class Subset:
    """Some rows of a table, in any order."""

    def __init__(self, rows: Rows, chosen: Ints) -> None:
        self.rows = rows
        self.chosen = chosen
        self.schema = rows.schema
        self.num_rows = len(chosen)

    def column(self, name: str) -> pa.ChunkedArray:
        return pa.chunked_array([take(self.rows.column(name), self.chosen)])

    def take(self, rows: Ints) -> pa.Table:
        chosen = self.chosen[rows]
        return take_table(self.rows, chosen) if isinstance(self.rows, pa.Table) else self.rows.take(chosen)

    def select(self, names: list[str]) -> "Subset":
        return Subset(only_columns(self.rows, names), self.chosen)


def only_columns(rows: Rows, wanted: Collection[str]) -> Rows:
    """Without the columns that are not wanted, where that spares reading them."""
    names = [name for name in rows.schema.names if name in wanted]
    return rows.select(names) if hasattr(rows, "select") else rows
