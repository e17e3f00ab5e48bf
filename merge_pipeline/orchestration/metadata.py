"""What the UI shows of a materialization. Users' values go into table entries, which are never parsed as Markdown."""

import re
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import dagster as dg
import numpy as np
import pyarrow as pa

from merge_pipeline.columns.arrays import TEXT, Rows, value_type
from merge_pipeline.days.run import DayRun
from merge_pipeline.matching.clusters import Clusters, Outcome
from merge_pipeline.quality.results import SAMPLE_ROWS, sample
from merge_pipeline.sources.layout import LAST_SEEN, ROW, fields_in
from merge_pipeline.store.publication import source_rows
from merge_pipeline.store.records import Manifest, SourceDay
from merge_pipeline.store.store import public_file
from merge_pipeline.survivorship.lineage import wins_by_source
from merge_pipeline.survivorship.tables import membership


def as_markdown(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>]|(?<!\w)_|(?<=\w):(?=//))", r"\\\1", text)


def table_value(rows: Sequence[Mapping[str, Any]]) -> dg.TableMetadataValue:
    schema = dg.TableSchema([dg.TableColumn(name) for name in (rows[0] if rows else ())])
    with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
        return dg.MetadataValue.table([dg.TableRecord(dict(row)) for row in rows], schema)


def of_source(run: DayRun, built: SourceDay) -> dict[str, Any]:
    if not built.state:
        return _row_count(0)
    head = _head(source_rows(run.folder, built))
    fields = fields_in(head.column_names)
    head = head.select([ROW, *fields, LAST_SEEN]).rename_columns({ROW: "(row)", LAST_SEEN: "last_seen"})
    return _described(built.state.rows, head) | {
        "latest snapshot": str(built.state.snapshot),
        "rows in snapshot": built.state.snapshot_rows,
        "rows skipped as empty": built.state.skipped,
        "rows filtered out": built.state.filtered,
    }


def of_clusters(run: DayRun) -> dict[str, Any]:
    clusters = run.clusters
    head = membership(clusters, np.arange(min(clusters.members.count, SAMPLE_ROWS)))
    tiers = [tier.label for tier in run.spec.merge.match_on]
    return _described(clusters.members.count, head) | {
        "clusters": clusters.count,
        "matches by source and tier": table_value(flow_by_source(clusters, tiers)),
    }


def of_golden(run: DayRun, manifest: Manifest) -> dict[str, Any]:
    fields = [
        {
            "field": field,
            "rules": ", ".join(manifest.recipe.decision(field).rules),
            "filled": f"{count / manifest.golden_rows:.1%}",
            "won by": ", ".join(f"{source} {wins:,}" for source, wins in wins_by_source(run.merged, field).items()),
        }
        for field, count in manifest.filled.items()
    ]
    metadata = _described(manifest.golden_rows, _head(run.merged.golden)) | {"fields": table_value(fields)}
    if manifest.golden_file:
        metadata["path"] = dg.MetadataValue.path(run.folder.shown(public_file(run.day)))
    return metadata


def flow_by_source(clusters: Clusters, tiers: Sequence[str]) -> list[dict[str, Any]]:
    members, flows = clusters.members, []
    for name, start, end in zip(members.sources, members.starts, members.starts[1:], strict=False):
        outcome, tier = clusters.outcome[start:end], clusters.tier[start:end]
        joined = np.bincount(tier[outcome == Outcome.JOINED], minlength=len(tiers)).tolist()
        others = {o.name.lower(): int(np.count_nonzero(outcome == o)) for o in Outcome if o != Outcome.JOINED}
        by_tier = {f"joined on {label}": count for label, count in zip(tiers, joined, strict=True)}
        flows.append({"source": name, "rows": len(outcome)} | by_tier | others)
    return flows


def _head(rows: Rows) -> pa.Table:
    return rows.take(np.arange(min(rows.num_rows, SAMPLE_ROWS)))


def _row_count(count: int) -> dict[str, Any]:
    return {"dagster/row_count": count, "dagster/partition_row_count": count}


def _described(count: int, head: pa.Table) -> dict[str, Any]:
    types = {field.name: value_type(field.type) for field in head.schema}
    columns = [dg.TableColumn(name, "text" if kind == TEXT else str(kind)) for name, kind in types.items()]
    return _row_count(count) | {"dagster/column_schema": dg.TableSchema(columns), "preview": table_value(sample(head))}
