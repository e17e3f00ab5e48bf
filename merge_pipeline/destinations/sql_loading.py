"""Getting rows into a SQL table, by each database's quickest way."""

import datetime as dt
import io
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pyarrow as pa
import pyarrow.csv as arrow_csv
import sqlalchemy as sa

from merge_pipeline.columns.arrays import in_parallel
from merge_pipeline.destinations.sql_tables import DAY_COLUMN
from merge_pipeline.destinations.sql_types import storable

_COPY_ROWS = 50_000
_INSERT_ROWS = 10_000


def day_in(column: sa.Column[Any], day: dt.date | None) -> sa.ColumnElement[Any]:
    """In the column's own type, or SQLite would compare one spelling of the day with another."""
    is_text = day and isinstance(column.type, sa.String | sa.types.NullType)
    return sa.literal(str(day) if is_text else day, column.type)


def load(connection: sa.Connection, table: sa.Table, rows: pa.Table) -> None:
    def stored(name: str) -> pa.Array:
        if name == DAY_COLUMN:  # a table that was made for us may have it as text, or as a time
            return (
                rows[name].cast(pa.string())
                if isinstance(table.c[name].type, sa.String | sa.types.NullType)
                else rows[name]
            )
        return storable(rows[name], table.c[name], connection.dialect.name)

    rows = pa.table(in_parallel(stored, rows.column_names), rows.column_names)
    dialect = connection.dialect
    driver = connection.connection.driver_connection
    names = ", ".join(dialect.identifier_preparer.format_column(table.c[name]) for name in rows.column_names)
    into = f"{dialect.identifier_preparer.format_table(table)} ({names})"
    if dialect.name == "postgresql" and dialect.driver == "psycopg":
        _copy(connection, driver, into, rows)
    elif dialect.name == "duckdb" and driver is not None:
        driver.register("golden_rows", rows)
        connection.exec_driver_sql(f"INSERT INTO {into} SELECT * FROM golden_rows")
    else:
        for batch in rows.to_batches(_INSERT_ROWS):
            connection.execute(table.insert(), batch.to_pylist())


def _copy(connection: sa.Connection, driver: Any, into: str, rows: pa.Table) -> None:
    """Arrow quotes all text and writes a null as nothing, which is just how COPY tells the two apart."""
    # SQLAlchemy doubles a percent sign in a name, for statements that have parameters. This has none.
    statement = f"COPY {into.replace('%%', '%')} FROM STDIN (FORMAT csv, ENCODING 'UTF8')"
    try:
        with driver.cursor() as cursor, cursor.copy(statement) as copy, ThreadPoolExecutor(1) as encoder:
            for lines in encoder.map(_as_csv, rows.to_batches(_COPY_ROWS)):
                copy.write(lines)
    except connection.dialect.loaded_dbapi.Error as error:
        # Its context would quote the row.
        raise ValueError(error.diag.message_primary or str(error)) from None


def _as_csv(batch: pa.RecordBatch) -> bytes:
    arrow_csv.write_csv(batch, lines := io.BytesIO(), arrow_csv.WriteOptions(include_header=False))
    return lines.getvalue()
