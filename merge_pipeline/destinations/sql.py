"""A day's golden table into a SQL table: its rows replace that day's, in one transaction."""

import datetime as dt
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from merge_pipeline.columns.arrays import in_parallel
from merge_pipeline.columns.hashing import hash_word
from merge_pipeline.destinations.sql_loading import load
from merge_pipeline.destinations.sql_tables import DAY_COLUMN, add_primary_key, prepare_table
from merge_pipeline.destinations.sql_types import storable
from merge_pipeline.inputs.fingerprints import target_version
from merge_pipeline.publications.publication import Publication
from merge_pipeline.reading.database import connect
from merge_pipeline.spec import Spec
from merge_pipeline.spec.models import Publish
from merge_pipeline.store.records import Sent
from merge_pipeline.store.store import Store


def publish_to_sql(spec: Spec, target: Publish, store: Store, day: dt.date) -> int:
    with connect(spec, target.url, f"publishing to {target.table}") as connection:
        _take_turn(connection, target)
        # Read only now, so that of two rival runs the later one writes the later publication.
        publication = Publication.open(store, day)
        golden = publication.arrow()
        table, lacks_key = prepare_table(connection, target, golden.schema)
        if not lacks_key:  # an index takes rows far faster in its own order
            golden = golden.take(np.argsort(publication.merged.clusters.ids))
        names = golden.column_names
        columns = in_parallel(lambda name: storable(golden[name], table.c[name], connection.dialect.name), names)
        # In the column's own type, or SQLite would compare one spelling of the day with another.
        day_column = table.c[DAY_COLUMN]
        stored_day = str(day) if isinstance(day_column.type, sa.String | sa.types.NullType) else day
        connection.execute(table.delete().where(day_column == sa.literal(stored_day, day_column.type)))
        days = pa.repeat(pa.scalar(stored_day), golden.num_rows)
        load(connection, table, pa.table([days, *columns], [DAY_COLUMN, *names]))
        if lacks_key:
            add_primary_key(connection, table)
        connection.commit()
        store.note(day, "sent", Sent(id=publication.manifest.id, target=target_version(target)))
    return golden.num_rows


def erase_from_sql(spec: Spec, target: Publish, golden_ids: Sequence[str]) -> None:
    """The rows of these ids, on every day."""
    with connect(spec, target.url, f"erasing from {target.table}") as connection:
        _take_turn(connection, target)
        if not sa.inspect(connection).has_table(target.table, target.in_schema):
            return
        table, _ = prepare_table(connection, target, pa.schema({"golden_id": pa.string()}))
        connection.execute(table.delete().where(table.c.golden_id.in_(golden_ids)))
        connection.commit()
        if connection.dialect.name == "sqlite":  # or the rows would stay in the file's free pages
            connection.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql("VACUUM")


def _take_turn(connection: sa.Connection, target: Publish) -> None:
    """Parallel days would race to create the table. Elsewhere, the primary key makes the loser fail cleanly."""
    lock = hash_word(target.table) >> 1
    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(lock)))
    elif connection.dialect.name in ("mysql", "mariadb"):
        connection.execute(sa.select(sa.func.get_lock(str(lock), 600)))
    elif connection.dialect.name == "sqlite":
        connection.exec_driver_sql("PRAGMA busy_timeout = 600000")
        connection.exec_driver_sql("BEGIN IMMEDIATE")
