"""A day's golden table into a SQL table: its rows replace that day's, in one transaction."""

import datetime as dt
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from merge_pipeline.columns.arrays import Rows, plain_table, value_type
from merge_pipeline.columns.hashing import hash_word
from merge_pipeline.columns.text import as_text
from merge_pipeline.days.fingerprints import target_version
from merge_pipeline.errors import MergeError
from merge_pipeline.publications.publication import Publication
from merge_pipeline.sources.database import connect
from merge_pipeline.spec import Spec
from merge_pipeline.spec.models import Publish
from merge_pipeline.store.records import Sent
from merge_pipeline.store.store import Store
from merge_pipeline.store.tables import BATCH_ROWS

DAY_COLUMN = "partition_date"
_INSERT_ROWS = 10_000


def publish_to_sql(spec: Spec, target: Publish, store: Store, day: dt.date) -> int:
    with connect(target.url, spec.folder, f"publishing to {target.table}") as connection:
        _take_turn(connection, target)
        # Read only now, so that of two rival runs the later one writes the later publication.
        golden = (publication := Publication.open(store, day)).arrow()
        table = _table_for(connection, target, golden)
        connection.execute(table.delete().where(table.c[DAY_COLUMN] == day))
        for start in range(0, golden.num_rows, BATCH_ROWS):
            rows = plain_table(golden.take(np.arange(start, min(start + BATCH_ROWS, golden.num_rows))))
            rows = pa.table({name: _storable(rows[name], table.c[name], connection) for name in rows.column_names})
            for batch in rows.to_batches(_INSERT_ROWS):
                connection.execute(table.insert().values({DAY_COLUMN: day}), batch.to_pylist())
        connection.commit()
    store.note(day, "sent", Sent(id=publication.manifest.id, target=target_version(target)))
    return golden.num_rows


def erase_from_sql(spec: Spec, target: Publish, golden_ids: Sequence[str]) -> None:
    """The rows of these ids, on every day."""
    with connect(target.url, spec.folder, f"erasing from {target.table}") as connection:
        if not sa.inspect(connection).has_table(target.table, target.in_schema):
            return
        table = sa.Table(target.table, sa.MetaData(), sa.Column("golden_id", sa.String), schema=target.in_schema)
        connection.execute(table.delete().where(table.c.golden_id.in_(golden_ids)))
        connection.commit()
        if connection.dialect.name == "sqlite":  # or the rows would stay in the file's free pages
            connection.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql("VACUUM")


def _take_turn(connection: sa.Connection, target: Publish) -> None:
    """Parallel days would race to create the table. Elsewhere, the primary key makes the loser fail cleanly."""
    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(hash_word(target.table) >> 1)))
    elif connection.dialect.name == "sqlite":
        connection.exec_driver_sql("PRAGMA busy_timeout = 600000")
        connection.exec_driver_sql("BEGIN IMMEDIATE")


def _table_for(connection: sa.Connection, target: Publish, golden: Rows) -> sa.Table:
    """The table, created or given the columns that it lacks."""
    if DAY_COLUMN in golden.schema.names:
        raise MergeError(f"'{DAY_COLUMN}' is the table's own column. Give the field another name under `columns`.")
    wanted: list[sa.Column[Any]] = [
        sa.Column(DAY_COLUMN, sa.Date, primary_key=True),
        sa.Column("golden_id", sa.String(17), primary_key=True),
        *(sa.Column(field.name, _sql_type(field.type, connection), quote=True) for field in list(golden.schema)[1:]),
    ]
    table = sa.Table(target.table, sa.MetaData(), *wanted, schema=target.in_schema)
    table.create(connection, checkfirst=True)
    present = {column["name"] for column in sa.inspect(connection).get_columns(target.table, target.in_schema)}
    if not present >= {DAY_COLUMN, "golden_id"}:
        raise MergeError(f"the table exists, and has no {DAY_COLUMN} and golden_id. Name another in publish.table.")
    name = connection.dialect.identifier_preparer.format_table(table)
    for column in (column for column in wanted if column.name not in present):
        connection.exec_driver_sql(f"ALTER TABLE {name} ADD {sa.schema.CreateColumn(column).compile(connection)}")
    # SQLAlchemy's own lists of reserved words are not complete.
    quoted = [("column_reflect", lambda inspector, table, column: column.update(quote=True))]
    return sa.Table(target.table, sa.MetaData(), autoload_with=connection, schema=target.in_schema, listeners=quoted)


def _sql_type(kind: pa.DataType, connection: sa.Connection) -> sa.types.TypeEngine[Any]:
    if pa.types.is_decimal(kind):
        return (
            sa.Numeric() if connection.dialect.name in ("postgresql", "sqlite") else sa.Numeric(38, max(kind.scale, 9))
        )
    if kind == pa.uint64():  # no SQL integer holds it
        return sa.Text()
    if pa.types.is_timestamp(kind):
        return sa.DateTime(timezone=bool(kind.tz))
    tests = {pa.types.is_integer: sa.BigInteger, pa.types.is_floating: sa.Double, pa.types.is_boolean: sa.Boolean}
    return next((sql() for test, sql in (tests | {pa.types.is_date: sa.Date}).items() if test(kind)), sa.Text())


def _storable(values: pa.ChunkedArray, column: sa.Column[Any], connection: sa.Connection) -> pa.ChunkedArray | pa.Array:
    """Refuses what the database would round or reinterpret without a word."""
    if isinstance(column.type, sa.String):
        return as_text(values)
    if isinstance(column.type, sa.types.NullType):  # SQLite's columns need no type
        return as_text(values) if pa.types.is_decimal(values.type) or pa.types.is_nested(values.type) else values
    ours = _sql_type(value_type(values.type), connection)
    fits = ours.python_type is column.type.python_type or (
        isinstance(ours, sa.Integer) and isinstance(column.type, sa.Numeric)
    )
    if pa.types.is_decimal(values.type) and fits and values.null_count < len(values):
        text = as_text(values)
        digits = pc.max(pc.utf8_length(pc.replace_substring_regex(text, r"^[-0.]+|\.|0+$", ""))).as_py()
        places = pc.max(pc.utf8_length(pc.replace_substring_regex(text, r"^[^.]*\.?", ""))).as_py()
        scale = getattr(column.type, "scale", None)
        fits = digits <= 15 if connection.dialect.name == "sqlite" else scale is None or places <= scale
    if not fits and values.null_count < len(values):
        raise MergeError(
            f"the column {column.name} is {column.type}, which cannot hold this day's values ({values.type}) exactly. "
            "Change the column's type, or declare the field's."
        )
    return values
