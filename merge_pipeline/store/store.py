"""One spec's part of a store."""

import datetime as dt
import os
import re
from fnmatch import fnmatch
from pathlib import Path

from merge_pipeline.errors import MergeError
from merge_pipeline.records import paths
from merge_pipeline.records.days import FORMAT, ClustersDay, Failure, GoldenNote, Manifest, Pruned, StoreFormat
from merge_pipeline.records.erasures import Erasure, Erasures
from merge_pipeline.records.sources import SourceDay
from merge_pipeline.records.tables import RowSet
from merge_pipeline.spec import Spec
from merge_pipeline.spec.environment import expand, with_defaults
from merge_pipeline.store.folder import Folder
from merge_pipeline.store.migration import migrate
from merge_pipeline.store.snapshots import Snapshots

DEFAULT_STORE = "merge-store"
StoreLocation = str | os.PathLike[str] | None


def store_location(spec_folder: Path, given: StoreLocation = None) -> str:
    location = os.fspath(given or os.environ.get("MERGE_PIPELINE_STORE") or spec_folder / DEFAULT_STORE)
    location = expand(with_defaults(location))
    return location.rstrip("/") if "://" in location else os.path.abspath(os.path.expanduser(location))


def open_store(spec: Spec, given: StoreLocation = None) -> "Store":
    return Store(store_location(spec.folder, given), spec.name)


def history_folder(spec_folder: Path, location: str) -> Path:
    """Where `run` and `ui` keep Dagster's history. It must be on a disk."""
    return (spec_folder / DEFAULT_STORE if "://" in location else Path(location)) / ".dagster"


class Store:
    def __init__(self, location: str, name: str) -> None:
        self.location = location
        self.name = name
        self.folder = Folder(f"{location}/{name}")
        self.on_trial: dict[str, Store] = {}  # by name, the overlays that stand in for other specs' stores in `plan`
        found = self.folder.read(paths.STORE_FORMAT, StoreFormat)
        if found and found.format > FORMAT:
            raise MergeError(
                f"{self.folder.location} has store format {found.format}, and this version of merge-pipeline knows "
                f"only up to {FORMAT}. Upgrade merge-pipeline."
            )
        if found and found != StoreFormat():
            migrate(self.folder)

    @property
    def is_new(self) -> bool:
        return not self.folder.exists(paths.STORE_FORMAT)

    def of_other(self, own: Spec, other: Spec) -> "Store":
        """Another spec's part of the same store. If this is the store beside its spec, then so is the other."""
        is_the_default = self.location == os.path.abspath(own.folder / DEFAULT_STORE)
        location = os.path.abspath(other.folder / DEFAULT_STORE) if is_the_default else self.location
        return self.on_trial.get(other.name) or Store(location, other.name)

    def restrict_to_readers_of(self, spec: Spec, mode: int, group: int) -> None:
        """Shut out whoever could not read an input of this mode and group. Dagster's history has samples of it too."""
        self.folder.restrict_to_readers_of(mode, group)
        if (history := history_folder(spec.folder, self.location)).is_dir():
            Folder(str(history)).restrict_to_readers_of(mode, group)

    def snapshots(self, source: str) -> Snapshots:
        return Snapshots(self.folder, source)

    def erasures(self) -> list[Erasure]:
        return (self.folder.read(paths.ERASURES, Erasures) or Erasures()).erasures

    def source_names(self) -> list[str]:
        """Those with a snapshot, even if the spec no longer has them."""
        return self.folder.names(paths.SNAPSHOTS)

    def failure(self, day: dt.date) -> Failure | None:
        return self.folder.read_cached(paths.failure(day), Failure)

    def golden_note(self, manifest: Manifest) -> GoldenNote | None:
        """None if the publication's golden file has not been put in place."""
        note = self.folder.read_cached(paths.golden_note(manifest.day), GoldenNote)
        return note if note and note.id == manifest.id else None

    def notes_with_files(self, day: dt.date) -> list[SourceDay | ClustersDay]:
        """What the day's sources and clusters were when they were last built."""
        names = (f"{paths.notes(day)}/{name}" for name in self.folder.names(paths.notes(day)))
        is_of_a_source = paths.source_note(day, "*")
        sources = [self.folder.read_cached(name, SourceDay) for name in names if fnmatch(name, is_of_a_source)]
        return [one for one in (*sources, self.folder.read_cached(paths.clusters_note(day), ClustersDay)) if one]

    def days_in(self, folder: str) -> list[dt.date]:
        names = (name for name in self.folder.names(folder) if re.fullmatch(r"\d{4}-\d\d-\d\d(\.json)?", name))
        return [dt.date.fromisoformat(name[:10]) for name in names]

    def published_days(self) -> list[dt.date]:
        return self.days_in(paths.MANIFESTS)

    def pruned_days(self) -> list[dt.date]:
        return self.days_in(paths.PRUNED)

    def days_with_clusters(self) -> list[dt.date]:
        """The published ones, and the drafts."""
        return sorted({*self.days_in(paths.DRAFTS), *self.published_days()})

    def tried_days(self) -> list[dt.date]:
        return sorted({*self.days_in(paths.NOTES), *self.published_days()})

    def manifest(self, day: dt.date) -> Manifest | None:
        return self.folder.read(paths.manifest(day), Manifest)

    def pruned(self, day: dt.date) -> Pruned | None:
        return self.folder.read(paths.pruned(day), Pruned)

    def manifest_before(self, day: dt.date) -> Manifest | None:
        earlier = [other for other in self.published_days() if other < day]
        return self.manifest(earlier[-1]) if earlier else None

    def manifest_after(self, day: dt.date) -> Manifest | None:
        later = [other for other in self.published_days() if other > day]
        return self.manifest(later[0]) if later else None

    def require_manifest(self, day: dt.date | None) -> Manifest:
        """The day's, or the latest."""
        days = self.published_days()
        if not days:
            raise MergeError(f"nothing is published in {self.folder.location}. Run a day first, or check --store.")
        if manifest := self.manifest(day or days[-1]):
            return manifest
        if day and self.pruned(day):
            raise MergeError(f"{day} has been pruned. Run it again to rebuild it.")
        raise MergeError(f"{day} is not published. The published days lie between {days[0]} and {days[-1]}.")

    def switch_to(self, manifest: Manifest) -> None:
        """The one write by which a day is published."""
        self.folder.write(paths.manifest(manifest.day), manifest)

    def keep_report(self, day: dt.date, page: str) -> None:
        with self.folder.create(paths.report(day)) as file:
            file.write(page.encode())

    def retire(self, manifest: Manifest, ids: RowSet | None) -> None:
        inputs = {source.source: source.inputs for source in manifest.clusters.sources}
        pruned = Pruned(day=manifest.day, audit_files=manifest.audit_files, ids=ids, inputs=inputs)
        self.folder.write(paths.pruned(manifest.day), pruned)
        self.folder.delete(paths.golden(manifest.day))
        self.folder.delete(paths.manifest(manifest.day))
