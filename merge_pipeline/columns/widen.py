"""Stacking columns whose types differ, without loss: to text at worst."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns.arrays import TEXT, Rows, chunks_of, has_column, is_text, plain, whole
from merge_pipeline.columns.text import as_text

Column: TypeAlias = pa.Array | pa.ChunkedArray


def stack(columns: Sequence[Column]) -> pa.Array:
    """One column. Pieces without a value have no say in its type."""
    return whole(stack_chunks(columns))


def stack_chunks(columns: Sequence[Column]) -> pa.ChunkedArray:
    """Like `stack`, without copying the pieces together."""
    typed = [column for column in columns if column.null_count < len(column)]
    typed = typed or [column for column in columns if not pa.types.is_null(column.type)][:1]
    if not typed:
        return pa.chunked_array([pa.nulls(sum(map(len, columns)))])
    kind = _common_type(typed)
    try:
        return _stack_as(columns, kind)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return _stack_as(columns, TEXT)


def stack_tables(tables: Sequence[pa.Table], stack_one: Callable[[Sequence[Column]], Column] = stack) -> pa.Table:
    if len(tables) == 1:
        return tables[0]
    names = dict.fromkeys(name for table in tables for name in table.column_names)
    return pa.table({name: stack_one([column_or_nulls(table, name) for table in tables]) for name in names})


def column_or_nulls(table: Rows, name: str) -> Column:
    return table.column(name) if has_column(table, name) else pa.nulls(table.num_rows)


def without_views(table: pa.Table) -> pa.Table:
    """Arrow can neither take nor sort the rows of a string view."""
    schema = pa.schema([field.with_type(_viewless(field.type)) for field in table.schema], table.schema.metadata)
    return table if schema.equals(table.schema) else table.cast(schema)


def _viewless(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_viewless(field.type)) for field in kind])
    if (pa.types.is_list(kind) or pa.types.is_large_list(kind)) and _viewless(kind.value_type) != kind.value_type:
        return pa.large_list(_viewless(kind.value_type))
    return TEXT if pa.types.is_string_view(kind) else pa.large_binary() if pa.types.is_binary_view(kind) else kind


def decimal_type(whole_digits: int, scale: int) -> pa.DataType:
    return pa.decimal128(38, scale) if whole_digits + scale <= 38 else pa.decimal256(76, scale)


def _common_type(columns: Sequence[Column]) -> pa.DataType:
    types = {column.type for column in columns}
    if len(types) == 1:
        return types.pop()
    if any(is_text(kind) for kind in types):
        return TEXT
    if all(pa.types.is_integer(kind) for kind in types):
        return pa.int64()
    if all(pa.types.is_integer(kind) or pa.types.is_floating(kind) for kind in types):
        return pa.float64()
    if all(pa.types.is_integer(kind) or pa.types.is_decimal(kind) for kind in types):
        digits = max(len(str(abs(int(end or 0)))) for column in columns for end in pc.min_max(column).as_py().values())
        return decimal_type(max(digits, 19), max(getattr(kind, "scale", 0) for kind in types))
    if all(pa.types.is_date(kind) or pa.types.is_timestamp(kind) for kind in types):
        zoned = {getattr(kind, "tz", None) is not None for kind in types}
        if len(zoned) == 1:
            return pa.timestamp("us", "UTC" if zoned.pop() else None)
    return TEXT


def as_type(column: Column, kind: pa.DataType) -> Column:
    if column.type == kind:
        return column
    if column.null_count == len(column):
        return pa.nulls(len(column), kind)
    return as_text(column) if kind == TEXT else plain(column).cast(kind)


def _stack_as(columns: Sequence[Column], kind: pa.DataType) -> pa.ChunkedArray:
    typed = (as_type(column, kind) for column in columns)
    return pa.chunked_array([chunk for column in typed for chunk in chunks_of(column)], kind)
