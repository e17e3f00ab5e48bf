"""Getting rows into a SQL table, by each database's quickest way."""

import io
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pyarrow as pa
import pyarrow.csv as arrow_csv
import sqlalchemy as sa

_COPY_ROWS = 50_000
_INSERT_ROWS = 10_000


def load(connection: sa.Connection, table: sa.Table, rows: pa.Table) -> None:
    dialect, driver = connection.dialect, connection.connection.driver_connection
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
