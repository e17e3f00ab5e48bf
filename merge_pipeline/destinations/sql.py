"""A day into its SQL tables, in one transaction. Its rows replace any that the day had there. Events are added."""

import datetime as dt

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from merge_pipeline.destinations.sql_history import as_versions, write_history
from merge_pipeline.destinations.sql_loading import day_in, load
from merge_pipeline.destinations.sql_tables import (
    DAY_COLUMN,
    VERSION_COLUMN,
    TableLayout,
    add_primary_key,
    layouts,
    our_table,
    prepare_table,
)
from merge_pipeline.destinations.sql_turns import WITH_OWN_LOCKS, take_turns
from merge_pipeline.errors import MergeError
from merge_pipeline.records import Record, fingerprint, paths
from merge_pipeline.records.days import SqlNote
from merge_pipeline.sources.reading.database import connect
from merge_pipeline.spec import Spec
from merge_pipeline.spec.models import Publish
from merge_pipeline.store.events import last_sequence, read_events
from merge_pipeline.store.publication import Publication
from merge_pipeline.store.store import Store


def publish_to_sql(spec: Spec, target: Publish, store: Store, day: dt.date) -> int:
    """Gives the number of golden rows."""
    with connect(spec, target.url, f"publishing to {target.label}") as connection:
        if connection.dialect.name not in WITH_OWN_LOCKS:  # There, making or altering a table would end the turn.
            _prepare_ahead(connection, target, Publication.open(store, day))
        take_turns(connection, target)
        # Read only now, so that of two rival runs the later one writes the later publication.
        publication = Publication.open(store, day)
        rows = {layout: _rows_for(connection, layout, publication) for layout in layouts(target).values()}
        # MariaDB commits whenever a table is made or altered, so all of that comes before the first row is written.
        prepared = {layout: prepare_table(connection, layout, some.schema) for layout, some in rows.items()}
        for layout, (table, lacks_key) in prepared.items():
            if layout.setting == "history":
                write_history(connection, table, rows[layout], day, _next_day(store, day))
            elif layout.setting == "events":
                load(connection, table, rows[layout])
            else:
                connection.execute(table.delete().where(table.c[DAY_COLUMN] == day_in(table.c[DAY_COLUMN], day)))
                is_indexed = layout.key and not lacks_key  # an index takes rows far faster in its own order
                in_order = np.argsort(publication.merged.clusters.ids)
                load(connection, table, rows[layout].take(in_order) if is_indexed else rows[layout])
            if lacks_key:
                add_primary_key(connection, layout, table)
        connection.commit()
        store.folder.write(paths.sql_note(day), SqlNote(id=publication.manifest.id, target=target.version))
    return publication.manifest.golden_rows


def _prepare_ahead(connection: sa.Connection, target: Publish, publication: Publication) -> None:
    for layout in layouts(target).values():
        prepare_table(connection, layout, _rows_for(connection, layout, publication).schema)


def _rows_for(connection: sa.Connection, layout: TableLayout, publication: Publication) -> pa.Table:
    if layout.setting == "events":
        return _new_events(connection, layout, publication.store)
    own = VERSION_COLUMN if layout.setting == "history" else DAY_COLUMN
    if own in publication.manifest.recipe.fields and layout.setting in ("table", "history"):
        raise MergeError(f"'{own}' is the table's own column. Give the field another name under `columns`.")
    if layout.setting == "history":
        return as_versions(publication.merged)
    rows = publication.arrow("golden" if layout.setting == "table" else layout.setting)
    return rows.add_column(0, DAY_COLUMN, pa.repeat(pa.scalar(publication.day), rows.num_rows))


def _new_events(connection: sa.Connection, layout: TableLayout, store: Store) -> pa.Table:
    sent = 0
    if sa.inspect(connection).has_table(layout.name, layout.in_schema):
        sent = connection.scalar(sa.select(sa.func.max(our_table(connection, layout).c["sequence"]))) or 0
    events = read_events(store, after=sent)
    # Another store numbers other events alike. So a table is only continued by the store that found it empty.
    mark = paths.events_table(fingerprint(layout.in_schema, layout.name))
    if not sent:
        store.folder.write(mark, Record())
    if sent > last_sequence(store) or not store.folder.exists(mark):
        raise MergeError(
            f"the table {layout.name} has events that this store never wrote. Empty it and have its readers start "
            "again, or name another in publish.events."
        )
    return events


def _next_day(store: Store, day: dt.date) -> dt.date | None:
    """A pruned day is still in the history."""
    return min((other for other in (*store.published_days(), *store.pruned_days()) if other > day), default=None)
