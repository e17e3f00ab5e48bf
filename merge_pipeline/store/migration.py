"""From store format 1 to 2. Each step is one atomic write that can be repeated, so it may be interrupted anywhere.

Format 1 kept every day's rows whole, a golden file in each publication, and snapshots as plain copies.
"""

import contextlib
import json
import logging
import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from merge_pipeline.columns import arrays
from merge_pipeline.columns.arrays import TEXT
from merge_pipeline.columns.text import as_text
from merge_pipeline.columns.widen import decimal_type
from merge_pipeline.errors import DamageError, MergeError
from merge_pipeline.matching.clusters import Clusters, id_text
from merge_pipeline.records import paths
from merge_pipeline.records.clusters import IdMemory
from merge_pipeline.records.days import FORMAT, ClustersDay, GoldenNote, Manifest, Pruned, StoreFormat
from merge_pipeline.records.recipe import Recipe
from merge_pipeline.records.sources import Copy
from merge_pipeline.records.tables import ABSENT, KEY, MISSING, MOVES, SNAPSHOT, RowSet, StoredSchema
from merge_pipeline.store.arrow_files import ArrowRows, put_table
from merge_pipeline.store.copies import put_whole
from merge_pipeline.store.folder import Folder, checksum_of
from merge_pipeline.store.merges import read_clusters, write_ids, write_own_values
from merge_pipeline.store.row_writing import put_rows
from merge_pipeline.store.snapshots import Entry, Snapshots
from merge_pipeline.survivorship.merged import GoldenRows, Merged

log = logging.getLogger(__name__)
Json = dict[str, Any]
_OLD_FILE = re.compile(
    r"publications/[\d-]{10}/.*|state/\w+/[0-9a-f]{24}\.[a-z.]+|snapshots/\w+/files/[0-9a-f]{64}"
    r"|days/[\d-]{10}/(source\.\w+|clusters|failure)\.json"
)


def migrate(folder: Folder) -> None:
    try:
        with folder.lock("migration"):
            if folder.read(paths.STORE_FORMAT, StoreFormat) != StoreFormat():
                _migrate(folder)
    except PermissionError as error:
        raise MergeError(
            f"{folder.location} has store format 1, and must be migrated once by someone who can write to it: {error}"
        ) from None


def _migrate(folder: Folder) -> None:
    log.warning("migrating %s to store format %s", folder.location, FORMAT)
    # From here on, the older version refuses the store.
    folder.write(paths.STORE_FORMAT, StoreFormat(is_migrating=True))
    for source in folder.names("snapshots"):
        _migrate_snapshots(Snapshots(folder, source))
    for name, old in _records(folder, "pruned"):
        if "clusters" in old:
            folder.write(name, Pruned(day=old["day"], audit_files=_audit_files(folder, old)))
    previous: dict[str, RowSet] = {}
    for name, old in _records(folder, "manifests"):
        if old["format"] == FORMAT:
            previous |= {one.source: one.rows for one in Manifest.model_validate(old).clusters.sources if one.rows}
            continue
        try:
            folder.write(name, _manifest(folder, old, previous))
        except (DamageError, pa.ArrowException) as error:
            if json.loads(folder.read_bytes(name)) == old:  # or else a rival on another machine has got there first
                raise MergeError(
                    f"{old['day']} cannot be migrated, since a file that {folder.shown(name)} names is damaged "
                    f"({error}). Restore it from a backup, or delete that manifest and run the day again."
                ) from None
    for name in filter(_OLD_FILE.fullmatch, folder.everything()):
        folder.delete(name)
    folder.write(paths.STORE_FORMAT, StoreFormat())


def _records(folder: Folder, prefix: str) -> Iterator[tuple[str, Json]]:
    for name in (f"{prefix}/{name}" for name in folder.names(prefix) if name.endswith(".json")):
        yield name, _json(folder, name)


def _json(folder: Folder, name: str) -> Json:
    try:
        return json.loads(folder.read_bytes(name))
    except ValueError:
        raise folder.damaged_record(name) from None


def _migrate_snapshots(kept: Snapshots) -> None:
    folder = kept.folder
    for date, entries in kept.log.items():
        old_entries = {entry: _json(folder, f"{kept.prefix}/{entry.name}")["files"] for entry in entries}
        old_entries = {entry: files for entry, files in old_entries.items() if str in map(type, files.values())}
        # Withdrawing took a whole date out. Now it would fall back to the version before, so that goes too.
        newest, *older = kept.versions(date)
        is_out = newest.status == "withdrawn" and bool(old_entries)
        for entry, files in old_entries.items():
            copies = {name: _copy(kept, sha256) for name, sha256 in files.items()}
            if is_out and entry in older and entry.status == "kept":
                kept.rewrite(Entry(date, entry.kept_at + 1, entry.stamp, entry.digest, "withdrawn"), copies)
            kept.rewrite(entry, copies)


def _copy(kept: Snapshots, sha256: str) -> Copy:
    """A copy that was damaged stays known as one: it gets the name that it should have had."""
    name = f"{kept.prefix}/files/{sha256}"
    with contextlib.suppress(DamageError), kept.folder.open(name) as file:
        if checksum_of(file).startswith(sha256[:32]):
            file.seek(0)
            return Copy(sha256=sha256, whole=put_whole(kept.folder, kept.prefix, file))
    return Copy(sha256=sha256, whole=f"files/{sha256[:32]}-0.raw")


def _manifest(folder: Folder, old: Json, previous: dict[str, RowSet]) -> Manifest:
    recipe = Recipe.model_validate(old["recipe"])
    record = _clusters(folder, old["clusters"], recipe, previous)
    clusters = read_clusters(folder, record)
    verdicts_file = _put_again(folder, paths.PUBLICATIONS, ".verdicts", old["verdicts_file"])
    verdicts = ArrowRows(folder, verdicts_file)
    golden: arrays.Rows = GoldenRows(clusters, verdicts, recipe)
    if old["golden_file"]:
        try:
            golden = _golden(folder, old["golden_file"], old["decimal_scales"], clusters)
        except (DamageError, pa.ArrowException):
            # It was a hard link to the public file, so an edit of that harmed it. Only its own values are lost.
            if any(one.is_aggregate for one in recipe.decisions) or any(one.values for one in clusters.overrides):
                raise
            old = old | {"golden_file": None}
    new = {
        "format": FORMAT,
        "clusters": record,
        "golden_columns": StoredSchema.of(golden.schema),
        "verdicts_file": verdicts_file,
        "values_file": write_own_values(folder, Merged(clusters, golden, verdicts, recipe)),
        "audit_files": _audit_files(folder, old),
    }
    manifest = Manifest.model_validate(old | new)
    note = paths.golden_note(manifest.day)
    if old["golden_file"] and (noted := folder.read_cached(note, GoldenNote)) and noted.id == manifest.id:
        with folder.open(old["golden_file"]) as file:
            folder.write(note, GoldenNote(id=manifest.id, checksum=checksum_of(file)))
    return manifest


def _clusters(folder: Folder, old: Json, recipe: Recipe, previous: dict[str, RowSet]) -> ClustersDay:
    ids = ArrowRows(folder, old["ids_file"]).column("id").to_numpy()
    tiers = [
        {"fields": list(fields), "decisive": "+".join(fields) not in recipe.not_decisive} for fields in recipe.tiers
    ]
    new = {
        "spec": "",  # which no spec of this version has
        "key_spec": {
            "fields": {name: {"normalize": list(steps)} for name, steps in recipe.normalized.items()},
            "sources": [{"name": source["source"]} for source in old["sources"]],
            "merge": {"match_on": tiers},
        },
        "erasures": 0,
        "sources": [_source(folder, source, previous) for source in old["sources"]],
        "file": _put_again(folder, paths.PUBLICATIONS, ".clusters", old["file"]),
        "ids_file": write_ids(folder, ids, IdMemory.blank(len(ids))),
        "absent": put_rows(folder, paths.PUBLICATIONS, ABSENT.empty_table(), None),
        "doubts_file": _put_again(folder, paths.PUBLICATIONS, ".review", old["doubts_file"]),
    }
    return ClustersDay.model_validate(old | new)


def _source(folder: Folder, old: Json, previous: dict[str, RowSet]) -> Json:
    if not (state := old["state"]):
        return old | {"content": ""}
    prefix = paths.states(old["source"])
    rows = ArrowRows(folder, state["file"]).read()
    if not old["is_undated"]:
        rows = arrays.with_columns(
            rows, {MISSING: pc.less(rows[SNAPSHOT], pa.scalar(state["snapshot"]).cast(pa.date32()))}
        )
    previous[old["source"]] = put_rows(folder, prefix, rows, previous.get(old["source"]))
    new = {
        "rows": previous[old["source"]],
        "departed": put_rows(folder, prefix, pa.table({}), None),
        "moves": put_rows(folder, prefix, MOVES.empty_table(), None, KEY),
        "erasures": 0,
        "rejects_file": _put_again(folder, prefix, ".rejects", state["rejects_file"]),
    }
    return old | {"content": "", "state": state | new}


def _golden(folder: Folder, name: str, scales: dict[str, int], clusters: Clusters) -> pa.Table:
    """With its text and decimals as they were before it was written."""

    def own_type(field: str, kind: pa.DataType) -> pa.DataType:
        if pa.types.is_list(kind):
            return pa.large_list(own_type("", kind.value_type))
        if field in scales:
            return decimal_type(kind.precision - kind.scale, scales[field])
        return TEXT if arrays.is_text(kind) else kind

    with folder.open(name) as file:
        table = pq.ParquetFile(file).read()
    table = table.rename_columns([column.removesuffix("_") for column in table.column_names])
    if "golden_id" not in table.column_names or not as_text(table["golden_id"]).equals(id_text(clusters.ids)):
        raise DamageError(f"{name} has been rewritten")
    return table.cast(pa.schema((field.name, own_type(field.name, field.type)) for field in table.schema))


def _audit_files(folder: Folder, old: Json) -> list[str]:
    return [_put_again(folder, paths.AUDIT, "", name) for name in old["audit_files"]]


def _put_again(folder: Folder, prefix: str, kind: str, name: str) -> str:
    return put_table(folder, prefix, kind, ArrowRows(folder, name).read())
