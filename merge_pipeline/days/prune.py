"""Freeing old days and leftovers. The snapshots that count are never touched, so every day can be rebuilt."""

import datetime as dt
import itertools
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from merge_pipeline.days.retired_ids import record_retired_ids
from merge_pipeline.spec import Spec
from merge_pipeline.store.folder import SCRATCH
from merge_pipeline.store.publication import read_clusters
from merge_pipeline.store.records import ClustersDay, Manifest, SourceDay
from merge_pipeline.store.store import Store, public_file, report_file

PRUNABLE = ("publications/", "state/", "snapshots/", f"{SCRATCH}/")


@dataclass(frozen=True)
class Pruning:
    days: list[Manifest]
    day_files: dict[str, int]  # name: bytes
    leftovers: dict[str, int]


def plan_pruning(store: Store, before: dt.date | None, spare_hours: float) -> Pruning:
    """The last day before `before` stays, since later days take their ids and changes from it."""
    files = store.folder.everything()
    manifests = [store.require_manifest(day) for day in store.published_days()]
    old = [manifest for manifest in manifests if before and manifest.day < before][:-1]
    old_days = {manifest.day for manifest in old}
    pruned = [store.pruned_manifest(day) for day in store.days_in("pruned")]
    needed = {
        *(name for manifest in manifests[len(old) :] for name in manifest.files()),
        *(name for manifest in [*old, *pruned] if manifest for name in manifest.audit_files),
        *(name for day in set(store.days_in("days")) - old_days for name in _noted_files(store, day)),
        *_snapshot_files(store),
    }
    of_old_days = {
        name for manifest in old for name in (*manifest.files(), public_file(manifest.day), report_file(manifest.day))
    }
    old_notes = tuple(f"days/{day}/" for day in old_days)
    of_old_days |= {name for name in files if name.startswith(old_notes)}
    unneeded = {name: info for name, info in files.items() if name not in needed}
    # A recent file may be one that a run is about to publish, or that a reader still has open.
    spared_since = time.time() - spare_hours * 3600
    return Pruning(
        old,
        {name: info["size"] for name, info in unneeded.items() if name in of_old_days},
        {
            name: info["size"]
            for name, info in unneeded.items()
            if name not in of_old_days and name.startswith(PRUNABLE) and _modified(info) <= spared_since
        },
    )


def prune(spec: Spec, store: Store, pruning: Pruning) -> None:
    for manifest in pruning.days:
        later = store.manifest_after(manifest.day)
        assert later
        old, new = (read_clusters(store.folder, one.clusters) for one in (manifest, later))
        record_retired_ids(spec, store, later.day, old, new)
        store.retire(manifest)
    # Records first, so that none is left pointing at a file that is gone.
    for name in sorted(itertools.chain(pruning.day_files, pruning.leftovers), key=lambda n: not n.endswith(".json")):
        store.folder.delete(name)


def _noted_files(store: Store, day: dt.date) -> Iterator[str]:
    for name in (name.removesuffix(".json") for name in store.folder.names(f"days/{day}")):
        if name == "clusters" and (clusters := store.noted(day, name, ClustersDay)):
            yield from clusters.files()
        elif name.startswith("source.") and (source := store.noted(day, name, SourceDay)):
            yield from source.files()


def _snapshot_files(store: Store) -> Iterator[str]:
    for snapshots in map(store.snapshots, store.folder.names("snapshots")):
        for entry in snapshots.entries().values():
            yield f"{snapshots.prefix}/{entry.name}"
            yield from map(snapshots.file_name, snapshots.contents(entry).values())


def _modified(info: dict[str, Any]) -> float:
    when = next((info[key] for key in ("mtime", "LastModified", "last_modified") if key in info), time.time())
    return when.timestamp() if isinstance(when, dt.datetime) else float(when)
