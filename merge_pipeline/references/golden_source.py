"""Another spec's golden table as a source. It is read whole on each day, and no row is carried."""

import datetime as dt
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays
from merge_pipeline.columns.arrays import Rows, with_columns
from merge_pipeline.records.erasures import Erasure
from merge_pipeline.records.recipe import GOLDEN_ID
from merge_pipeline.records.tables import BORN, BORN_AT, FIRST_SEEN, ORIGIN, ROW
from merge_pipeline.sources.carrying.apply import in_member_order, seen_on, staying
from merge_pipeline.sources.carrying.inherit import mint_origins
from merge_pipeline.sources.cleaning.clean import CleanSnapshot, clean
from merge_pipeline.sources.cleaning.erased import blanked
from merge_pipeline.sources.reading.headers import ignored_positions, mapped_positions
from merge_pipeline.sources.reading.raw import RawTable
from merge_pipeline.spec import Source, Spec
from merge_pipeline.survivorship.merged import Merged, seen_date_names

_ALWAYS_READ = (GOLDEN_ID, "first_seen", "last_seen")


def golden_columns(source: Source, merged: Merged) -> pa.Table:
    """Those that the source reads. The date on which each of the other spec's sources saw a row is read if mapped."""
    names = merged.golden.schema.names
    mapped = {i for found in mapped_positions(source, names, str(source.golden)).values() for i in found}
    left_out = ignored_positions(source, names) | set(map(names.index, seen_date_names(merged.clusters))) - mapped
    wanted = [name for i, name in enumerate(names) if i not in left_out or name in _ALWAYS_READ]
    return arrays.read_columns(merged.golden, wanted)


def as_raw(source: Source, day: dt.date, table: pa.Table) -> tuple[Source, RawTable]:
    """With the settings that read the golden table's own columns."""
    own = {
        "columns": source.columns | {str(source.id): (GOLDEN_ID,)},
        "last_seen": source.last_seen or "last_seen",
        "ignore": (*source.ignore, "first_seen"),
    }
    return source.model_copy(update=own), RawTable(table, str(source.golden), date=day)


def read_golden(
    spec: Spec, source: Source, day: dt.date, table: pa.Table, erasures: Sequence[Erasure] = ()
) -> tuple[CleanSnapshot, Rows]:
    """The table as a snapshot, for the checks, and the source's rows."""
    reading, raw = as_raw(source, day, table)
    snapshot = clean(spec, reading, [blanked(spec, reading, raw, erasures)])

    rows = staying(seen_on(day, snapshot.rows))
    first_seen = table["first_seen"].take(rows[ROW].to_numpy() - 1)
    # A row is the same row for as long as its golden id lasts, so neither its origin nor its age may depend on the day.
    origins = mint_origins(spec, source, with_columns(rows, {BORN: pa.repeat(pa.scalar(arrays.EPOCH), rows.num_rows)}))
    tie_breaker = (origins >> np.uint64(33)).astype(np.int32)
    identity = {FIRST_SEEN: first_seen, BORN: first_seen, BORN_AT: tie_breaker, ORIGIN: origins}
    return snapshot, in_member_order(with_columns(rows, identity))
