"""Working an expression out for every row of a table."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays
from merge_pipeline.columns.arrays import Mask
from merge_pipeline.spec.expressions.sandbox import SECONDS, LimitError, QueryError, ask
from merge_pipeline.spec.expressions.syntax import parse

# Rows go to DuckDB in batches, so that the same limit on memory suits a table of any size.
_BATCH_ROWS = 120_000
_BATCH_BYTES = 8 << 20
_ROWS_A_THREAD = 30_000
_SECONDS_A_ROW = 1e-4
_SECONDS_A_BYTE = 1e-6
_RESULT_BYTES = 100 << 20  # and for each row:
_RESULT_BYTES_A_ROW = 100
_RESULT_BYTES_A_BYTE = 10


class UnfitError(Exception):
    """An expression cannot run on columns of these types. Whoever catches it knows the spec's line."""


@dataclass(frozen=True)
class Evaluated:
    values: pa.Array
    has_failed: Mask  # such as by a cast or a division by zero. The value is then null


def evaluate(sql: str, rows: pa.Table, zone: str) -> Evaluated:
    """Raises UnfitError or LimitError."""
    try:
        _try_without_rows(sql, rows.schema, zone)
        # TRY gives null for a failure. Inside a struct, that can be told from a value that is null.
        result = _project(f"TRY({{'value': ({sql}\n)}})", rows, zone)
    except QueryError as error:
        raise UnfitError(_reason(error)) from None
    values = _in_our_types(arrays.whole(pc.struct_field(result, 0)))
    has_failed = ~arrays.filled(result)
    if pa.types.is_floating(values.type):
        has_failed |= arrays.mask(pc.invert(pc.is_finite(values)))
        values = arrays.only(values, np.logical_not(has_failed))
    return Evaluated(values, has_failed)


@functools.lru_cache(1024)
def _try_without_rows(sql: str, schema: pa.Schema, zone: str) -> None:
    """TRY would hide a fault of the expression itself, such as a bad pattern. With no row, only those show."""
    _project(f"({sql}\n)", schema.empty_table(), zone)
    try:
        _project(f"({sql}\n)", pa.table({one.name: pa.nulls(1, one.type) for one in schema}), zone)
    except QueryError as error:  # `born < '01/31/2026'` fails on every row, even one without values
        if any(quoted in _reason(error) for text in parse(sql).compared_texts for quoted in (f"'{text}'", f'"{text}"')):
            raise


def _project(sql: str, rows: pa.Table, zone: str) -> pa.ChunkedArray:
    results = []
    room = _RESULT_BYTES
    for batch in _batches(rows):
        with pa.ipc.new_stream(sink := pa.BufferOutputStream(), batch.schema) as writer:
            writer.write_table(batch, _ROWS_A_THREAD)
        room += _RESULT_BYTES_A_ROW * batch.num_rows + _RESULT_BYTES_A_BYTE * batch.nbytes
        seconds = SECONDS + _SECONDS_A_ROW * batch.num_rows + _SECONDS_A_BYTE * batch.nbytes
        answer = ask("project", sql, sink.getvalue().to_pybytes(), zone, room, seconds=seconds)
        if answer is None:
            raise LimitError(f"it gives over {_RESULT_BYTES >> 20} MB more than it reads, which is the limit")
        room -= len(answer)
        results.append(pa.ipc.open_stream(answer).read_all())
    return pa.concat_tables(results).column(0)


def _batches(rows: pa.Table) -> Iterator[pa.Table]:
    size = max(min(_BATCH_ROWS, rows.num_rows * _BATCH_BYTES // max(rows.nbytes, 1)), 1)
    for start in range(0, max(rows.num_rows, 1), size):
        yield arrays.plain_table(rows.slice(start, size))


def _in_our_types(values: pa.Array) -> pa.Array:
    if pa.types.is_interval(values.type):
        raise UnfitError("it gives an interval, which no field holds. Count it in a unit, as in date_diff('day', a, b)")
    if pa.types.is_integer(values.type) and values.type != pa.uint64():
        return values.cast(pa.int64())
    if pa.types.is_decimal(values.type):
        return values.cast(pa.decimal128(38, values.type.scale))
    if pa.types.is_timestamp(values.type) and values.type.tz:
        return values.cast(pa.timestamp(values.type.unit, "UTC"))
    return values


def _reason(error: Exception) -> str:
    """The first sentence. The rest lists overloads, or quotes our own query."""
    return str(error).partition(": ")[2].splitlines()[0].partition(". ")[0].removesuffix(".")
