"""Following a golden id that was merged away to the one that survives."""

import datetime as dt
import time

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import groups
from merge_pipeline.columns.arrays import Hashes
from merge_pipeline.errors import MergeError
from merge_pipeline.matching.clusters import Clusters, id_text, parse_id
from merge_pipeline.matching.succession import succession
from merge_pipeline.spec import Spec
from merge_pipeline.store.publication import read_clusters
from merge_pipeline.store.records import Manifest
from merge_pipeline.store.store import Store
from merge_pipeline.store.tables import ArrowRows, write_arrow


def retired_ids(spec: Spec, old: Clusters, new: Clusters) -> pa.Table:
    """The ids that `new` no longer has, each with its survivor, or with null if its entity is gone."""
    same = np.array_equal(old.ids, new.ids)
    gone = np.flatnonzero([] if same else groups.index_in(old.ids, new.ids) < 0)
    heir = succession(spec, old, new).heir[gone] if len(gone) else gone
    return pa.table({"id": old.ids[gone], "survivor": pa.array(new.ids[heir], mask=heir < 0)})


def record_retired_ids(spec: Spec, store: Store, day: dt.date, old: Clusters, new: Clusters) -> None:
    """For when `old` is about to be replaced or pruned, and can no longer be compared."""
    if (retired := retired_ids(spec, old, new)).num_rows:
        write_arrow(store.folder, f"retired/{day}_{time.time_ns()}.arrow", retired)


def resolve(spec: Spec, store: Store, golden_id: str, manifest: Manifest) -> str | None:
    """The id that this entity has on the manifest's day, or None if it is gone by then."""
    current = parse_id(golden_id)
    if current is None:
        raise MergeError(f"'{golden_id}' is not a golden id. One looks like g3f9c0a17be42d586.")
    days = [day for day in store.published_days() if day <= manifest.day]
    visited = set()
    while current is not None and current not in visited:
        visited.add(current)
        last = next((i for i in reversed(range(len(days))) if np.uint64(current) in _ids_on(store, days[i])), None)
        if last == len(days) - 1:
            return str(id_text(np.array([current], np.uint64))[0])
        if last is None:
            names = [name for name in reversed(store.folder.names("retired")) if name[:10] <= str(manifest.day)]
            tables = (ArrowRows(store.folder, f"retired/{name}").read() for name in names)
        else:
            old, new = (read_clusters(store.folder, store.require_manifest(d).clusters) for d in days[last : last + 2])
            tables = (table for table in [retired_ids(spec, old, new)])
        entries = (table.filter(table["id"].to_numpy() == np.uint64(current)).to_pylist() for table in tables)
        entry = next(filter(None, entries), None)
        if not entry and len(visited) == 1:
            raise MergeError(f"{golden_id} was not published on any day up to {manifest.day}.")
        current = entry[0]["survivor"] if entry else None
    return None


def _ids_on(store: Store, day: dt.date) -> Hashes:
    return ArrowRows(store.folder, store.require_manifest(day).clusters.ids_file).column("id").to_numpy()
