"""Following a golden id that was merged away to the one that survives."""

import datetime as dt
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from merge_pipeline.errors import MergeError
from merge_pipeline.identity.retired import retired_ids
from merge_pipeline.matching.clusters import id_text, parse_id
from merge_pipeline.store.arrow_files import ArrowRows
from merge_pipeline.store.merges import read_clusters
from merge_pipeline.store.store import Store


def resolve(store: Store, golden_id: str, day: dt.date) -> tuple[str, bool]:
    """The last id that this entity had up to the day, and whether it is still there on that day."""
    current = parse_id(golden_id)
    if current is None:
        raise MergeError(f"'{golden_id}' is not a golden id. One looks like g3f9c0a17be42d586.")
    days = [other for other in store.published_days() if other <= day]
    visited = set()
    while current not in visited:
        visited.add(current)
        last = next((i for i in reversed(range(len(days))) if _has_id(store, days[i], current)), None)
        if last == len(days) - 1:
            return _as_text(current), True
        tables = recorded_retirements(store, day) if last is None else [_retired_between(store, *days[last : last + 2])]
        entries = (table.filter(table["id"].to_numpy() == np.uint64(current)).to_pylist() for table in tables)
        entry = next(filter(None, entries), None)
        if not entry and len(visited) == 1:
            raise MergeError(f"{golden_id} was not published on any day up to {day}.")
        current = entry[0]["survivor"] if entry and entry[0]["survivor"] is not None else current
    return _as_text(current), False


def recorded_retirements(store: Store, day: dt.date) -> Iterator[pa.Table]:
    """Of publications that were replaced or pruned, newest first."""
    names = [name for name in reversed(store.folder.names("retired")) if name[:10] <= str(day)]
    return (ArrowRows(store.folder, f"retired/{name}").read() for name in names)


def _retired_between(store: Store, day: dt.date, next_day: dt.date) -> pa.Table:
    old, new = (store.require_manifest(one).clusters for one in (day, next_day))
    return retired_ids(new.spec_of_keys(), read_clusters(store.folder, old), read_clusters(store.folder, new))


def _has_id(store: Store, day: dt.date, golden_id: int) -> bool:
    ids = ArrowRows(store.folder, store.require_manifest(day).clusters.ids_file).column("id").to_numpy()
    return np.uint64(golden_id) in ids


def _as_text(golden_id: int) -> str:
    return str(id_text(np.array([golden_id], np.uint64))[0])
