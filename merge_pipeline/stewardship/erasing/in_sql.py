"""An entity's rows in the SQL tables, which keep the days that the store has pruned.

A database's own file is then written again, since deleted rows stay in its free pages.
"""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import sqlalchemy as sa

from merge_pipeline.columns.frames import from_values
from merge_pipeline.destinations.sql import publish_to_sql
from merge_pipeline.destinations.sql_loading import load
from merge_pipeline.destinations.sql_tables import TableLayout, layouts, our_table, prepare_table
from merge_pipeline.destinations.sql_turns import take_turns
from merge_pipeline.records import paths
from merge_pipeline.records.days import TO_SEND_AGAIN, SqlNote
from merge_pipeline.records.erasures import Erasure
from merge_pipeline.sources.cleaning.erased import erased_in_rows
from merge_pipeline.sources.reading.database import connect
from merge_pipeline.spec import Spec
from merge_pipeline.spec.models import Publish
from merge_pipeline.stewardship.erasing.crossings import ids_with_its_keys, still_published
from merge_pipeline.stewardship.erasing.mentions import Mentions
from merge_pipeline.store.events import read_events
from merge_pipeline.store.store import Store

_ROWS_AT_ONCE = 100_000
# The tables whose rows are about a source's row, with the columns that may quote an entity.
_OF_SOURCE_ROWS = {"crosswalk": ["source_id"], "corrections": ["source_id", "value", "golden_value"]}


def erase_from_sql(spec: Spec, target: Publish, store: Store, erasure: Erasure, quoted: Mentions) -> list[str]:
    """Its ids go, and so does any id that has its rows and that the store no longer has. Gives what is left.

    `quoted` are its ids and values that other entities' rows may have.
    """
    for day in store.published_days():
        if store.folder.read_cached(paths.sql_note(day), SqlNote) == TO_SEND_AGAIN:
            publish_to_sql(spec, target, store, day)
    with connect(spec, target.url, f"erasing from {target.label}") as connection:
        take_turns(connection, target)
        tables = {
            setting: our_table(connection, layout)
            for setting, layout in layouts(target).items()
            if sa.inspect(connection).has_table(layout.name, layout.in_schema)
        }
        if tables.pop("events", None) is not None:
            _send_events_again(connection, layouts(target)["events"], store)
        review = tables.pop("review", None)
        for setting, table in tables.items():
            _erase_quotes(connection, setting, table, quoted)
        holders = {table: set(_holders(connection, spec, erasure, setting, table)) for setting, table in tables.items()}
        found = set().union(*holders.values())
        others = still_published(store, found)
        ids = [*erasure.golden_ids, *found - others]
        for table in tables.values():
            connection.execute(table.delete().where(table.c.golden_id.in_(ids)))
        if review is not None:
            _erase_items(connection, review, ids, quoted)
        connection.commit()
        compact(connection)
    return [
        f"in the table {table.name}, under {holder}. Run the days that have it there again"
        for table, ids in holders.items()
        for holder in sorted(ids & others)
    ]


def _send_events_again(connection: sa.Connection, layout: TableLayout, store: Store) -> None:
    """The store has them all, pruned days' too, and they keep their numbers."""
    events = read_events(store)
    table, _ = prepare_table(connection, layout, events.schema)
    connection.execute(table.delete())
    load(connection, table, events)


def _erase_items(connection: sa.Connection, review: sa.Table, ids: list[str], quoted: Mentions) -> None:
    for column, values in ((review.c["golden_ids"], ids), (review.c["keys"], quoted.telling())):
        for value in values:
            connection.execute(review.delete().where(column.contains(value, autoescape=True)))


def _erase_quotes(connection: sa.Connection, setting: str, table: sa.Table, quoted: Mentions) -> None:
    """For the days that the store has pruned, and so cannot send again."""
    if setting in _OF_SOURCE_ROWS:
        for name in _OF_SOURCE_ROWS[setting] if (values := quoted.telling()) else ():
            connection.execute(table.delete().where(table.c[name].in_(values)))
        return
    for column in table.c:
        if (
            isinstance(column.type, sa.String)
            and column.name != "golden_id"
            and (values := quoted.telling(column.name))
        ):
            connection.execute(table.update().where(column.in_(values)).values({column: None}))


def _holders(connection: sa.Connection, spec: Spec, erasure: Erasure, setting: str, table: sa.Table) -> Iterator[str]:
    """The golden ids of the rows that are the entity's by their keys or, in the crosswalk, by their sources' ids."""
    if setting not in _OF_SOURCE_ROWS:
        fields = {field for tier in erasure.tiers for field in tier.fields if field in table.c}
        for rows in _distinct(connection, sa.select(table.c.golden_id, *(table.c[field] for field in fields))):
            yield from ids_with_its_keys(spec, erasure, rows)
    elif not spec.is_permanent(0):  # where an order's id may have been another car's
        for name, ids in erasure.source_ids.items():
            [field] = ids.fields
            query = sa.select(table.c.golden_id, table.c.source_id.label(field))
            by_id = erasure.model_copy(update={"contents": [], "tiers": []})
            for rows in _distinct(connection, query.where(table.c.source == name, table.c["key"] == field)):
                yield from rows["golden_id"].filter(erased_in_rows(spec, name, rows, [by_id])).to_pylist()


def _distinct(connection: sa.Connection, query: sa.Select[tuple[object, ...]]) -> Iterator[pa.Table]:
    names = list(query.selected_columns.keys())
    for rows in connection.execute(query.distinct()).partitions(_ROWS_AT_ONCE):
        yield pa.table([from_values(list(column)) for column in zip(*rows, strict=True)], names)


def compact(connection: sa.Connection) -> None:
    """The connection is of no use afterwards. A server looks after its own files."""
    if connection.dialect.name == "sqlite":
        connection.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql("VACUUM")
    elif connection.dialect.name == "duckdb":
        _copy_duckdb(connection)


def _copy_duckdb(connection: sa.Connection) -> None:
    """DuckDB's VACUUM frees nothing. Its manual has the whole database copied to a new file instead."""
    about = """SELECT database_name, path, tags['storage_version'] FROM duckdb_databases()
        WHERE database_name = current_database()"""
    name, path, version = connection.exec_driver_sql(about).one()
    connection.commit()
    if not path or not os.path.isfile(path):
        return
    file = Path(path).resolve()
    copy = file.with_name(f"{file.name}.compacting")
    copy.unlink(missing_ok=True)
    database = connection.connection.driver_connection
    assert database
    try:
        database.execute(f"ATTACH {_quoted(copy)} AS compacted (STORAGE_VERSION {_quoted(version.rstrip('+'))})")
        shutil.copymode(file, copy)
        database.execute(
            f"COPY FROM DATABASE {connection.dialect.identifier_preparer.quote_identifier(name)} TO compacted"
        )
        connection.close()
        os.replace(copy, file)
    except connection.dialect.loaded_dbapi.Error as error:
        raise ValueError(
            f"its rows are deleted, but the file could not be written again without them: {error}"
        ) from None
    finally:
        copy.unlink(missing_ok=True)


def _quoted(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"
