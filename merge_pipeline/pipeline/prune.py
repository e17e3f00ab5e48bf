"""Freeing old days and leftovers. The snapshots that count are never touched, so every day can be rebuilt."""

import contextlib
import datetime as dt
import itertools
import time
from dataclasses import dataclass

from merge_pipeline.errors import DamageError
from merge_pipeline.identity.keep import ids_to_keep
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.pipeline.dependencies import Inputs
from merge_pipeline.pipeline.run import running_days
from merge_pipeline.records import paths
from merge_pipeline.records.days import Manifest
from merge_pipeline.records.tables import RowSet
from merge_pipeline.spec import Spec
from merge_pipeline.store.events import write_batches
from merge_pipeline.store.folder import Info
from merge_pipeline.store.merges import read_clusters
from merge_pipeline.store.publishing import record_retired_ids
from merge_pipeline.store.row_writing import put_rows
from merge_pipeline.store.snapshots import Entry
from merge_pipeline.store.store import Store

SPARE_HOURS = 1
_CACHES = (paths.CACHE, paths.PUBLICATIONS, paths.STATES, paths.DRAFTS, paths.RUNNING, paths.SCRATCH)


@dataclass(frozen=True)
class Pruning:
    days: list[Manifest]
    day_files: dict[str, int]  # name: bytes
    leftovers: dict[str, int]


def plan_pruning(
    spec: Spec, store: Store, before: dt.date | None, spare_hours: float, but: dt.date | None = None
) -> Pruning:
    """The last day before `before` stays, since later days take their ids and changes from it. So does `but`."""
    manifests = [store.require_manifest(day) for day in store.published_days()]
    old = [manifest for manifest in manifests if before and manifest.day < before][:-1]
    old = [manifest for manifest in old if manifest.day != but]
    old_days = {manifest.day for manifest in old}
    needed = {name for manifest in manifests if manifest.day not in old_days for name in manifest.files()}
    for day in set(store.days_in(paths.NOTES)) - old_days:
        needed.update(*(note.files() for note in store.notes_with_files(day)))

    files = {
        name: info
        for folder in (*_CACHES, paths.GOLDEN, paths.REPORTS, paths.NOTES)
        for name, info in store.folder.everything(folder).items()
    }
    of_old_days = {name for one in old for name in (*one.files(), paths.golden(one.day), paths.report(one.day))}
    of_old_days |= {name for name in files if paths.is_in(name, *map(paths.notes, old_days))}
    # The result of a snapshot is tiny, and its name is what shows that later days are current.
    results = _result_files(spec, store)
    unneeded = {name: info for name, info in files.items() if name not in needed and name not in results}
    leftovers = {
        name: info for name, info in unneeded.items() if paths.is_in(name, *_CACHES) and name not in of_old_days
    }
    if not but:
        leftovers |= _replaced_snapshots(spec, store, max(old_days, default=dt.date.min))
    # A recent file may be one that a run is about to publish, or that a reader still has open.
    spared_since = time.time() - spare_hours * 3600
    return Pruning(
        old,
        {name: info["size"] for name, info in unneeded.items() if name in of_old_days},
        {name: info["size"] for name, info in leftovers.items() if _modified(info) <= spared_since},
    )


def prune(spec: Spec, store: Store, pruning: Pruning) -> None:
    if store.published_days():
        with contextlib.suppress(DamageError):  # The events then catch up once the day is mended.
            write_batches(store)
    for manifest in pruning.days:
        ids = None
        with contextlib.suppress(DamageError):  # a damaged day can be pruned too
            old = read_clusters(store.folder, manifest.clusters)
            ids = _keep_ids(store, old)
            if later := store.manifest_after(manifest.day):
                record_retired_ids(spec, store, later.day, old, read_clusters(store.folder, later.clusters))
        store.retire(manifest, ids)
    # Records first, so that none is left pointing at a file that is gone.
    for name in sorted(itertools.chain(pruning.day_files, pruning.leftovers), key=lambda n: not paths.is_record(n)):
        store.folder.delete(name)


def apply_retention(spec: Spec, store: Store, just_built: dt.date) -> None:
    """While another day is running it may be building on an old one, so then the pruning is left to it."""
    store.folder.delete(paths.running(just_built))
    if not spec.retain:
        return
    if not running_days(store):
        last = store.published_days()[-1]
        first_kept = last - dt.timedelta(min(spec.retain.days - 1, (last - dt.date.min).days))
        prune(spec, store, plan_pruning(spec, store, first_kept, SPARE_HOURS, but=just_built))


def _keep_ids(store: Store, clusters: Clusters) -> RowSet | None:
    last = next((pruned.ids for pruned in map(store.pruned, store.pruned_days()[-1:]) if pruned), None)
    base = last if last and all(map(store.folder.is_sound, last.files())) else None
    return put_rows(store.folder, paths.PRUNED_IDS, ids_to_keep(clusters), base) if clusters.count else None


def _result_files(spec: Spec, store: Store) -> set[str]:
    timelines = Inputs(spec, store, spec.last_day()).timelines.values()
    checkpoints = (checkpoint for timeline in timelines for checkpoint in timeline.known_checkpoints(spec.last_day()))
    return {result.file for checkpoint in checkpoints for result in checkpoint.results}


def _replaced_snapshots(spec: Spec, store: Store, up_to: dt.date) -> dict[str, Info]:
    """Copies that no entry names, and the versions that `withdraw` could fall back to on days that are pruned."""
    files = store.folder.everything(paths.SNAPSHOTS)
    up_to = max([up_to, *store.pruned_days()])
    timelines = Inputs(spec, store, up_to).timelines
    for name in store.source_names():
        kept = store.snapshots(name)
        checkpoints = timelines[name].known_checkpoints(up_to) if name in timelines else []
        in_force = {
            checkpoint.date: checkpoint.in_force.snapshot.entry for checkpoint in checkpoints if checkpoint.in_force
        }
        for date in kept.log:
            for entry in _still_of_use(kept.versions(date), in_force.get(date), date):
                # The earlier entries of a version that is out say whether it was once accepted.
                earlier = [one for one in kept.log[date] if one.digest == entry.digest and entry.status != "kept"]
                for one in (entry, *earlier):
                    for file in (f"{kept.prefix}/{one.name}", *kept.files_of(one)):
                        files.pop(file, None)
    return files


def _still_of_use(versions: list[Entry], in_force: Entry | None, date: dt.date) -> list[Entry]:
    if date == dt.date.min:  # what a live source held when it last stood in
        return versions[:1]
    return [
        one for one in versions if not in_force or in_force.date != date or one >= in_force or one.status == "withdrawn"
    ]


def _modified(info: Info) -> float:
    when = next((info[key] for key in ("mtime", "LastModified", "last_modified") if key in info), time.time())
    return when.timestamp() if isinstance(when, dt.datetime) else float(when)
