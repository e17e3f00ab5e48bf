"""States, clusters and merged days, to files and back."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays, groups
from merge_pipeline.columns.arrays import Rows, whole
from merge_pipeline.identity.retired import retired_by_rows
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.records import paths
from merge_pipeline.records.clusters import IdMemory
from merge_pipeline.records.days import ClustersDay, Manifest
from merge_pipeline.records.decisions import Followed, setting
from merge_pipeline.records.sources import Resolved, SourceDay, State
from merge_pipeline.records.tables import EVIDENCE, MOVES, REJECTS, RowSet
from merge_pipeline.references.rows import Resolutions, ResolvedRows
from merge_pipeline.sources.carrying.apply import Carried
from merge_pipeline.sources.members import Members
from merge_pipeline.sources.moved_keys import combine_moves
from merge_pipeline.spec import Spec
from merge_pipeline.spec.weights import TierModel
from merge_pipeline.store.arrow_files import BATCH_ROWS, ArrowRows, put_stream, put_table
from merge_pipeline.store.folder import Folder
from merge_pipeline.store.row_sets import StoredRows
from merge_pipeline.store.row_writing import put_rows
from merge_pipeline.survivorship.merged import GoldenRows, Merged


def read_rows(folder: Folder, rows: RowSet) -> pa.Table:
    return arrays.read_all(StoredRows(folder, rows))


def read_moves(folder: Folder, state: State) -> pa.Table:
    return read_rows(folder, state.moves).cast(MOVES)


def read_carried(folder: Folder, state: State) -> Carried:
    """A large source is not read whole: a snapshot needs the values only of the rows that are not steady."""
    rows = StoredRows(folder, state.rows) if state.rows.count > BATCH_ROWS else read_rows(folder, state.rows)
    return Carried(rows, read_rows(folder, state.departed), read_moves(folder, state))


def source_rows(folder: Folder, source: SourceDay) -> Rows:
    rows = StoredRows(folder, source.rows) if source.rows else pa.table({})
    resolutions = {field: ArrowRows(folder, one.file) for field, one in source.references.items()}
    return ResolvedRows(rows, resolutions) if resolutions else rows


def put_resolutions(folder: Folder, resolutions: pa.Table) -> str:
    """Ids are random, so packing them harder would gain little."""
    return put_stream(folder, paths.PUBLICATIONS, ".references", [resolutions], "lz4")


def write_resolutions(
    folder: Folder, sources: Sequence[SourceDay], resolutions: Resolutions, versions: Mapping[str, str]
) -> list[SourceDay]:
    """The sources, with these beside any that they had. `versions` are those of the other specs' clusters, by field."""

    def write(place: tuple[str, str]) -> Resolved:
        return Resolved(file=put_resolutions(folder, resolutions[place]), version=versions.get(place[1], ""))

    count = sum(table.num_rows for table in resolutions.values())
    written = dict(zip(resolutions, arrays.in_parallel(write, resolutions, count), strict=True))

    def with_its_own(source: SourceDay) -> SourceDay:
        own = {field: one for (name, field), one in written.items() if name == source.source}
        return source.model_copy(update={"references": source.references | own})

    return list(map(with_its_own, sources))


def read_members(
    folder: Folder, sources: Sequence[SourceDay], followed: Mapping[str, Followed] | None = None
) -> Members:
    moves = combine_moves([read_moves(folder, source.state) for source in sources if source.state])
    return Members({source.source: source_rows(folder, source) for source in sources}, moves, followed)


def read_rejects(folder: Folder, sources: Sequence[SourceDay]) -> pa.Table:
    stored = [ArrowRows(folder, source.state.rejects_file).read() for source in sources if source.state]
    return pa.concat_tables([REJECTS.empty_table(), *stored])


def write_clusters(folder: Folder, clusters: Clusters, base: ClustersDay | None) -> dict[str, Any]:
    """The parts of a `ClustersDay` that name files. `base` is a day that remembers much the same absent ids."""
    placed = {"cluster": clusters.cluster, "tier": clusters.tier, "outcome": clusters.outcome, "score": clusters.score}
    memory = clusters.memory
    evidence = arrays.read_all(clusters.evidence)
    return {
        "file": put_table(folder, paths.PUBLICATIONS, ".clusters", pa.table(placed)),
        "ids_file": write_ids(folder, clusters.ids, memory),
        "absent": put_rows(folder, paths.PUBLICATIONS, arrays.read_all(memory.absent), base.absent if base else None),
        "review_file": put_table(folder, paths.PUBLICATIONS, ".review", clusters.review_items),
        "evidence_file": put_table(folder, paths.PUBLICATIONS, ".evidence", evidence) if evidence.num_rows else None,
    }


def write_ids(folder: Folder, ids: np.ndarray, memory: IdMemory) -> str:
    """A column that has nothing to say is left out."""
    blank = IdMemory.blank(1).columns()
    columns = {name: column for name, column in memory.columns().items() if (column != blank[name]).any()}
    return put_table(folder, paths.PUBLICATIONS, ".ids", pa.table({"id": ids} | columns))


def read_clusters(folder: Folder, record: ClustersDay) -> Clusters:
    def numbers(file: str) -> dict[str, Any]:
        table = ArrowRows(folder, file).read()
        return {name: whole(table[name]).to_numpy() for name in table.column_names}

    of_members, of_clusters = arrays.in_parallel(numbers, [record.file, record.ids_file], record.count)
    ids = of_clusters.pop("id")
    memory = dataclasses.replace(IdMemory.blank(len(ids)), absent=StoredRows(folder, record.absent), **of_clusters)
    review_items = ArrowRows(folder, record.review_file).read()
    members = read_members(folder, record.sources, record.followed)
    evidence = ArrowRows(folder, record.evidence_file) if record.evidence_file else EVIDENCE.empty_table()
    placed = (of_members["cluster"], of_members["tier"], of_members["outcome"], of_members["score"])
    return Clusters(members, *placed, review_items, ids, record.applied_overrides, memory, evidence, models_of(record))


def write_retired(folder: Folder, retired: pa.Table, base: ClustersDay | None) -> RowSet:
    return put_rows(folder, paths.PUBLICATIONS, retired, base.retired if base else None, known_by="id")


def read_retired(folder: Folder, record: ClustersDay) -> Rows:
    return StoredRows(folder, record.retired) if record.retired else retired_by_rows(read_clusters(folder, record))


def write_verdicts(folder: Folder, verdicts: Rows) -> str:
    return put_table(folder, paths.PUBLICATIONS, ".verdicts", arrays.read_all(verdicts))


def write_own_values(folder: Folder, merged: Merged) -> str | None:
    """Every other golden value is some member's, and the verdicts say whose."""
    columns = {}
    for field in merged.recipe.fields:
        if merged.recipe.is_derived(field):
            columns[field] = merged.golden.column(field)
        elif overridden := list(setting(merged.clusters.overrides, field)):
            is_overridden = groups.marked(np.array(overridden), merged.clusters.count)
            columns[field] = arrays.only(arrays.plain(merged.golden.column(field)), is_overridden)
    return put_table(folder, paths.PUBLICATIONS, ".values", pa.table(columns)) if columns else None


def read_merged(folder: Folder, manifest: Manifest) -> Merged:
    clusters = read_clusters(folder, manifest.clusters)
    verdicts = ArrowRows(folder, manifest.verdicts_file)
    own_values = ArrowRows(folder, manifest.values_file) if manifest.values_file else None
    golden = GoldenRows(clusters, verdicts, manifest.recipe, manifest.golden_columns.load(), own_values)
    return Merged(clusters, golden, verdicts, manifest.recipe)


def spec_of_keys(record: ClustersDay) -> Spec:
    """The part of its spec that says how the day's keys compare."""
    return Spec.model_validate(record.key_spec)


def models_of(record: ClustersDay) -> list[TierModel]:
    return [TierModel.model_validate(model) for model in record.models]
