"""A source's snapshots: those that the store has kept, brought up to date by the files that are there now."""

import datetime as dt
import hashlib
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from merge_pipeline.columns.arrays import ahead
from merge_pipeline.records import fingerprint, paths
from merge_pipeline.records.sources import Checksums, Copy
from merge_pipeline.sources.reading.feed import InputFile, find_files
from merge_pipeline.sources.reading.formats.archives import MAX_BYTES
from merge_pipeline.sources.reading.paths import UNDATED, could_match
from merge_pipeline.spec import Source, Spec
from merge_pipeline.store.snapshots import Entry, Status
from merge_pipeline.store.store import Store

_BLOCK = 8 << 20
_EARLIER_READ = re.compile(r"\(read (\d+)\) ")


@dataclass(frozen=True)
class SnapshotFile:
    name: str
    original: InputFile | None
    copy: Copy  # which names no file until one has been kept


@dataclass(frozen=True)
class Snapshot:
    """One version of what a source sent for a date."""

    date: dt.date
    digest: str
    entry: Entry | None  # the last that the store has of this version
    originals: Sequence[InputFile] = ()  # where its files are still there
    stamp: str = ""  # of those
    contents: Mapping[str, Copy] = field(default_factory=dict)  # by name, until there is an entry to list them

    @property
    def was_accepted(self) -> bool:
        return self.entry is not None and self.entry.status == "kept"


class History:
    """Only `record` writes. A file is read only if its stamp has changed."""

    def __init__(self, spec: Spec, source: Source, store: Store) -> None:
        self.spec = spec
        self.source = source
        self.store = store
        self.kept = store.snapshots(source.name)
        self._delivered: dict[dt.date, tuple[list[InputFile], str]] = {}
        self._present: dict[dt.date, Snapshot] = {}

    @cached_property
    def found(self) -> dict[dt.date, list[InputFile]]:
        return find_files(self.spec.folder, self.source) if self.source.path else {}

    @cached_property
    def checksums(self) -> dict[str, str]:
        """Of files that the store has not recorded as they are now. See pipeline/watching.py."""
        noted = self.store.folder.read_cached(paths.checksums(self.source.name), Checksums)
        return dict(noted.by_file) if noted else {}

    def checksum_key(self, file: InputFile) -> str:
        return fingerprint(file.name, file.stamp)

    def checksum_of(self, file: InputFile) -> str:
        if not self.source.is_watched:  # whose stamp says nothing of its content
            return _sha256(file)
        if (key := self.checksum_key(file)) not in self.checksums:
            self.checksums[key] = _sha256(file)
        return self.checksums[key]

    def unrecorded(self) -> Iterator[tuple[dt.date, list[InputFile]]]:
        """The dates whose files the store has not recorded as they are now."""
        for date, files in self.found.items():
            entries = itertools.chain(*self.kept.log.values()) if self.source.is_live else self.kept.log.get(date, [])
            if stamp_of(files) not in {entry.stamp for entry in entries}:
                yield date, files

    def is_own_day(self, day: dt.date) -> bool:
        """Whether what a live source holds now is the snapshot of `day`."""
        return self.source.is_live and self.spec.builds(day, on=self.spec.today())

    def dates_up_to(self, day: dt.date) -> list[dt.date]:
        dates = {*self.kept.log, *self.found, *self._delivered, *([day] if self.is_own_day(day) else [])}
        return sorted(date for date in dates if UNDATED < date <= day)

    def versions(self, date: dt.date, day: dt.date) -> list[Snapshot]:
        """Those of the date that may count, newest first. `day` is the one being run, which a live file may be for."""
        entries = [entry for entry in self.kept.versions(date) if entry.status in ("kept", "refused")]
        kept = [Snapshot(date, entry.digest, entry) for entry in entries]
        present = self.present(date, day)
        if not present or (present.entry and present.entry.status == "withdrawn"):
            return kept
        return [present, *(version for version in kept if version.digest != present.digest)]

    def present(self, date: dt.date, day: dt.date) -> Snapshot | None:
        """What the source has for the date now, even if that is withdrawn."""
        is_live_now = date == day and self.is_own_day(day)
        files = self.found.get(UNDATED if is_live_now else date, [])
        files, stamp = self._delivered.get(date, (files, ""))
        if files and date not in self._present:
            self._present[date] = self._identify(date, files, stamp or stamp_of(files))
        return self._present[date] if files else None

    def stand_in(self) -> Snapshot | None:
        """What a live source holds now, or held when it was last there."""
        return next(iter(self.versions(UNDATED, UNDATED)), None) if self.source.is_live else None

    def newest(self) -> Snapshot | None:
        dates = reversed(self.dates_up_to(dt.date.max))
        return self.stand_in() or next((found[0] for date in dates if (found := self.versions(date, UNDATED))), None)

    def still_stands(self, snapshot: Snapshot) -> bool:
        """False for a full file that was refused, and that its owner has since taken away."""
        is_refused = snapshot.entry is not None and snapshot.entry.status == "refused"
        return bool(snapshot.originals) or not is_refused or self.source.sends_changes or not self.source.is_watched

    def files_of(self, snapshot: Snapshot) -> list[SnapshotFile]:
        contents = self.kept.contents(snapshot.entry) if snapshot.entry else snapshot.contents
        originals = {file.name: file for file in snapshot.originals}
        emptied = {
            name for name, file in originals.items() if not file.size and name in contents and contents[name].files
        }
        return [
            SnapshotFile(name, None if name in emptied else originals.get(name), copy)
            for name, copy in contents.items()
        ]

    def deliver(self, date: dt.date, file: InputFile) -> None:
        """Take what a query or an asset gave as the date's file, until it is recorded."""
        self._delivered[date] = [file], file.stamp
        self._present.pop(date, None)

    def record(self, snapshot: Snapshot, status: Status, copies: Mapping[str, Copy] | None = None) -> None:
        """Put the version that is there now at the top of the log, unless the log already says all this."""
        entry = snapshot.entry
        if not snapshot.originals:
            if entry and (entry.status, status) == ("refused", "kept"):
                self.kept.restate(entry, status)
            return
        date = snapshot.date
        if not entry or entry != self.kept.log[date][-1] or (entry.stamp, entry.status) != (snapshot.stamp, status):
            contents = copies or {file.name: file.copy for file in self.files_of(snapshot)}
            self.kept.add(date, snapshot.stamp, snapshot.digest, contents, status)
        elif copies and copies != self.kept.contents(entry):
            self.kept.rewrite(entry, copies)
        self._present.pop(date, None)
        self._delivered.pop(date, None)

    def forget_if_deleted(self, refused: Snapshot) -> bool:
        """A bad file that its owner has deleted is as if it had never come. A live one is only written over."""
        entry = refused.entry
        if not entry or self.still_stands(refused) or self.source.is_live or "kept" in self.kept.statuses_of(entry):
            return False
        self.kept.restate(entry, "removed")
        return True

    def _identify(self, date: dt.date, files: list[InputFile], stamp: str) -> Snapshot:
        versions = self.kept.versions(date)
        for entry in versions if self.source.is_watched else ():
            if entry.stamp == stamp:
                return Snapshot(date, entry.digest, entry, files, stamp)
        now = {file.name: Copy(sha256=self.checksum_of(file)) for file in files}
        for entry in versions:
            if _are_the_same_files(self.kept.contents(entry), now):
                return Snapshot(date, entry.digest, entry, files, stamp)
        if before := next((entry for entry in versions if entry.status == "kept"), None):
            earlier = self.kept.contents(before)
            adds_up = self.source.is_live and self.source.sends_changes and date != UNDATED
            now = _with_earlier_reads(earlier, now) if adds_up else self._with_deleted(date, earlier, now, files)
        digest = fingerprint(sorted((name, copy.sha256) for name, copy in now.items()))
        same = next((entry for entry in versions if entry.digest == digest), None)
        in_order = sorted(now, key=lambda name: (not _EARLIER_READ.match(name), name))
        return Snapshot(date, digest, same, files, stamp, {name: now[name] for name in in_order})

    def _with_deleted(
        self, date: dt.date, before: dict[str, Copy], now: dict[str, Copy], files: list[InputFile]
    ) -> dict[str, Copy]:
        """Deleting or emptying one of a day's files changes nothing. A live source or a dataset is replaced whole."""
        is_rewritten = files[0].in_folder and not set(_hashes(now)) <= set(_hashes(before))
        if self.source.is_live or not self.source.is_watched or is_rewritten:
            return now
        emptied = {file.name for file in files if not file.size} if len({*before, *now}) > 1 else set()
        now = {name: copy for name, copy in now.items() if name not in emptied or name not in before}
        deleted = {name: copy for name, copy in before.items() if copy.sha256 not in _hashes(now)}
        return {name: copy for name, copy in deleted.items() if could_match(self.source.on(date), name)} | now


def stamp_of(files: Sequence[InputFile]) -> str:
    return fingerprint([(file.name, file.stamp) for file in files])


def _with_earlier_reads(earlier: Mapping[str, Copy], now: Mapping[str, Copy]) -> dict[str, Copy]:
    """A live feed of changes is written over, and noon's file lacks the morning's changes. So both count, in order.

    The morning's crm.csv becomes "(read 001) crm.csv".
    """
    reads = [int(found[1]) for name in earlier if (found := _EARLIER_READ.match(name))]
    mark = f"(read {max(reads, default=0) + 1:03}) "
    others = ((name, copy) for name, copy in earlier.items() if copy.sha256 not in _hashes(now))
    return {name if _EARLIER_READ.match(name) else mark + name: copy for name, copy in others} | dict(now)


def _are_the_same_files(kept: Mapping[str, Copy], now: Mapping[str, Copy]) -> bool:
    """Whether they were only touched or renamed. A renamed one is then read from its copy, so it must have one."""
    is_at_hand = (now[name].sha256 == copy.sha256 if name in now else copy.files for name, copy in kept.items())
    return _hashes(kept) == _hashes(now) and all(is_at_hand)


def _hashes(contents: Mapping[str, Copy]) -> list[str]:
    return sorted(copy.sha256 for copy in contents.values())


def _sha256(file: InputFile) -> str:
    if file.size > MAX_BYTES:  # it will be refused unread
        return file.stamp
    digest = hashlib.sha256()
    with file.open() as stream:
        blocks = iter(lambda: stream.read(_BLOCK), b"")
        for block in ahead(blocks) if file.size > _BLOCK else blocks:
            digest.update(block)
    return digest.hexdigest()
