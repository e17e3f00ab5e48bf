"""A query's result as a table, with every value as the database has it."""

import datetime as dt
import re
from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from merge_pipeline.columns.arrays import is_text
from merge_pipeline.columns.frames import from_values
from merge_pipeline.columns.text import as_text
from merge_pipeline.columns.widen import stack
from merge_pipeline.errors import MergeError
from merge_pipeline.reading.database import connect
from merge_pipeline.reading.formats.cells import numbers_of
from merge_pipeline.reading.headers import numeric_positions
from merge_pipeline.spec import Source, Spec

BATCH_ROWS = 50_000
_MYSQL_BIT = 16  # the type's code in a result's description


def run_query(spec: Spec, source: Source, day: dt.date) -> pa.Table:
    statement = sa.text(re.sub(r"(?<![:\w]):date::", "(:date)::", str(source.query)))
    if not source.is_live:
        statement = statement.bindparams(sa.bindparam("date", day, sa.Date))
    where = f"source '{source.name}'"
    with connect(spec, str(source.url), where, read_only=True) as connection:
        dialect = connection.dialect
        if dialect.driver == "psycopg":
            _keep_as_text(connection.connection.driver_connection, "interval", "timetz")
        # DuckDB gives Arrow, which is exact where its Python values are not.
        in_batches = {} if dialect.name == "duckdb" else {"yield_per": BATCH_ROWS}
        result = connection.execute(statement, execution_options=in_batches)
        if not result.returns_rows:
            raise MergeError("the query gives no table. It should be one SELECT.")
        names = list(result.keys())
        if repeated := sorted({name for name in names if names.count(name) > 1}):
            raise MergeError(f"the query has two columns called '{repeated[0]}'. Rename one with AS.")
        if dialect.name == "duckdb":
            table = result.cursor.to_arrow_table()
            # The result is kept as Parquet, which has no intervals.
            return pa.table([as_text(one) if pa.types.is_interval(one.type) else one for one in table.columns], names)
        return _from_rows(result, names, numeric_positions(spec, source, names, where), dialect)


def _keep_as_text(driver: Any, *types: str) -> None:
    """Python's own types would make a month 30 days, and Arrow's would drop a time's offset."""
    for name in types:
        driver.adapters.register_loader(name, driver.adapters.get_loader(driver.adapters.types["text"].oid, 0))


def _from_rows(result: sa.CursorResult[Any], names: list[str], numeric: set[int], dialect: sa.Dialect) -> pa.Table:
    has_bits = dialect.name in ("mysql", "mariadb")
    bits = {i for i, about in enumerate(result.cursor.description) if has_bits and about[1] == _MYSQL_BIT}
    readers = [_of_bits if i in bits else numbers_of if i in numeric else from_values for i in range(len(names))]
    batches = [
        [read(cells) for read, cells in zip(readers, zip(*rows, strict=True), strict=True)]
        for rows in result.partitions(BATCH_ROWS)
    ]

    def column(i: int) -> pa.Array:
        pieces = [batch[i] for batch in batches]
        if i in numeric and len({is_text(piece.type) for piece in pieces}) > 1:  # SQLite types each cell on its own
            return numbers_of([cell for piece in pieces for cell in piece.to_pylist()])
        return stack(pieces)

    return pa.table(list(map(column, range(len(names)))), names)


def _of_bits(cells: Sequence[Any]) -> pa.Array:
    return from_values([int.from_bytes(cell) if isinstance(cell, bytes) else cell for cell in cells])
