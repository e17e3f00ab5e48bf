"""Publishing a day: switching its manifest, and putting its golden file and its report in place."""

import contextlib
import datetime as dt
import time
from collections.abc import Callable
from typing import IO

import pyarrow.parquet as pq

from merge_pipeline.columns.arrays import Rows, both
from merge_pipeline.identity.succession import retired_ids
from merge_pipeline.matching.clusters import Clusters, parse_ids
from merge_pipeline.records import paths
from merge_pipeline.records.clusters import IdMemory
from merge_pipeline.records.days import ClustersDay, GoldenNote, Manifest
from merge_pipeline.sources.reading.file_systems import stamp_in
from merge_pipeline.spec import Spec
from merge_pipeline.store.arrow_files import write_arrow
from merge_pipeline.store.events import note_latest
from merge_pipeline.store.folder import Info, checksum_of
from merge_pipeline.store.golden_file import write_golden
from merge_pipeline.store.merges import read_merged, write_ids
from merge_pipeline.store.store import Store
from merge_pipeline.survivorship.merged import Merged

RenderReport = Callable[[Store, Manifest, Clusters], str]


def switch_day(
    store: Store, day: dt.date, merged: Merged, describe: Callable[[], Manifest], render_report: RenderReport | None
) -> Manifest:
    """Writing the golden file keeps only one core busy, so the rest is made beside it."""

    def the_rest() -> tuple[Manifest, str | None]:
        manifest = describe()
        return manifest, render_report(store, manifest, merged.clusters) if render_report else None

    checksum = ""
    if merged.recipe.has_golden_file:
        with store.folder.create(paths.golden(day)) as file:
            made, checksum = both(the_rest, lambda: _write(store, file, merged.golden), merged.golden.num_rows)
            manifest, report = made
            store.switch_to(manifest)
    else:
        manifest, report = the_rest()
        store.switch_to(manifest)
        store.folder.delete(paths.golden(day))
    if report:
        store.keep_report(day, report)
    note_latest(store)
    _note(store, manifest, checksum)
    # Another run of the day may have switched the manifest meanwhile. Whoever writes last looks again.
    in_place = manifest
    while (current := store.manifest(manifest.day)) and current.id != in_place.id:
        restore_golden_file(store, in_place := current)
    return manifest


def restore_golden_file(store: Store, manifest: Manifest) -> None:
    """Write a publication's golden file from the publication itself."""
    checksum = ""
    if manifest.recipe.has_golden_file:
        with store.folder.create(paths.golden(manifest.day)) as file:
            checksum = _write(store, file, read_merged(store.folder, manifest).golden)
    else:
        store.folder.delete(paths.golden(manifest.day))
    _note(store, manifest, checksum)


def is_untouched(store: Store, manifest: Manifest, note: GoldenNote, listed: Info | None = None) -> bool:
    """Whether the day's golden file is as it was written. It is read unless its listing shows that."""
    if not manifest.recipe.has_golden_file or (listed and stamp_in(listed) == note.stamp):
        return True
    with (
        contextlib.suppress(FileNotFoundError),
        store.folder.fs.open(store.folder.path(paths.golden(manifest.day))) as file,
    ):
        return checksum_of(file) == note.checksum
    return False


def _write(store: Store, file: IO[bytes], golden: Rows) -> str:
    write_golden(file, golden)
    return store.folder.finish(file)


def _note(store: Store, manifest: Manifest, checksum: str) -> None:
    stamp = stamp_in(store.folder.fs.info(store.folder.path(paths.golden(manifest.day)))) if checksum else ""
    store.folder.write(paths.golden_note(manifest.day), GoldenNote(id=manifest.id, checksum=checksum, stamp=stamp))


def sound_clusters(store: Store, manifest: Manifest) -> ClustersDay | None:
    """None if they cannot be read. Lost ids are found again in the golden file, whose rows are in the same order."""
    clusters = manifest.clusters
    folder = store.folder
    if not all(map(folder.is_sound, clusters.files() - {clusters.ids_file})):
        return None
    if folder.is_sound(clusters.ids_file):
        return clusters
    note = store.golden_note(manifest)
    if not (note and note.checksum and is_untouched(store, manifest, note)):
        return None
    with folder.open(paths.golden(manifest.day)) as file:
        written = pq.ParquetFile(file).read(["golden_id"])["golden_id"].to_pylist()
    ids = parse_ids(written)
    return clusters.model_copy(update={"ids_file": write_ids(folder, ids, IdMemory.blank(len(ids)))})


def record_retired_ids(spec: Spec, store: Store, day: dt.date, old: Clusters, new: Clusters) -> None:
    """For when `old` is about to be replaced or pruned, and can no longer be compared."""
    if (retired := retired_ids(spec, old, new)).num_rows:
        with store.folder.create(paths.retired(day, time.time_ns())) as file:
            write_arrow(file, [retired], "zstd")
