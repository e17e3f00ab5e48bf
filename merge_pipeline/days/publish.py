"""Writing a merged day's files, and then switching the day to them."""

import datetime as dt

import numpy as np
import pyarrow as pa

from merge_pipeline.columns.arrays import both, in_parallel
from merge_pipeline.days.retired_ids import record_retired_ids
from merge_pipeline.errors import MergeError
from merge_pipeline.quality.results import CheckResult, preview
from merge_pipeline.spec import Spec
from merge_pipeline.store.publication import new_prefix, read_clusters, read_merged
from merge_pipeline.store.records import ClustersDay, Manifest
from merge_pipeline.store.store import Store
from merge_pipeline.store.tables import ArrowRows, ParquetRows, decimal_scales, write_arrow, write_parquet
from merge_pipeline.survivorship.changes import Comparison
from merge_pipeline.survivorship.lineage import wins_by_source
from merge_pipeline.survivorship.merged import Merged


def publish(
    spec: Spec, store: Store, day: dt.date, clusters: ClustersDay, merged: Merged, checks: list[CheckResult]
) -> Manifest:
    folder, golden, prefix, now = store.folder, merged.golden, new_prefix(day), dt.datetime.now(dt.UTC)
    replaced = store.manifest(day)
    # A sharded run has written its tables already.
    golden_file = golden.name if isinstance(golden, ParquetRows) else f"{prefix}.golden.parquet"
    verdicts_file = merged.verdicts.name if isinstance(merged.verdicts, ArrowRows) else f"{prefix}.verdicts.arrow"

    def write_golden() -> None:
        if isinstance(golden, pa.Table):
            write_parquet(folder, golden_file, golden)

    def count(field: str) -> tuple[int, dict[str, int]]:
        has_value = merged.has_value(field)
        return int(np.count_nonzero(has_value)), wins_by_source(merged, field, has_value)

    def describe() -> Manifest:
        if isinstance(merged.verdicts, pa.Table):
            write_arrow(folder, verdicts_file, merged.verdicts)
        filled, wins = zip(*in_parallel(count, merged.recipe.fields), strict=True)
        return Manifest(
            id=prefix.rpartition("/")[2],
            day=day,
            published_at=now,
            clusters=clusters,
            recipe=merged.recipe,
            golden_file=golden_file if merged.recipe.decisions else None,
            golden_rows=golden.num_rows,
            filled=dict(zip(merged.recipe.fields, filled, strict=True)),
            wins=dict(zip(merged.recipe.fields, wins, strict=True)),
            preview=preview(golden),
            decimal_scales=decimal_scales(golden.schema) if merged.recipe.decisions else {},
            verdicts_file=verdicts_file,
            audit_files=_extend_audit(spec, store, day, now, merged, f"{prefix}.audit.arrow"),
            checks=checks,
        )

    manifest, _ = both(describe, write_golden)
    if replaced:
        record_retired_ids(spec, store, day, read_clusters(folder, replaced.clusters), merged.clusters)
    if not all(map(folder.exists, manifest.files())):
        raise MergeError("this run's files were pruned before it could publish them. Run the day again.")
    store.publish(manifest)
    return manifest


def _extend_audit(spec: Spec, store: Store, day: dt.date, now: dt.datetime, merged: Merged, file: str) -> list[str]:
    """The day's audit files, with this run's if one is kept."""
    replaced = store.manifest(day)
    earlier_runs = replaced or store.pruned_manifest(day)
    files = earlier_runs.audit_files if earlier_runs else []
    if "audit_preferred" not in spec.merge.options:
        return files
    baseline = replaced or store.manifest_before(day)
    old = read_merged(store.folder, baseline) if baseline else None
    write_arrow(store.folder, file, Comparison(spec, old, merged).audit(day, now))
    return [*files, file]
