"""Working an expression out for every row of a table."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays
from merge_pipeline.columns.arrays import Mask
from merge_pipeline.expressions.sandbox import connect
from merge_pipeline.expressions.syntax import parse

if TYPE_CHECKING:
    import duckdb


class UnfitError(Exception):
    """An expression cannot run on columns of these types. Whoever catches it knows the spec's line."""


@dataclass(frozen=True)
class Evaluated:
    values: pa.Array
    has_failed: Mask  # such as by a cast or a division by zero. The value is then null


def evaluate(sql: str, rows: pa.Table, zone: str) -> Evaluated:
    import duckdb

    with connect(zone) as connection:
        try:
            # TRY would hide a fault of the expression itself, such as a bad pattern. With no row, only those show.
            connection.from_arrow(rows[:0]).project(f"({sql}\n)").to_arrow_table()
            _try_constants(connection, sql, rows.schema)
            # TRY gives null for a failure. Inside a struct, that can be told from a value that is null.
            result = connection.from_arrow(rows).project(f"TRY({{'value': ({sql}\n)}})").to_arrow_table().column(0)
        except duckdb.Error as error:
            raise UnfitError(_reason(error)) from None
    values = _in_our_types(arrays.whole(pc.struct_field(result, 0)))
    has_failed = ~arrays.filled(result)
    if pa.types.is_floating(values.type):
        has_failed |= arrays.mask(pc.invert(pc.is_finite(values)))
        values = arrays.only(values, np.logical_not(has_failed))
    return Evaluated(values, has_failed)


def _try_constants(connection: "duckdb.DuckDBPyConnection", sql: str, schema: pa.Schema) -> None:
    """`born < '01/31/2026'` fails on every row, even one without values, and so is the expression's own fault."""
    import duckdb

    try:
        connection.from_arrow(pa.table({one.name: pa.nulls(1, one.type) for one in schema})).project(
            f"({sql}\n)"
        ).to_arrow_table()
    except duckdb.Error as error:
        if any(quoted in _reason(error) for text in parse(sql).compared_texts for quoted in (f"'{text}'", f'"{text}"')):
            raise


def _in_our_types(values: pa.Array) -> pa.Array:
    if pa.types.is_interval(values.type):
        raise UnfitError("it gives an interval, which no field holds. Count it in a unit, as in date_diff('day', a, b)")
    if pa.types.is_integer(values.type) and values.type != pa.uint64():
        return values.cast(pa.int64())
    if pa.types.is_timestamp(values.type) and values.type.tz:
        return values.cast(pa.timestamp(values.type.unit, "UTC"))
    return values


def _reason(error: Exception) -> str:
    """The first sentence. The rest lists overloads, or quotes our own query."""
    return str(error).partition(": ")[2].splitlines()[0].partition(". ")[0].removesuffix(".")
