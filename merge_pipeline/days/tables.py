"""The tables of a published day."""

import pyarrow as pa

from merge_pipeline.spec import Spec
from merge_pipeline.store.publication import read_merged, read_rejects
from merge_pipeline.store.records import Manifest
from merge_pipeline.store.store import Store
from merge_pipeline.survivorship.tables import TABLES


def published_table(spec: Spec, store: Store, table: str, manifest: Manifest) -> pa.Table:
    if table == "rejects":
        return read_rejects(store.folder, manifest.clusters.sources)
    return TABLES[table](read_merged(store.folder, manifest))
