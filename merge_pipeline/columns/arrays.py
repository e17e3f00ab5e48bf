"""Moving between Arrow and NumPy, and keeping repetitive text as a dictionary."""

import datetime as dt
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Hashes = NDArray[np.uint64]
TEXT = pa.large_string()
NONE = -1  # the code of an empty value, and the position of what is not there
EPOCH = dt.date(1970, 1, 1)
WORTH_A_THREAD = 50_000  # rows
_SPAN_ROWS = 1 << 18
_SAMPLE_ROWS_PER_VALUE = 30
T = TypeVar("T")
R = TypeVar("R")


class Rows(Protocol):
    """A table that need not be in memory. `pyarrow.Table` is one."""

    @property
    def schema(self) -> pa.Schema: ...
    @property
    def num_rows(self) -> int: ...
    def column(self, name: str) -> pa.ChunkedArray: ...
    def take(self, rows: Ints) -> pa.Table: ...


def in_parallel(
    work: Callable[[T], R], items: Iterable[T], rows: int = WORTH_A_THREAD, spare_threads: int = 0
) -> list[R]:
    """Threads suffice, since Arrow and NumPy release the GIL. Each holds a column, so their number is capped.

    `spare_threads` keep the cores busy while some of the work waits for Numba to load.
    """
    items = list(items)
    if rows < WORTH_A_THREAD or len(items) < 2:
        return list(map(work, items))
    with ThreadPoolExecutor(min((os.cpu_count() or 1) + spare_threads, 8)) as pool:
        return list(pool.map(work, items))


def spans(rows: int) -> list[slice]:
    """Runs of rows for threads to share. Short ones reuse memory that long ones would have to ask the system for."""
    return [slice(start, start + _SPAN_ROWS) for start in range(0, rows, _SPAN_ROWS)]


def both(one: Callable[[], T], other: Callable[[], R], rows: int = WORTH_A_THREAD) -> tuple[T, R]:
    """Two jobs at once. For few rows, a thread would cost more than it saves."""
    if rows < WORTH_A_THREAD:
        return one(), other()
    with ThreadPoolExecutor(1) as background:
        others = background.submit(other)
        return one(), others.result()


def ahead(items: Iterator[T]) -> Iterator[T]:
    """The same items, each made on a thread while the one before is in use."""
    with ThreadPoolExecutor(1) as background:
        coming = background.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = background.submit(next, items, None)
            yield item


def end_to_end(positions: Iterable[Ints]) -> Ints:
    """There may be none."""
    return np.concatenate([np.zeros(0, np.int64), *positions])


def as_int32(numbers: Ints) -> Ints:
    """A loop is compiled anew for each type that it is given."""
    return np.require(numbers, np.int32, ["C_CONTIGUOUS", "WRITEABLE"])


def chunks_of(column: pa.Array | pa.ChunkedArray) -> list[pa.Array]:
    return column.chunks if isinstance(column, pa.ChunkedArray) else [column]


def stored_values(column: pa.Array | pa.ChunkedArray) -> list[pa.Array]:
    """Each chunk, or its dictionary if it has one. That may hold values which no row has."""
    return [getattr(chunk, "dictionary", chunk) for chunk in chunks_of(column)]


def whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def plain(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    column = whole(column)
    if not pa.types.is_dictionary(column.type):
        return column
    values = column.dictionary
    return (values.cast(TEXT) if values.type == pa.string_view() else values).take(column.indices)


def without_unused_values(column: pa.Array) -> pa.Array:
    """A dictionary column whose dictionary has only what its rows hold. Any other column stays as it is."""
    if not pa.types.is_dictionary(column.type):
        return column
    for sample in (_SAMPLE_ROWS_PER_VALUE * len(column.dictionary), _SPAN_ROWS):  # the first rows mostly have them all
        if len(pc.unique(column.indices[:sample]).drop_null()) == len(column.dictionary):
            return column
    is_used = np.zeros(len(column.dictionary), bool)
    is_used[column.indices.drop_null().to_numpy()] = True
    if is_used.all():
        return column
    indices = pa.array(np.cumsum(is_used) - 1).cast(column.type.index_type).take(column.indices)
    return pa.DictionaryArray.from_arrays(indices, column.dictionary.filter(is_used), safe=False)


def plain_table(table: pa.Table) -> pa.Table:
    return pa.table({name: plain(table[name]) for name in table.column_names})


def value_type(kind: pa.DataType) -> pa.DataType:
    return kind.value_type if pa.types.is_dictionary(kind) else kind


def is_text(kind: pa.DataType) -> bool:
    return value_type(kind) in (pa.string(), TEXT, pa.string_view())


def is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def by_distinct(column: pa.Array, work: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """`work(column)`, done once for each distinct value where the column is a dictionary."""
    return work(column.dictionary).take(column.indices) if pa.types.is_dictionary(column.type) else work(column)


def mask(condition: pa.Array | pa.ChunkedArray) -> Mask:
    """Null counts as false."""
    condition = whole(condition if condition.type == pa.bool_() else condition.cast(pa.bool_()))
    condition = condition.fill_null(False) if condition.null_count else condition
    bits = np.unpackbits(np.frombuffer(condition.buffers()[1] or b"", np.uint8), bitorder="little")
    return bits[condition.offset : condition.offset + len(condition)].view(bool)


def raw_numbers(column: pa.Array) -> Ints:
    """The bytes of each value as an unsigned number, without a copy. What lies under a null is arbitrary."""
    width = column.type.byte_width
    numbers = np.frombuffer(column.buffers()[1], f"u{width}", len(column), column.offset * width)
    numbers.flags.writeable = False  # or a loop would be compiled both ways
    return numbers


def negative_where_null(numbers: pa.Array) -> Ints:
    return (numbers.fill_null(NONE) if numbers.null_count else numbers).to_numpy()


def nulls_where_negative(numbers: Ints) -> pa.Array:
    return with_nulls(numbers, numbers >= 0)


def with_nulls(numbers: Ints, is_filled: Mask) -> pa.Array:
    """Without a copy of the numbers, which Arrow's own constructor would make."""
    valid = pa.py_buffer(np.packbits(is_filled, bitorder="little"))
    data = pa.py_buffer(np.ascontiguousarray(numbers))
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), [valid, data])


def filled(column: pa.Array | pa.ChunkedArray) -> Mask:
    return mask(column.is_valid()) if column.null_count else np.ones(len(column), bool)


def only(column: pa.Array, keep: pa.Array | Mask) -> pa.Array:
    """The column with nulls wherever `keep` is not true."""
    keep = _as_bits(keep) if isinstance(keep, np.ndarray) else keep
    if keep.true_count == len(keep) or pc.and_(keep, column.is_valid()).true_count == len(column) - column.null_count:
        return column
    return pc.if_else(keep, column, pa.scalar(None, column.type))


def _as_bits(flags: Mask) -> pa.Array:
    """`pa.array` would pack the flags one at a time."""
    return pa.Array.from_buffers(pa.bool_(), len(flags), [None, pa.py_buffer(np.packbits(flags, bitorder="little"))])


def labels(names: Iterable[str], codes: Ints) -> pa.DictionaryArray:
    """The name of each code, where -1 gives null."""
    indices = nulls_where_negative(codes.astype(np.int32, copy=False))
    return pa.DictionaryArray.from_arrays(indices, pa.array(list(names), TEXT), safe=False)


def day_number(day: dt.date) -> int:
    return (day - EPOCH).days


def day_numbers(dates: pa.Array | pa.ChunkedArray) -> Ints:
    return whole(dates).view(pa.int32()).to_numpy()


def dates(numbers: Ints) -> pa.Array:
    return pa.array(numbers.astype(np.int32, copy=False)).view(pa.date32())


def with_columns(table: pa.Table, columns: dict[str, Any]) -> pa.Table:
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | columns)


def has_column(rows: Rows, name: str) -> bool:
    """`name in schema.names` builds a list each time, which makes a loop over a wide table's columns quadratic."""
    return rows.schema.get_field_index(name) >= 0


def read_all(rows: Rows) -> pa.Table:
    return rows if isinstance(rows, pa.Table) else read_columns(rows, rows.schema.names)


def read_columns(rows: Rows, names: list[str]) -> pa.Table:
    return pa.table(in_parallel(rows.column, names, rows.num_rows), names)


def without_columns(table: pa.Table, *names: str) -> pa.Table:
    return table.drop_columns([name for name in names if name in table.column_names])


def flags(rows: Rows, name: str) -> Mask:
    """A column of truth values, which is left out where none is true."""
    return mask(rows.column(name)) if has_column(rows, name) else np.zeros(rows.num_rows, bool)
