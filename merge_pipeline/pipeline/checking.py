"""Running each asset's checks: the built-in ones, then the spec's."""

import datetime as dt
from collections.abc import Sequence
from typing import Any

import numpy as np

from merge_pipeline.columns.arrays import Rows, day_number, day_numbers, in_parallel, read_all
from merge_pipeline.columns.taking import Subset
from merge_pipeline.pipeline.engines.engine import CleanRows
from merge_pipeline.quality.declared import TableSubject, declared_match_checks, declared_table_checks
from merge_pipeline.quality.merged import ClustersSubject, GoldenSubject, cluster_checks, golden_checks
from merge_pipeline.quality.results import Check
from merge_pipeline.quality.sources import (
    SnapshotSubject,
    SourceSubject,
    as_earlier,
    deletion_checks,
    map_checks,
    snapshot_checks,
    source_checks,
)
from merge_pipeline.records.checks import CheckResult, Earlier
from merge_pipeline.records.sources import NO_ROWS, SourceDay
from merge_pipeline.records.tables import SNAPSHOT
from merge_pipeline.sources.carrying.versions import staying_rows
from merge_pipeline.spec import Source, Spec
from merge_pipeline.store.folder import Folder
from merge_pipeline.store.merges import read_rejects, source_rows
from merge_pipeline.store.store import Store
from merge_pipeline.survivorship.merged import Merged


def checks_of(spec: Spec, asset: str) -> list[Check[Any]]:
    if asset == "clusters":
        return [*cluster_checks(spec), *declared_match_checks(spec)]
    if asset == "golden":
        return [*golden_checks(spec), *declared_table_checks(spec, asset)]
    source = spec.source(asset)
    return [*source_checks(source), *snapshot_checks(source), *_checks_of_rows(spec, source)]


def _checks_of_rows(spec: Spec, source: Source) -> list[Check[TableSubject]]:
    return [*deletion_checks(source), *map_checks(source), *declared_table_checks(spec, source.name)]


def check_snapshot(
    spec: Spec, source: Source, date: dt.date, new: CleanRows, earlier: Earlier | None
) -> list[CheckResult]:
    """The blocking checks, which decide whether a snapshot is accepted, and those that need the rows that leave."""
    subject = SnapshotSubject(spec, source, new.counts, read_all(new.rejects), earlier)
    results = [check.run(spec, subject) for check in snapshot_checks(source) if check.blocking]
    if declared := [check for check in declared_table_checks(spec, source.name) if check.blocking]:
        table = TableSubject(spec, source.name, date, date, Subset(new.rows, staying_rows(source, new.rows)), earlier)
        results += [check.run(spec, table) for check in declared]
    with_leaving_rows = TableSubject(spec, source.name, date, date, new.rows, earlier)
    return results + [check.run(spec, with_leaving_rows) for check in deletion_checks(source)]


def check_source(
    spec: Spec, folder: Folder, day: dt.date, built: SourceDay, left_out: Sequence[str], row_counts: Sequence[int]
) -> list[CheckResult]:
    """`left_out` says why the day goes on without each refused snapshot. `row_counts` are of earlier snapshots."""
    source = spec.source(built.source)
    state = built.state
    rows = source_rows(folder, built)
    counts = state.counts if state else NO_ROWS
    # A day without a file has nothing new to compare.
    earlier = state and (state.previous if state.snapshot == day else as_earlier(state.snapshot, counts, None))
    of_day = SourceSubject(source, day, built.row_count, built.arrived, counts, left_out)
    of_snapshot = SnapshotSubject(spec, source, counts, read_rejects(folder, [built]), earlier or None, row_counts)
    results = [check.run(spec, of_day) for check in source_checks(source)]
    results += [check.run(spec, of_snapshot) for check in snapshot_checks(source)]
    if of_rows := _checks_of_rows(spec, source):
        known = {result.name: result for result in state.checks} if state else {}
        date = state.snapshot if state else day
        table = TableSubject(spec, source.name, day, date, _of_latest_snapshot(built, rows), earlier or None)
        results += [
            known[check.name] if check.name in known and not check.reads_the_day else check.run(spec, table)
            for check in of_rows
        ]
    return results


def _of_latest_snapshot(built: SourceDay, rows: Rows) -> Rows:
    if not built.state or not built.row_count or built.is_undated:
        return rows
    return Subset(rows, np.flatnonzero(day_numbers(rows.column(SNAPSHOT)) == day_number(built.state.snapshot)))


def check_clusters(subject: ClustersSubject) -> list[CheckResult]:
    return [check.run(subject.spec, subject) for check in checks_of(subject.spec, "clusters")]


def check_golden(spec: Spec, store: Store, day: dt.date, merged: Merged) -> list[CheckResult]:
    subject = GoldenSubject(spec, merged)
    before = store.manifest_before(day)
    earlier = Earlier(day=before.day, rows=before.golden_rows, filled=before.filled) if before else None
    table = TableSubject(spec, "golden", day, day, merged.golden, earlier)
    own = in_parallel(lambda check: check.run(spec, subject), golden_checks(spec), merged.golden.num_rows)
    return own + in_parallel(
        lambda check: check.run(spec, table), declared_table_checks(spec, "golden"), merged.golden.num_rows
    )
