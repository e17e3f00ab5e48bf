"""What the UI shows of a materialization. Users' values go into table entries, which are never parsed as Markdown.

A data version is a fingerprint of an asset's rows, so it changes when they do, and only then.
"""

import re
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import dagster as dg
import numpy as np

from merge_pipeline.pipeline.run import Run
from merge_pipeline.quality.results import SAMPLE_ROWS, preview
from merge_pipeline.records import fingerprint, paths
from merge_pipeline.records.checks import Preview
from merge_pipeline.records.days import ClustersDay, Manifest
from merge_pipeline.records.sources import SourceDay
from merge_pipeline.records.tables import LAST_SEEN, ROW, fields_in
from merge_pipeline.stewardship.report.overview import summary
from merge_pipeline.store.merges import source_rows
from merge_pipeline.store.store import Store


def as_markdown(text: str) -> str:
    """Some pages show it as Markdown and some as it is. So nothing is escaped: a word that would be markup is code."""

    def as_code(found: re.Match[str]) -> str:
        return found["code"] or f"`{found[0].replace('`', chr(39))}`"

    return re.sub(r"(?P<code>(?<!\S)`[^`\n]+`)|\S*(?:[\\`*\[\]<>~]|(?<!\w)_|://|www\.)\S*", as_code, text)


def table_value(rows: Sequence[Mapping[str, Any]]) -> dg.TableMetadataValue:
    schema = dg.TableSchema([dg.TableColumn(name) for name in (rows[0] if rows else ())])
    with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
        return dg.MetadataValue.table([dg.TableRecord(dict(row)) for row in rows], schema)


def describe(run: Run, record: SourceDay | ClustersDay | Manifest | tuple[Manifest, int]) -> tuple[str, dict[str, Any]]:
    """The data version and the metadata of what an asset has committed."""
    if isinstance(record, SourceDay):
        return record.version, _of_source(run, record)
    if isinstance(record, ClustersDay):
        return record.version, _of_clusters(record)
    if isinstance(record, Manifest):
        return _version_of_golden(run.store, record), _of_golden(run, record)
    manifest, rows = record
    table = run.spec.publish and run.spec.publish.label
    return _version_of_golden(run.store, manifest), {"dagster/table_name": table, "dagster/partition_row_count": rows}


def _of_source(run: Run, built: SourceDay) -> dict[str, Any]:
    if not built.state:
        return _row_count(0)
    head = source_rows(run.store.folder, built).take(np.arange(min(built.row_count, SAMPLE_ROWS)))
    head = head.select([ROW, *fields_in(head.column_names), LAST_SEEN])
    return _described(
        built.row_count, preview(run.spec, head.rename_columns({ROW: "(row)", LAST_SEEN: "last_seen"}))
    ) | {
        "latest snapshot": str(built.state.snapshot),
        "rows in snapshot": built.state.counts.rows,
        "rows skipped as empty": built.state.counts.skipped,
        "rows filtered out": built.state.counts.filtered,
        "rows deleted": built.state.counts.deleted,
    }


def _of_clusters(built: ClustersDay) -> dict[str, Any]:
    flows = [{"source": source, "rows": sum(flow.values())} | flow for source, flow in built.flows.items()]
    described = _described(built.member_count, built.preview)
    return {"clusters": built.count, "matches by source and tier": table_value(flows)} | described


def _of_golden(run: Run, manifest: Manifest) -> dict[str, Any]:
    fields = [
        {
            "field": field,
            "rules": ", ".join(manifest.recipe.rules_of(field).shown_rules),
            "filled": f"{count / manifest.golden_rows:.1%}",
            "won by": ", ".join(f"{source} {wins:,}" for source, wins in manifest.won_by(field).items()),
        }
        for field, count in manifest.filled.items()
    ]
    path = (
        {"path": dg.MetadataValue.path(run.store.folder.shown(paths.golden(run.day)))}
        if manifest.recipe.has_golden_file
        else {}
    )
    report = {
        # A sentence on each line, since the table below makes the cell wider than the page.
        "summary": dg.MetadataValue.md(summary(manifest).replace(". ", ".\n\n")),
        "report": dg.MetadataValue.path(run.store.folder.shown(paths.report(run.day))),
    }
    return report | path | {"fields": table_value(fields)} | _described(manifest.golden_rows, manifest.preview)


def _row_count(count: int) -> dict[str, Any]:
    return {"dagster/row_count": count, "dagster/partition_row_count": count}


def _described(count: int, shown: Preview) -> dict[str, Any]:
    schema = dg.TableSchema([dg.TableColumn(name, kind) for name, kind in shown.types.items()])
    return _row_count(count) | {"dagster/column_schema": schema, "preview": table_value(shown.rows)}


def _version_of_golden(store: Store, manifest: Manifest) -> str:
    note = store.golden_note(manifest)
    if note and note.checksum:
        return fingerprint(note.checksum)
    return manifest.version
