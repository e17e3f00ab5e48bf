"""Clusters and merged days, to files and back."""

import datetime as dt
import uuid
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from merge_pipeline.columns.arrays import Rows, whole
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.sources.members import Members
from merge_pipeline.sources.rejects import REJECTS
from merge_pipeline.store.folder import Folder
from merge_pipeline.store.records import ClustersDay, Manifest, SourceDay
from merge_pipeline.store.tables import ArrowRows, ParquetRows, write_arrow
from merge_pipeline.survivorship.merged import Merged, masters_as_golden


def new_prefix(day: dt.date) -> str:
    return f"publications/{day}/{uuid.uuid4().hex[:12]}"


def source_rows(folder: Folder, source: SourceDay) -> Rows:
    return ArrowRows(folder, source.state.file) if source.state else pa.table({})


def read_members(folder: Folder, sources: Sequence[SourceDay]) -> Members:
    return Members({source.source: source_rows(folder, source) for source in sources})


def read_rejects(folder: Folder, sources: Sequence[SourceDay]) -> pa.Table:
    stored = [ArrowRows(folder, source.state.rejects_file).read() for source in sources if source.state]
    return pa.concat_tables([REJECTS.empty_table(), *stored])


def write_clusters(folder: Folder, day: dt.date, clusters: Clusters) -> dict[str, str]:
    prefix = new_prefix(day)
    tables = {
        "file": pa.table(
            {"cluster": clusters.cluster, "tier": clusters.tier, "outcome": clusters.outcome, "score": clusters.score}
        ),
        "ids_file": pa.table({"id": clusters.ids}),
        "doubts_file": clusters.doubts,
    }
    names = {
        "file": f"{prefix}.clusters.arrow",
        "ids_file": f"{prefix}.ids.arrow",
        "doubts_file": f"{prefix}.doubts.arrow",
    }
    for key, table in tables.items():
        write_arrow(folder, names[key], table)
    return names


def read_clusters(folder: Folder, record: ClustersDay) -> Clusters:
    def numbers(file: str) -> list[np.ndarray]:
        return [whole(column).to_numpy() for column in ArrowRows(folder, file).read().columns]

    (cluster, tier, outcome, score), (ids,) = numbers(record.file), numbers(record.ids_file)
    doubts = ArrowRows(folder, record.doubts_file).read()
    return Clusters(
        read_members(folder, record.sources), cluster, tier, outcome, score, doubts, ids, record.corrections
    )


def read_merged(folder: Folder, manifest: Manifest) -> Merged:
    clusters, verdicts = read_clusters(folder, manifest.clusters), ArrowRows(folder, manifest.verdicts_file)
    if not manifest.golden_file:
        return masters_as_golden(clusters, verdicts, manifest.recipe)
    return Merged(
        clusters, ParquetRows(folder, manifest.golden_file, manifest.decimal_scales), verdicts, manifest.recipe
    )
