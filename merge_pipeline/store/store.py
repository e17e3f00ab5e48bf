"""One spec's part of a store."""

import datetime as dt
import os
import re
from pathlib import Path
from typing import TypeVar

from merge_pipeline.cleaning.erased import Erasure, Erasures
from merge_pipeline.errors import MergeError
from merge_pipeline.records import Record
from merge_pipeline.spec import Spec
from merge_pipeline.store.fence import ERASURES
from merge_pipeline.store.folder import Folder
from merge_pipeline.store.golden_file import golden_file
from merge_pipeline.store.migration import migrate
from merge_pipeline.store.records import FORMAT, Manifest, Pruned, StoreFormat
from merge_pipeline.store.row_sets import RowSet
from merge_pipeline.store.snapshots import Snapshots

R = TypeVar("R", bound=Record)
StoreLocation = str | os.PathLike[str] | None


def store_location(spec_folder: Path, given: StoreLocation = None) -> str:
    location = os.fspath(given or os.environ.get("MERGE_PIPELINE_STORE") or spec_folder / "merge-store")
    return location.rstrip("/") if "://" in location else os.path.abspath(os.path.expanduser(location))


def open_store(spec: Spec, given: StoreLocation = None) -> "Store":
    return Store(store_location(spec.folder, given), spec.name)


def history_folder(spec: Spec, location: str) -> Path:
    """Where `run` and `ui` keep Dagster's history. It must be on a disk."""
    return (spec.folder / "merge-store" if "://" in location else Path(location)) / ".dagster"


def report_file(day: dt.date) -> str:
    return f"reports/{day}.html"


class Store:
    def __init__(self, location: str, name: str) -> None:
        self.location = location
        self.name = name
        self.folder = Folder(f"{location}/{name}")
        found = self.folder.read("format.json", StoreFormat)
        if found and found.format > FORMAT:
            raise MergeError(
                f"{self.folder.location} has store format {found.format}, and this version of merge-pipeline knows "
                f"only up to {FORMAT}. Upgrade merge-pipeline."
            )
        if found and found != StoreFormat():
            migrate(self.folder)

    @property
    def is_new(self) -> bool:
        return not self.folder.exists("format.json")

    def restrict_to_readers_of(self, spec: Spec, mode: int, group: int) -> None:
        """Shut out whoever could not read an input of this mode and group. Dagster's history has samples of it too."""
        self.folder.restrict_to_readers_of(mode, group)
        if (history := history_folder(spec, self.location)).is_dir():
            Folder(str(history)).restrict_to_readers_of(mode, group)

    def snapshots(self, source: str) -> Snapshots:
        return Snapshots(self.folder, source)

    def erasures(self) -> list[Erasure]:
        return (self.folder.read(ERASURES, Erasures) or Erasures()).erasures

    def note(self, day: dt.date, name: str, record: Record) -> None:
        """Leave a record for the day's later steps, which may be another run's."""
        self.folder.write(f"days/{day}/{name}.json", record)

    def noted(self, day: dt.date, name: str, kind: type[R]) -> R | None:
        return self.folder.read_cached(f"days/{day}/{name}.json", kind)

    def forget(self, day: dt.date, name: str) -> None:
        self.folder.delete(f"days/{day}/{name}.json")

    def days_in(self, folder: str) -> list[dt.date]:
        names = (name for name in self.folder.names(folder) if re.fullmatch(r"\d{4}-\d\d-\d\d(\.json)?", name))
        return [dt.date.fromisoformat(name[:10]) for name in names]

    def published_days(self) -> list[dt.date]:
        return self.days_in("manifests")

    def tried_days(self) -> list[dt.date]:
        return sorted({*self.days_in("days"), *self.published_days()})

    def manifest(self, day: dt.date) -> Manifest | None:
        return self.folder.read(f"manifests/{day}.json", Manifest)

    def pruned(self, day: dt.date) -> Pruned | None:
        return self.folder.read(f"pruned/{day}.json", Pruned)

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
        self.folder.write(f"manifests/{manifest.day}.json", manifest)

    def keep_report(self, day: dt.date, page: str) -> None:
        with self.folder.create(report_file(day)) as file:
            file.write(page.encode())

    def retire(self, manifest: Manifest, ids: RowSet | None) -> None:
        inputs = {source.source: source.inputs for source in manifest.clusters.sources}
        pruned = Pruned(day=manifest.day, audit_files=manifest.audit_files, ids=ids, inputs=inputs)
        self.folder.write(f"pruned/{manifest.day}.json", pruned)
        self.folder.delete(golden_file(manifest.day))
        self.folder.delete(f"manifests/{manifest.day}.json")
