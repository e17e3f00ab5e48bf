"""Publishing a day: switching its manifest, and putting its golden file and its report in place."""

import contextlib
import datetime as dt
from collections.abc import Callable
from typing import IO

from merge_pipeline.columns.arrays import Rows, both
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.reading.file_systems import stamp_in
from merge_pipeline.store.folder import Info
from merge_pipeline.store.golden_file import golden_file, write_golden
from merge_pipeline.store.merges import read_merged
from merge_pipeline.store.records import Exposed, Manifest
from merge_pipeline.store.seals import seal_of
from merge_pipeline.store.store import Store
from merge_pipeline.survivorship.merged import Merged

RenderReport = Callable[[Store, Manifest, Clusters], str]


def switch_and_expose(
    store: Store, day: dt.date, merged: Merged, describe: Callable[[], Manifest], render_report: RenderReport | None
) -> Manifest:
    """Writing the golden file keeps only one core busy, so the rest is made beside it."""

    def the_rest() -> tuple[Manifest, str | None]:
        manifest = describe()
        return manifest, render_report(store, manifest, merged.clusters) if render_report else None

    seal = ""
    if merged.recipe.has_golden_file:
        with store.folder.create(golden_file(day)) as file:
            made, seal = both(the_rest, lambda: _write(store, file, merged.golden))
            manifest, report = made
            store.switch_to(manifest)
    else:
        manifest, report = the_rest()
        store.switch_to(manifest)
        store.folder.delete(golden_file(day))
    if report:
        store.keep_report(day, report)
    _note(store, manifest, seal)
    # Another run of the day may have switched the manifest meanwhile. Whoever writes last looks again.
    exposed = manifest
    while (current := store.manifest(manifest.day)) and current.id != exposed.id:
        expose(store, exposed := current)
    return manifest


def expose(store: Store, manifest: Manifest) -> None:
    """Write a publication's golden file from the publication itself."""
    seal = ""
    if manifest.recipe.has_golden_file:
        with store.folder.create(golden_file(manifest.day)) as file:
            seal = _write(store, file, read_merged(store.folder, manifest).golden)
    else:
        store.folder.delete(golden_file(manifest.day))
    _note(store, manifest, seal)


def is_untouched(store: Store, manifest: Manifest, exposed: Exposed, listed: Info | None = None) -> bool:
    """Whether the day's golden file is as it was written. It is read unless its listing shows that."""
    if not manifest.recipe.has_golden_file or (listed and stamp_in(listed) == exposed.stamp):
        return True
    with (
        contextlib.suppress(FileNotFoundError),
        store.folder.fs.open(store.folder.path(golden_file(manifest.day))) as file,
    ):
        return seal_of(file) == exposed.seal
    return False


def _write(store: Store, file: IO[bytes], golden: Rows) -> str:
    write_golden(file, golden)
    return store.folder.finish(file)


def _note(store: Store, manifest: Manifest, seal: str) -> None:
    stamp = stamp_in(store.folder.fs.info(store.folder.path(golden_file(manifest.day)))) if seal else ""
    store.note(manifest.day, "exposed", Exposed(id=manifest.id, seal=seal, stamp=stamp))
