"""The record: every snapshot that was read, byte for byte.

Entries are only ever added, and the newest of a date counts. An entry's name says all that a daily run needs to know
of it, so one listing covers any length of history.
"""

import datetime as dt
import hashlib
import time
from dataclasses import dataclass
from functools import cached_property

from merge_pipeline.errors import MergeError
from merge_pipeline.records import Record
from merge_pipeline.sources.feed import InputFile
from merge_pipeline.store.folder import Folder


class Contents(Record):
    files: dict[str, str]  # name: SHA-256


@dataclass(frozen=True, order=True)
class Entry:
    date: dt.date
    kept_at: int  # nanoseconds
    stamp: str  # of the input files, so that unchanged ones need not be read again
    digest: str  # of their names and content
    withdrawn: bool = False

    @property
    def name(self) -> str:
        return f"{self.date}_{self.kept_at}_{self.stamp}_{self.digest}_{'withdrawn' if self.withdrawn else 'kept'}.json"


class Snapshots:
    def __init__(self, folder: Folder, source: str) -> None:
        self.folder, self.prefix = folder, f"snapshots/{source}"

    @cached_property
    def _versions(self) -> dict[dt.date, list[Entry]]:
        versions: dict[dt.date, list[Entry]] = {}
        parts = (name.split("_") for name in self.folder.names(self.prefix) if name.endswith(".json"))
        for entry in sorted(
            Entry(dt.date.fromisoformat(d), int(at), s, h, k != "kept.json") for d, at, s, h, k in parts
        ):
            versions.setdefault(entry.date, []).append(entry)
        return versions

    def entries(self) -> dict[dt.date, Entry]:
        """As they were when first asked for."""
        return {date: versions[-1] for date, versions in self._versions.items()}

    def as_of(self, date: dt.date, moment: int) -> Entry | None:
        return next((entry for entry in reversed(self._versions.get(date, [])) if entry.kept_at <= moment), None)

    def contents(self, entry: Entry) -> dict[str, str]:
        contents = self.folder.read(f"{self.prefix}/{entry.name}", Contents)
        if contents is None:
            raise MergeError(f"the snapshot of {entry.date} was replaced during this run. Run the day again.")
        return contents.files

    def file_name(self, digest: str) -> str:
        return f"{self.prefix}/files/{digest}"

    def keep_file(self, file: InputFile, digest: str) -> None:
        copied = hashlib.sha256()
        with file.open() as original, self.folder.create(self.file_name(digest)) as copy:
            while block := original.read(8 << 20):
                copied.update(block)
                copy.write(block)
            if copied.hexdigest() != digest:
                raise MergeError(f"{file.name} changed while it was being read. Run again once it is complete.")

    def add(
        self,
        date: dt.date,
        stamp: str,
        digest: str,
        files: dict[str, str],
        after: Entry | None,
        withdrawn: bool = False,
    ) -> None:
        # Later than the entry that it replaces, even if this machine's clock is behind.
        entry = Entry(date, max(time.time_ns(), after.kept_at + 1 if after else 0), stamp, digest, withdrawn)
        self.folder.write(f"{self.prefix}/{entry.name}", Contents(files=files))
