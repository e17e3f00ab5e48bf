"""The tables of a published day."""

import datetime as dt

import pyarrow as pa

from merge_pipeline.errors import MergeError, suggest
from merge_pipeline.spec import Spec
from merge_pipeline.store.publication import read_merged, read_rejects
from merge_pipeline.store.records import Manifest
from merge_pipeline.store.store import Store
from merge_pipeline.store.tables import ArrowRows
from merge_pipeline.survivorship.changes import Comparison
from merge_pipeline.survivorship.tables import TABLES


def published_table(spec: Spec, store: Store, table: str, manifest: Manifest) -> pa.Table:
    if table in TABLES:
        return TABLES[table](read_merged(store.folder, manifest))
    if table == "rejects":
        return read_rejects(store.folder, manifest.clusters.sources)
    if table == "changes":
        before = store.manifest_before(manifest.day)
        pruned = [
            day for day in store.days_in("pruned") if (before.day if before else dt.date.min) < day < manifest.day
        ]
        if pruned:
            raise MergeError(f"the changes of {manifest.day} are against {pruned[-1]}, which was pruned. Run it again.")
        old, new = read_merged(store.folder, before) if before else None, read_merged(store.folder, manifest)
        changes = Comparison(spec, old, new).changes()
        return changes.append_column("since", pa.repeat(pa.scalar(before and before.day, pa.date32()), len(changes)))
    if table != "audit":
        raise MergeError(f"there is no table '{table}'. {suggest(table, [*TABLES, 'rejects', 'changes', 'audit'])}")
    if not manifest.audit_files:
        raise MergeError(f"no audit was kept for {manifest.day}. Add audit_preferred to merge.options.")
    return pa.concat_tables(ArrowRows(store.folder, name).read() for name in manifest.audit_files)
