"""Running each asset's checks: the built-in ones, then the spec's."""

import datetime as dt
from typing import Any

import numpy as np

from merge_pipeline.columns.arrays import Subset, day_number, day_numbers, in_parallel
from merge_pipeline.quality.gates import Earlier, Gated, match_gates, table_gates
from merge_pipeline.quality.merged import ClustersSubject, GoldenSubject, cluster_checks, golden_checks
from merge_pipeline.quality.results import Check, CheckResult
from merge_pipeline.quality.sources import SourceSubject, source_checks
from merge_pipeline.sources.layout import SNAPSHOT
from merge_pipeline.spec import Source, Spec
from merge_pipeline.store.publication import read_rejects, source_rows
from merge_pipeline.store.records import SourceDay
from merge_pipeline.store.store import Store
from merge_pipeline.survivorship.merged import Merged


def checks_of(spec: Spec, asset: str) -> list[Check[Any]]:
    if asset == "clusters":
        return [*cluster_checks(spec), *match_gates(spec)]
    own: list[Check[Any]] = golden_checks(spec) if asset == "golden" else source_checks(spec.source(asset))
    return [*own, *table_gates(spec, asset)]


def check_source(spec: Spec, store: Store, day: dt.date, source: Source, built: SourceDay) -> list[CheckResult]:
    rows, state = source_rows(store.folder, built), built.state
    rejects = read_rejects(store.folder, [built])
    counts = (state.counts.rows, state.counts.filtered, rejects, state.counts.written) if state else (0, 0, rejects, {})
    results = [check.run(SourceSubject(source, day, rows, built.arrived, *counts)) for check in source_checks(source)]
    if not (gates := table_gates(spec, source.name)):
        return results
    if state and state.rows and not built.is_undated:
        rows = Subset(rows, np.flatnonzero(day_numbers(rows.column(SNAPSHOT)) == day_number(state.snapshot)))
    before, earlier = store.manifest_before(day), None
    for then in before.clusters.sources if before else ():
        if before and then.source == source.name and then.state:
            earlier = Earlier(before.day, then.state.counts.rows, then.state.counts.filled)
    return results + [gate.run(Gated(spec, day, rows, earlier)) for gate in gates]


def check_clusters(subject: ClustersSubject) -> list[CheckResult]:
    return [check.run(subject) for check in checks_of(subject.spec, "clusters")]


def check_golden(spec: Spec, store: Store, day: dt.date, merged: Merged) -> list[CheckResult]:
    subject = GoldenSubject(spec, merged)
    before = store.manifest_before(day)
    earlier = Earlier(before.day, before.golden_rows, before.filled) if before else None
    gated = Gated(spec, day, merged.golden, earlier)
    own = in_parallel(lambda check: check.run(subject), golden_checks(spec))
    return own + in_parallel(lambda gate: gate.run(gated), table_gates(spec, "golden"))
