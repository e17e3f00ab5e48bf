"""The SQL table that golden rows go to: creating it, and giving it the columns that it lacks."""

import re
from collections.abc import Iterable
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from merge_pipeline.destinations.sql_types import duckdb_type, sql_type
from merge_pipeline.errors import MergeError
from merge_pipeline.spec.models import Publish

DAY_COLUMN = "partition_date"
_KEY = (DAY_COLUMN, "golden_id")
_LONGEST_NAME = {"postgresql": 63, "mysql": 64, "mariadb": 64}


def prepare_table(connection: sa.Connection, target: Publish, golden: pa.Schema) -> tuple[sa.Table, bool]:
    """The table as the database has it, and whether its primary key is still to be added.

    PostgreSQL builds a new table's key far faster once the rows are in, and does all of it in one transaction.
    """
    dialect = connection.dialect
    is_new = not sa.inspect(connection).has_table(_checked_name(dialect, target.table), target.in_schema)
    lacks_key = is_new and dialect.name == "postgresql"
    wanted = wanted_table(dialect, target, golden, with_key=not lacks_key)
    if is_new:
        wanted.create(connection)
    present = _present_columns(connection, target)
    if not present.keys() >= set(_KEY):
        raise MergeError(f"the table exists, and has no {DAY_COLUMN} and golden_id. Name another in publish.table.")
    if dialect.name in ("mysql", "mariadb"):
        _require_transactions(connection, target)
    missing = [column for column in wanted.columns if column.name not in present]
    for column in missing:
        connection.execute(_ddl(add_column_sql(dialect, column)))
    columns = (_present_columns(connection, target) if missing else present).values()
    return sa.Table(target.table, sa.MetaData(), *columns, schema=target.in_schema), lacks_key


def wanted_table(dialect: sa.Dialect, target: Publish, golden: pa.Schema, with_key: bool = True) -> sa.Table:
    """Every column is quoted, since SQLAlchemy's own lists of reserved words are not complete."""
    if DAY_COLUMN in golden.names:
        raise MergeError(f"'{DAY_COLUMN}' is the table's own column. Give the field another name under `columns`.")
    types = {field.name: sql_type(field.type, dialect.name) for field in golden}
    # Ids are plain ASCII, and their index is quicker without a language's rules for sorting.
    types["golden_id"] = sa.String(17, collation="C" if dialect.name == "postgresql" else None)
    columns: Iterable[sa.Column[Any]] = (
        sa.Column(_checked_name(dialect, name), kind, quote=True, primary_key=with_key and name in _KEY)
        for name, kind in ({DAY_COLUMN: sa.Date()} | types).items()
    )
    return sa.Table(target.table, sa.MetaData(), *columns, schema=target.in_schema)


def add_column_sql(dialect: sa.Dialect, column: sa.Column[Any]) -> str:
    table = dialect.identifier_preparer.format_table(column.table)
    return f"ALTER TABLE {table} ADD {sa.schema.CreateColumn(column).compile(dialect=dialect)}"


def add_primary_key(connection: sa.Connection, table: sa.Table) -> None:
    connection.execute(sa.schema.AddConstraint(sa.PrimaryKeyConstraint(*(table.c[name] for name in _KEY))))


def _ddl(statement: str) -> sa.DDL:
    """A percent sign in a name has been doubled for the driver already, and would be doubled again."""
    return sa.DDL(re.sub("%%?", "%%", statement))


def _present_columns(connection: sa.Connection, target: Publish) -> dict[str, sa.Column[Any]]:
    if connection.dialect.name == "duckdb":  # whose dialect asks PostgreSQL's catalogue for them, and fails
        table = connection.dialect.identifier_preparer.format_table(sa.table(target.table, schema=target.in_schema))
        described = connection.exec_driver_sql(f"DESCRIBE {table}")
        return {
            name.lower(): sa.Column(name, duckdb_type(kind), key=name.lower(), quote=True)
            for name, kind, *_ in described
        }
    # Oracle and Snowflake put unquoted names in upper case, so there a name is used just as it was reflected.
    quote = None if connection.dialect.requires_name_normalize else True
    reflected = sa.inspect(connection).get_columns(target.table, target.in_schema)
    # Except in PostgreSQL, a table's VIN is our vin.
    key_of = str if connection.dialect.name == "postgresql" else str.lower
    return {
        key_of(one["name"]): sa.Column(one["name"], one["type"], key=key_of(one["name"]), quote=quote)
        for one in reflected
    }


def _require_transactions(connection: sa.Connection, target: Publish) -> None:
    options = sa.inspect(connection).get_table_options(target.table, target.in_schema)
    engine = options.get(f"{connection.dialect.name}_engine", "")
    if engine.lower() in ("myisam", "aria", "memory", "csv", "archive"):
        raise MergeError(
            f"the table's engine, {engine}, has no transactions, so a failed run would lose rows. Use InnoDB."
        )


def _checked_name(dialect: sa.Dialect, name: str) -> str:
    """PostgreSQL would cut a long name short, and then not find what it has made."""
    length, unit = (len(name.encode()), "bytes") if dialect.name == "postgresql" else (len(name), "characters")
    if length > _LONGEST_NAME.get(dialect.name, length):
        raise MergeError(
            f"the name '{name}' is {length} {unit} long, and this database allows {_LONGEST_NAME[dialect.name]}. "
            "Shorten it in publish.table or, for a field, under its source's `columns`."
        )
    return name
