"""The day of a source that is another spec's golden table. That spec's store is the record, so no copy is kept."""

import datetime as dt
import time

import pyarrow as pa

from merge_pipeline.pipeline.checking import check_snapshot, check_source
from merge_pipeline.pipeline.engines.engine import CleanRows
from merge_pipeline.pipeline.fingerprints import source_settings, source_version
from merge_pipeline.pipeline.parent_days import ParentDay, content_of
from merge_pipeline.quality.sources import as_earlier
from merge_pipeline.records import paths
from merge_pipeline.records.sources import SourceDay, State
from merge_pipeline.records.tables import KEY, MOVES
from merge_pipeline.references.golden_source import read_golden
from merge_pipeline.spec import Source, Spec
from merge_pipeline.store.arrow_files import put_table
from merge_pipeline.store.row_writing import put_rows
from merge_pipeline.store.store import Store


def golden_source_day(spec: Spec, store: Store, source: Source, day: dt.date, parent: ParentDay) -> SourceDay:
    table = parent.table_for(source)
    built = SourceDay(
        source=source.name,
        settings=source_settings(spec, source),
        spec=source_version(spec, source),
        inputs=parent.version,
        content=content_of(table),
        read_at=time.time_ns(),
        state=_state(spec, store, source, day, table) if table.num_columns else None,
        arrived=bool(table.num_columns),
        is_undated=False,
        golden_of=parent.spec.name,
    )
    return built.model_copy(update={"checks": check_source(spec, store.folder, day, built, (), ())})


def _state(spec: Spec, store: Store, source: Source, day: dt.date, table: pa.Table) -> State:
    folder = store.folder
    prefix = paths.states(source.name)
    erasures = store.erasures()
    snapshot, rows = read_golden(spec, source, day, table, erasures)

    before = _state_before(store, source, day)
    earlier = as_earlier(before.snapshot, before.counts, before.previous) if before else None
    is_a_base = before and before.erasures == len(erasures) and all(map(folder.is_sound, before.rows.files()))
    return State(
        rows=put_rows(folder, prefix, rows, before.rows if before and is_a_base else None),
        departed=put_rows(folder, prefix, pa.table({}), None),
        moves=put_rows(folder, prefix, MOVES.empty_table(), None, KEY),
        snapshot=day,
        erasures=len(erasures),
        rejects_file=put_table(folder, prefix, ".rejects", snapshot.rejects),
        counts=snapshot.counts,
        checks=check_snapshot(
            spec, source, day, CleanRows(snapshot.rows, snapshot.rejects, snapshot.counts, {}), earlier
        ),
        previous=earlier,
    )


def _state_before(store: Store, source: Source, day: dt.date) -> State | None:
    manifest = store.manifest_before(day)
    return (
        next((one.state for one in manifest.clusters.sources if one.source == source.name), None) if manifest else None
    )
