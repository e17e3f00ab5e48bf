"""One spec's part of a store, and the single switch by which a day is published."""

import datetime as dt
import os
from typing import TypeVar

from merge_pipeline.errors import MergeError
from merge_pipeline.records import Record
from merge_pipeline.spec import Spec
from merge_pipeline.store.folder import Folder
from merge_pipeline.store.records import FORMAT, Exposed, Manifest, StoreFormat
from merge_pipeline.store.snapshots import Snapshots

R = TypeVar("R", bound=Record)
StoreLocation = str | os.PathLike[str] | None


def store_location(spec: Spec, given: StoreLocation = None) -> str:
    location = os.fspath(given or os.environ.get("MERGE_PIPELINE_STORE") or spec.folder / "merge-store")
    return location.rstrip("/") if "://" in location else os.path.abspath(os.path.expanduser(location))


def public_file(day: dt.date) -> str:
    return f"golden/date={day}/data.parquet"


def report_file(day: dt.date) -> str:
    return f"reports/{day}.html"


class Store:
    def __init__(self, spec: Spec, location: StoreLocation = None) -> None:
        self.location = store_location(spec, location)
        self.folder = Folder(f"{self.location}/{spec.name}")
        found = self.folder.read("format.json", StoreFormat)
        if found and found.format > FORMAT:
            raise MergeError(
                f"{self.folder.location} has store format {found.format}, and this version of merge-pipeline knows "
                f"only up to {FORMAT}. Upgrade merge-pipeline."
            )

    def prepare(self) -> None:
        if not self.folder.exists("format.json"):
            self.folder.write("format.json", StoreFormat())

    def snapshots(self, source: str) -> Snapshots:
        return Snapshots(self.folder, source)

    def note(self, day: dt.date, name: str, record: Record) -> None:
        """Leave a record for the day's later steps, which may be another run's."""
        self.folder.write(f"days/{day}/{name}.json", record)

    def noted(self, day: dt.date, name: str, kind: type[R]) -> R | None:
        return self.folder.read(f"days/{day}/{name}.json", kind)

    def forget(self, day: dt.date, name: str) -> None:
        self.folder.delete(f"days/{day}/{name}.json")

    def days_in(self, folder: str) -> list[dt.date]:
        return [dt.date.fromisoformat(name[:10]) for name in self.folder.names(folder) if name[0].isdigit()]

    def published_days(self) -> list[dt.date]:
        return self.days_in("manifests")

    def manifest(self, day: dt.date) -> Manifest | None:
        return self.folder.read(f"manifests/{day}.json", Manifest)

    def pruned_manifest(self, day: dt.date) -> Manifest | None:
        return self.folder.read(f"pruned/{day}.json", Manifest)

    def manifest_before(self, day: dt.date) -> Manifest | None:
        earlier = [other for other in self.published_days() if other < day]
        return self.manifest(earlier[-1]) if earlier else None

    def manifest_after(self, day: dt.date) -> Manifest | None:
        later = [other for other in self.published_days() if other > day]
        return self.manifest(later[0]) if later else None

    def require_manifest(self, day: dt.date | None, even_if_pruned: bool = False) -> Manifest:
        """The day's, or the latest."""
        days = self.published_days()
        if not days:
            raise MergeError(f"nothing is published in {self.folder.location}. Run a day first, or check --store.")
        if manifest := self.manifest(day or days[-1]):
            return manifest
        if day and (pruned := self.pruned_manifest(day)):
            if even_if_pruned:
                return pruned
            raise MergeError(f"{day} has been pruned. Run it again to rebuild it.")
        raise MergeError(f"{day} is not published. The published days lie between {days[0]} and {days[-1]}.")

    def publish(self, manifest: Manifest) -> None:
        self.folder.write(f"manifests/{manifest.day}.json", manifest)
        # Another run of the day may switch the manifest meanwhile. Whoever copies last looks again.
        exposed = None
        while (current := self.manifest(manifest.day)) and current.id != exposed:
            if current.golden_file:
                self.folder.copy(current.golden_file, public_file(current.day))
            else:
                self.folder.delete(public_file(current.day))
            self.note(current.day, "exposed", Exposed(id=current.id))
            exposed = current.id
        self.forget(manifest.day, "failure")

    def retire(self, manifest: Manifest) -> None:
        self.folder.write(f"pruned/{manifest.day}.json", manifest)
        self.folder.delete(public_file(manifest.day))
        self.folder.delete(f"manifests/{manifest.day}.json")
