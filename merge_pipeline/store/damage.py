"""Finding the files of a store that are missing, or no longer what was written."""

import datetime as dt
from collections.abc import Iterator

from merge_pipeline.records import paths
from merge_pipeline.records.days import Manifest
from merge_pipeline.spec import Spec
from merge_pipeline.store.folder import size_in
from merge_pipeline.store.publishing import is_untouched
from merge_pipeline.store.store import Store


class Inspection:
    """One listing shows a file that is gone or has another size. With `verify`, every file is read and hashed too."""

    def __init__(self, spec: Spec, store: Store, verify: bool = False) -> None:
        self.spec = spec
        self.store = store
        self.verify = verify
        self.listing = store.folder.everything()
        self.snapshots = {source.name: store.snapshots(source.name) for source in spec.sources}

    def of_day(self, day: dt.date, manifest: Manifest | None) -> str | None:
        found = [*self._of_snapshots(day), *(self._of_publication(manifest) if manifest else ())]
        more = [f"{len(found) - 3} more"] if len(found) > 3 else []
        return "; ".join(found[:3] + more) or None

    def _of_snapshots(self, day: dt.date) -> Iterator[str]:
        """Those from before the first day count as that day's."""
        for kept in self.snapshots.values():
            for date in (
                [date for date in kept.log if dt.date.min < date <= day] if day == self.spec.start_date else [day]
            ):
                entry = next((entry for entry in kept.versions(date) if entry.status == "kept"), None)
                for name, copy in kept.contents(entry).items() if entry else ():
                    for file in copy.files:
                        if fault := self._fault(f"{kept.prefix}/{file}"):
                            yield f"the copy of {name} is {fault} ({kept.prefix}/{file})"

    def _of_publication(self, manifest: Manifest) -> Iterator[str]:
        for name in sorted(manifest.files()):
            if fault := self._fault(name):
                yield f"{name} is {fault}"
        note = self.store.golden_note(manifest)
        name = paths.golden(manifest.day)
        listed = None if self.verify else self.listing.get(name)
        if note and not is_untouched(self.store, manifest, note, listed):
            yield f"{name} is {'not as it was written' if name in self.listing else 'missing'}"

    def _fault(self, name: str) -> str | None:
        listed = self.listing.get(name)
        if listed and listed["size"] == size_in(name) and not self.verify:
            return None
        # A run may have written it since the listing.
        return None if self.store.folder.is_sound(name) else "damaged" if listed else "missing"
