"""Writing a merged day's files, and then switching the day to them."""

import contextlib
import datetime as dt
import functools
import logging
import uuid

import numpy as np

from merge_pipeline.errors import DamageError, MergeError
from merge_pipeline.pipeline.engines.engine import Held
from merge_pipeline.pipeline.prune import apply_retention
from merge_pipeline.pipeline.run import Run
from merge_pipeline.quality.results import preview, refuse_blocked
from merge_pipeline.records import paths
from merge_pipeline.records.checks import CheckResult
from merge_pipeline.records.days import ClustersDay, Manifest
from merge_pipeline.records.tables import StoredSchema
from merge_pipeline.spec import Spec
from merge_pipeline.store.arrow_files import put_table
from merge_pipeline.store.merges import read_clusters, read_merged, write_own_values, write_verdicts
from merge_pipeline.store.publishing import RenderReport, record_retired_ids, switch_day
from merge_pipeline.store.store import Store
from merge_pipeline.survivorship.changes import Comparison
from merge_pipeline.survivorship.lineage import wins_by_source
from merge_pipeline.survivorship.merged import Merged

log = logging.getLogger(__name__)


def publish_day(
    run: Run, clusters: ClustersDay, merged: Held[Merged], checks: list[CheckResult], render_report: RenderReport | None
) -> Manifest:
    refuse_blocked(checks)
    log.info("publishing")
    manifest = merged.use(functools.partial(_publish, run.spec, run.store, run.day, clusters, checks, render_report))
    if not run.is_trial:
        run.engine.call(apply_retention, run.spec, run.store, run.day)
    return manifest


def _publish(
    spec: Spec,
    store: Store,
    day: dt.date,
    clusters: ClustersDay,
    checks: list[CheckResult],
    render_report: RenderReport | None,
    merged: Merged,
) -> Manifest:
    folder = store.folder
    now = dt.datetime.now(dt.UTC)
    replaced = store.manifest(day)

    def describe() -> Manifest:
        filled, wins = count_values(merged)
        manifest = Manifest(
            id=uuid.uuid4().hex[:12],
            day=day,
            published_at=now,
            clusters=clusters,
            recipe=merged.recipe,
            golden_columns=StoredSchema.of(merged.golden.schema),
            filled=filled,
            wins=wins,
            preview=preview(spec, merged.golden),
            verdicts_file=write_verdicts(folder, merged.verdicts),
            values_file=write_own_values(folder, merged),
            audit_files=_extend_audit(spec, store, day, now, merged),
            checks=checks,
        )
        if replaced and replaced.clusters.ids_file != clusters.ids_file:
            with contextlib.suppress(DamageError):
                record_retired_ids(spec, store, day, read_clusters(folder, replaced.clusters), merged.clusters)
        if clusters.erasures != len(store.erasures()):
            raise MergeError("an entity was erased while this day was being built. Run the day again.")
        if not all(map(folder.exists, manifest.files())):
            raise MergeError("this run's files were pruned before it could publish them. Run the day again.")
        return manifest

    manifest = switch_day(store, day, merged, describe, render_report)
    store.folder.delete(paths.failure(day))
    folder.delete(paths.draft(day))
    return manifest


def count_values(merged: Merged) -> tuple[dict[str, int], dict[str, dict[str, int]]]:
    """For each field, how many golden rows have a value, and how many of those each source gave."""

    def count(field: str) -> tuple[int, dict[str, int]]:
        has_value = merged.has_value(field)
        return int(np.count_nonzero(has_value)), wins_by_source(merged, field, has_value)

    fields = merged.recipe.fields
    counts = {field: count(field) for field in fields}  # on one core, which leaves another to the golden file
    return {field: total for field, (total, _) in counts.items()}, {field: wins for field, (_, wins) in counts.items()}


def _extend_audit(spec: Spec, store: Store, day: dt.date, now: dt.datetime, merged: Merged) -> list[str]:
    """The day's audit files, with this run's if one is kept."""
    replaced = store.manifest(day)
    earlier_runs = replaced or store.pruned(day)
    files = earlier_runs.audit_files if earlier_runs else []
    for lost in (lost_files := [name for name in files if not store.folder.is_sound(name)]):
        log.warning("%s is damaged, so the audit of %s goes on without it.", store.folder.shown(lost), day)
    files = [name for name in files if name not in lost_files]
    if "audit_preferred" not in spec.merge.options:
        return files
    baselines = (one for one in (replaced, store.manifest_before(day)) if one)
    baseline = next(
        (one for one in baselines if all(map(store.folder.is_sound, one.files() - {*one.audit_files}))), None
    )
    old = read_merged(store.folder, baseline) if baseline else None
    return [*files, put_table(store.folder, paths.AUDIT, "", Comparison(spec, old, merged).audit(day, now))]
