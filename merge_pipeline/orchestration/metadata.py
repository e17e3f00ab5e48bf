"""What the UI shows of a materialization. Users' values go into table entries, which are never parsed as Markdown."""

import re
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import dagster as dg
import numpy as np

from merge_pipeline.days.run import Run
from merge_pipeline.members.layout import LAST_SEEN, ROW, fields_in
from merge_pipeline.quality.results import SAMPLE_ROWS, Preview, preview
from merge_pipeline.reporting.overview import summary
from merge_pipeline.store.golden_file import golden_file
from merge_pipeline.store.merges import source_rows
from merge_pipeline.store.records import ClustersDay, Manifest, SourceDay
from merge_pipeline.store.store import report_file


def as_markdown(text: str) -> str:
    """Some pages show it as Markdown and some as it is. So nothing is escaped: a word that would be markup is code."""

    def as_code(found: re.Match[str]) -> str:
        return found["code"] or f"`{found[0].replace('`', chr(39))}`"

    return re.sub(r"(?P<code>(?<!\S)`[^`\n]+`)|\S*(?:[\\`*\[\]<>~]|(?<!\w)_|://|www\.)\S*", as_code, text)


def table_value(rows: Sequence[Mapping[str, Any]]) -> dg.TableMetadataValue:
    schema = dg.TableSchema([dg.TableColumn(name) for name in (rows[0] if rows else ())])
    with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
        return dg.MetadataValue.table([dg.TableRecord(dict(row)) for row in rows], schema)


def of_source(run: Run, built: SourceDay) -> dict[str, Any]:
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


def of_clusters(built: ClustersDay) -> dict[str, Any]:
    flows = [{"source": source, "rows": sum(flow.values())} | flow for source, flow in built.flows.items()]
    described = _described(built.member_count, built.preview)
    return {"clusters": built.count, "matches by source and tier": table_value(flows)} | described


def of_golden(run: Run, manifest: Manifest) -> dict[str, Any]:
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
        {"path": dg.MetadataValue.path(run.store.folder.shown(golden_file(run.day)))}
        if manifest.recipe.has_golden_file
        else {}
    )
    report = {
        # A sentence on each line, since the table below makes the cell wider than the page.
        "summary": dg.MetadataValue.md(summary(manifest).replace(". ", ".\n\n")),
        "report": dg.MetadataValue.path(run.store.folder.shown(report_file(run.day))),
    }
    return report | path | {"fields": table_value(fields)} | _described(manifest.golden_rows, manifest.preview)


def _row_count(count: int) -> dict[str, Any]:
    return {"dagster/row_count": count, "dagster/partition_row_count": count}


def _described(count: int, shown: Preview) -> dict[str, Any]:
    schema = dg.TableSchema([dg.TableColumn(name, kind) for name, kind in shown.types.items()])
    return _row_count(count) | {"dagster/column_schema": schema, "preview": table_value(shown.rows)}
