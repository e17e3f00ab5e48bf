"""The SQL tables that a day goes to: creating them, and giving them the columns that they lack."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from merge_pipeline.columns.hashing import hash_word
from merge_pipeline.destinations.sql_types import duckdb_type, sql_type
from merge_pipeline.errors import MergeError
from merge_pipeline.spec.environment import expand
from merge_pipeline.spec.models import Publish

DAY_COLUMN = "partition_date"
VERSION_COLUMN = "version_hash"
_LONGEST_NAME = {"postgresql": 63, "mysql": 64, "mariadb": 64}
# By the key of `publish` that names the table: the columns by which we know it for ours.
_OUR_COLUMNS = {
    "table": (DAY_COLUMN, "golden_id"),
    "crosswalk": (DAY_COLUMN, "source", "source_id", "golden_id"),
    "history": ("golden_id", "valid_from"),
    "events": ("sequence", "change", "golden_id"),
    "corrections": (DAY_COLUMN, "source", "golden_id", "field", "golden_value"),
    "review": (DAY_COLUMN, "kind", "golden_ids"),
}
# The others have none, since a source's id may be too long for one.
_PRIMARY_KEYS = {"table": _OUR_COLUMNS["table"], "history": _OUR_COLUMNS["history"], "events": ("sequence",)}


@dataclass(frozen=True)
class TableLayout:
    setting: str  # the key of `publish` that names it
    name: str
    in_schema: str | None

    @property
    def key(self) -> tuple[str, ...]:
        return _PRIMARY_KEYS.get(self.setting, ())


def layouts(target: Publish) -> dict[str, TableLayout]:
    in_schema = target.in_schema and expand(target.in_schema)
    return {setting: TableLayout(setting, expand(name), in_schema) for setting, name in target.tables.items()}


def prepare_table(connection: sa.Connection, layout: TableLayout, columns: pa.Schema) -> tuple[sa.Table, bool]:
    """The table as the database has it, and whether its primary key is still to be added.

    PostgreSQL builds a new table's key far faster once the rows are in, and does all of it in one transaction.
    """
    dialect = connection.dialect
    is_new = not sa.inspect(connection).has_table(_checked_name(dialect, layout.name), layout.in_schema)
    lacks_key = is_new and dialect.name == "postgresql" and bool(layout.key)
    wanted = wanted_table(dialect, layout, columns, with_key=not lacks_key)
    if is_new:
        wanted.create(connection)
    table = our_table(connection, layout)
    missing = [column for column in wanted.columns if column.name not in table.c]
    for column in missing:
        connection.execute(_ddl(add_column_sql(dialect, column)))
    return our_table(connection, layout) if missing else table, lacks_key


def our_table(connection: sa.Connection, layout: TableLayout) -> sa.Table:
    """As the database has it. One that is somebody else's is refused."""
    present = _present_columns(connection, layout)
    ours = [*_OUR_COLUMNS[layout.setting], *[VERSION_COLUMN] * (layout.setting == "history")]
    if not present.keys() >= set(ours):
        raise MergeError(
            f"the table exists, and has no {' and '.join(ours)}. Name another in publish.{layout.setting}."
        )
    if connection.dialect.name in ("mysql", "mariadb"):
        _require_transactions(connection, layout)
    return sa.Table(layout.name, sa.MetaData(), *present.values(), schema=layout.in_schema)


def wanted_table(dialect: sa.Dialect, layout: TableLayout, schema: pa.Schema, with_key: bool = True) -> sa.Table:
    """Every column is quoted, since SQLAlchemy's own lists of reserved words are not complete."""
    types = {field.name: sql_type(field.type, dialect.name) for field in schema}
    if "golden_id" in types:  # Ids are plain ASCII, and their index is quicker without a language's rules for sorting.
        types["golden_id"] = sa.String(17, collation="C" if dialect.name == "postgresql" else None)
    if layout.setting == "history":
        types[VERSION_COLUMN] = sa.String(16)
    columns: Iterable[sa.Column[Any]] = (
        sa.Column(
            _checked_name(dialect, name),
            kind,
            quote=True,
            primary_key=with_key and name in layout.key,
            autoincrement=False,
        )
        for name, kind in types.items()
    )
    table = sa.Table(layout.name, sa.MetaData(), *columns, schema=layout.in_schema)
    if not layout.key and dialect.name not in ("duckdb", "snowflake"):  # which skip other days without one
        sa.Index(f"{layout.name[:40]}_{hash_word(layout.name) % 16**8:08x}_day", table.c[DAY_COLUMN])
    return table


def add_column_sql(dialect: sa.Dialect, column: sa.Column[Any]) -> str:
    table = dialect.identifier_preparer.format_table(column.table)
    return f"ALTER TABLE {table} ADD {sa.schema.CreateColumn(column).compile(dialect=dialect)}"


def add_primary_key(connection: sa.Connection, layout: TableLayout, table: sa.Table) -> None:
    connection.execute(sa.schema.AddConstraint(sa.PrimaryKeyConstraint(*(table.c[name] for name in layout.key))))


def _ddl(statement: str) -> sa.DDL:
    """A percent sign in a name has been doubled for the driver already, and would be doubled again."""
    return sa.DDL(re.sub("%%?", "%%", statement))


def _present_columns(connection: sa.Connection, layout: TableLayout) -> dict[str, sa.Column[Any]]:
    if connection.dialect.name == "duckdb":  # whose dialect asks PostgreSQL's catalogue for them, and fails
        table = connection.dialect.identifier_preparer.format_table(sa.table(layout.name, schema=layout.in_schema))
        described = connection.exec_driver_sql(f"DESCRIBE {table}")
        return {
            name.lower(): sa.Column(name, duckdb_type(kind), key=name.lower(), quote=True)
            for name, kind, *_ in described
        }
    # Oracle and Snowflake put unquoted names in upper case, so there a name is used just as it was reflected.
    quote = None if connection.dialect.requires_name_normalize else True
    reflected = sa.inspect(connection).get_columns(layout.name, layout.in_schema)
    # Except in PostgreSQL, a table's VIN is our vin.
    key_of = str if connection.dialect.name == "postgresql" else str.lower
    return {
        key_of(one["name"]): sa.Column(one["name"], one["type"], key=key_of(one["name"]), quote=quote)
        for one in reflected
    }


def _require_transactions(connection: sa.Connection, layout: TableLayout) -> None:
    options = sa.inspect(connection).get_table_options(layout.name, layout.in_schema)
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
            "Shorten it under `publish` or, for a field, under its source's `columns`."
        )
    return name
