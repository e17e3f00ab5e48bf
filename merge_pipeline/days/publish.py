"""Writing a merged day's files, and then switching the day to them."""

import datetime as dt

import pyarrow as pa

from merge_pipeline.days.retired_ids import record_retired_ids
from merge_pipeline.errors import MergeError
from merge_pipeline.quality.results import CheckResult
from merge_pipeline.spec import Spec
from merge_pipeline.store.publication import new_prefix, read_clusters, read_merged
from merge_pipeline.store.records import ClustersDay, Manifest
from merge_pipeline.store.store import Store
from merge_pipeline.store.tables import decimal_scales, write_arrow, write_parquet
from merge_pipeline.survivorship.changes import Comparison
from merge_pipeline.survivorship.merged import Merged


def publish(
    spec: Spec, store: Store, day: dt.date, clusters: ClustersDay, merged: Merged, checks: list[CheckResult]
) -> Manifest:
    folder, golden, prefix, now = store.folder, merged.golden, new_prefix(day), dt.datetime.now(dt.UTC)
    replaced = store.manifest(day)
    earlier_runs = replaced or store.pruned_manifest(day)
    audit_files = earlier_runs.audit_files if earlier_runs else []
    if "audit_preferred" in spec.merge.options:
        baseline = replaced or store.manifest_before(day)
        audit = Comparison(spec, read_merged(folder, baseline) if baseline else None, merged).audit(day, now)
        audit_files = [*audit_files, f"{prefix}.audit.arrow"]
        write_arrow(folder, audit_files[-1], audit)
    is_stored = isinstance(golden, pa.Table)
    manifest = Manifest(
        id=prefix.rpartition("/")[2],
        day=day,
        published_at=now,
        clusters=clusters,
        recipe=merged.recipe,
        golden_file=f"{prefix}.golden.parquet" if is_stored else None,
        golden_rows=golden.num_rows,
        filled={field: golden.num_rows - golden.column(field).null_count for field in merged.recipe.fields},
        decimal_scales=decimal_scales(golden.schema) if is_stored else {},
        verdicts_file=f"{prefix}.verdicts.arrow",
        audit_files=audit_files,
        checks=checks,
    )
    write_arrow(folder, manifest.verdicts_file, merged.verdicts)
    if manifest.golden_file:
        write_parquet(folder, manifest.golden_file, golden)
    if replaced:
        record_retired_ids(spec, store, day, read_clusters(folder, replaced.clusters), merged.clusters)
    if not all(map(folder.exists, manifest.files())):
        raise MergeError("this run's files were pruned before it could publish them. Run the day again.")
    store.publish(manifest)
    return manifest
