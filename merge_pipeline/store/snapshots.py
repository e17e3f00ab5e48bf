"""The record: a log of every version of every snapshot that was read.

Entries are only ever added. An entry's name says all that a daily run needs to know of it, so one listing covers any
length of history.
"""

import bisect
import dataclasses
import datetime as dt
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, cast

from merge_pipeline.errors import TransientError
from merge_pipeline.records import Record, paths
from merge_pipeline.records.sources import Contents, Copy
from merge_pipeline.store.folder import Folder

# A version is "removed" if it was never accepted and its owner has deleted it. It counts again if it comes back.
Status = Literal["kept", "refused", "withdrawn", "removed"]
_ENTRY = re.compile(r"([\d-]{10})_(\d+)_(\w+)_(\w+)_(kept|refused|withdrawn|removed)\.json")


@dataclass(frozen=True, order=True)
class Entry:
    date: dt.date
    kept_at: int  # nanoseconds
    stamp: str  # of the input files, so that unchanged ones need not be read again
    digest: str  # of their names and content. It names the version
    status: Status

    @property
    def name(self) -> str:
        return f"{self.date}_{self.kept_at}_{self.stamp}_{self.digest}_{self.status}.json"


class Snapshots:
    def __init__(self, folder: Folder, source: str) -> None:
        self.folder = folder
        self.prefix = paths.snapshots(source)

    @cached_property
    def log(self) -> dict[dt.date, list[Entry]]:
        """Each date's entries, oldest first."""
        log: dict[dt.date, list[Entry]] = {}
        parts = (found.groups() for name in self.folder.names(self.prefix) if (found := _ENTRY.fullmatch(name)))
        entries = (Entry(dt.date.fromisoformat(d), int(at), s, h, cast(Status, k)) for d, at, s, h, k in parts)
        for entry in sorted(entries):
            log.setdefault(entry.date, []).append(entry)
        return log

    def versions(self, date: dt.date) -> list[Entry]:
        """The last entry of each version, newest first. Withdrawn and removed ones are among them."""
        last: dict[str, Entry] = {}
        for entry in reversed(self.log.get(date, [])):
            last.setdefault(entry.digest, entry)
        return list(last.values())

    def as_of(self, date: dt.date, moment: int) -> Entry | None:
        return next((entry for entry in reversed(self.log.get(date, [])) if entry.kept_at <= moment), None)

    def contents(self, entry: Entry) -> dict[str, Copy]:
        contents = self.folder.read(f"{self.prefix}/{entry.name}", Contents)
        if contents is None:
            raise TransientError(f"the snapshot of {entry.date} was pruned during this run. Run the day again.")
        return contents.files

    def files_of(self, entry: Entry) -> list[str]:
        return [f"{self.prefix}/{name}" for copy in self.contents(entry).values() for name in copy.files]

    def add(self, date: dt.date, stamp: str, digest: str, files: Mapping[str, Copy], status: Status) -> None:
        entries = self.log.setdefault(date, [])
        # Later than the entries before it, even if this machine's clock is behind.
        entry = Entry(date, max(time.time_ns(), entries[-1].kept_at + 1 if entries else 0), stamp, digest, status)
        self.rewrite(entry, files)
        entries.append(entry)

    def restate(self, entry: Entry, status: Status) -> None:
        """Give a version another status, without making it newer than the others."""
        restated = dataclasses.replace(entry, kept_at=entry.kept_at + 1, status=status)
        self.rewrite(restated, self.contents(entry))
        bisect.insort(self.log[entry.date], restated)

    def statuses_of(self, entry: Entry) -> list[Status]:
        """All that its version has had, oldest first."""
        return [other.status for other in self.log[entry.date] if other.digest == entry.digest]

    def rewrite(self, entry: Entry, files: Mapping[str, Copy]) -> None:
        self.folder.write(f"{self.prefix}/{entry.name}", Contents(files=dict(files)))


class ResultFiles:
    """What came of each snapshot, in a small file whose name says what went in and what came out.

        state/orders/<key>_<outcome>.json

    So one listing follows a history of any length. pipeline/snapshots/timeline.py makes the keys and the outcomes.
    """

    def __init__(self, folder: Folder, source: str) -> None:
        self.folder = folder
        self.source = source

    @cached_property
    def outcomes(self) -> dict[str, str]:
        """By key."""
        stems = (name.rpartition("/")[2].removesuffix(".json") for name in self.names())
        return {key: outcome for key, _, outcome in (stem.partition("_") for stem in stems)}

    def names(self) -> list[str]:
        prefix = paths.states(self.source)
        return [f"{prefix}/{name}" for name in self.folder.names(prefix) if paths.is_record(name)]

    def name(self, key: str, outcome: str) -> str:
        return f"{paths.states(self.source)}/{key}_{outcome}.json"

    def write(self, key: str, outcome: str, record: Record) -> None:
        self.folder.write(self.name(key, outcome), record)
        if (before := self.outcomes.get(key, outcome)) != outcome:
            self.folder.delete(self.name(key, before))
        self.outcomes[key] = outcome
