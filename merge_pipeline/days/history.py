"""A source's snapshots: those that the store has kept, brought up to date by the files that are there now."""

import datetime as dt
import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from merge_pipeline.records import fingerprint
from merge_pipeline.sources.feed import UNDATED, InputFile, could_match, find_files
from merge_pipeline.sources.formats.archives import refuse_oversized
from merge_pipeline.sources.headers import expected_headers
from merge_pipeline.sources.raw import RawTable
from merge_pipeline.sources.read import read_file
from merge_pipeline.spec import Source, Spec
from merge_pipeline.store.snapshots import Entry, Snapshots
from merge_pipeline.store.store import Store


@dataclass
class Snapshot:
    date: dt.date
    digest: str
    entry: Entry | None
    # Where the files differ from the entry, if only by their stamp:
    stamp: str = ""
    contents: dict[str, str] = field(default_factory=dict)
    new_files: list[InputFile] = field(default_factory=list)
    withdrawn: bool = False


def chain(snapshots: list[Snapshot]) -> list[str]:
    """The fingerprint of no snapshot, of the first, of the first two, and so on."""
    links = [""]
    for snapshot in snapshots:
        links.append(fingerprint(links[-1], snapshot.date, snapshot.digest))
    return links


def undated_inputs(present: Snapshot) -> str:
    return fingerprint("undated", present.digest)


class History:
    """Only `copies` and `keep` write. A file is read only if its stamp has changed."""

    def __init__(self, spec: Spec, source: Source, store: Store) -> None:
        self.spec, self.source, self.folder = spec, source, store.folder
        self.refresh()

    def refresh(self) -> None:
        self.kept = Snapshots(self.folder, self.source.name)
        self.entries = self.kept.entries()
        self._snapshots: dict[tuple[dt.date, bool], Snapshot | None] = {}

    @cached_property
    def found(self) -> dict[dt.date, list[InputFile]]:
        return find_files(self.spec.folder, self.source) if self.source.path else {}

    def is_own_day(self, day: dt.date) -> bool:
        """Whether what a live source holds now is the snapshot of `day`."""
        return self.source.is_live and self.spec.builds(day, on=self.spec.today())

    def files_up_to(self, day: dt.date) -> dict[dt.date, list[InputFile]]:
        if self.source.is_live:
            return {day: self.found[UNDATED]} if self.is_own_day(day) and self.found else {}
        return {date: files for date, files in self.found.items() if date <= day}

    def up_to(self, day: dt.date) -> list[Snapshot]:
        files = self.files_up_to(day)
        dates = sorted({*files, *(date for date in self.entries if UNDATED < date <= day)})
        snapshots = (self._snapshot(date, files.get(date, [])) for date in dates)
        return [snapshot for snapshot in snapshots if snapshot and not snapshot.withdrawn]

    def entries_for(self, date: dt.date) -> list[Entry]:
        """Those that the files found under this date may already be."""
        dates = self.entries if self.source.is_live else {date} & self.entries.keys()
        return [self.entries[one] for one in dates]

    def on(self, day: dt.date) -> Snapshot | None:
        """The day's own snapshot, even if it is withdrawn."""
        return self._snapshot(day, self.files_up_to(day).get(day, []))

    def present(self) -> Snapshot | None:
        """What a live source holds now, or held when it was last there."""
        snapshot = self._snapshot(UNDATED, self.found.get(UNDATED, [])) if self.source.is_live else None
        return None if not snapshot or snapshot.withdrawn else snapshot

    def newest(self) -> Snapshot | None:
        files = {} if self.source.is_live else self.found
        dates = sorted({*files, *self.entries}, reverse=True)
        snapshots = (self._snapshot(date, files.get(date, [])) for date in dates)
        return self.present() or next((one for one in snapshots if one and not one.withdrawn), None)

    def copies(self, snapshot: Snapshot) -> dict[str, str]:
        """Where the store has each file. New ones are copied first, so that what is kept is what is read."""
        while snapshot.new_files:
            self.kept.keep_file(snapshot.new_files[-1], snapshot.contents[snapshot.new_files[-1].name])
            snapshot.new_files.pop()
        return {name: self.kept.file_name(digest) for name, digest in self.contents(snapshot).items()}

    def tables(self, snapshot: Snapshot, *, copy: bool = True) -> Iterator[RawTable]:
        if copy:
            self.copies(snapshot)
        originals = {file.name: file for file in snapshot.new_files}
        for name, digest in self.contents(snapshot).items():
            with originals[name].open() if name in originals else self.folder.open(self.kept.file_name(digest)) as file:
                refuse_oversized(name, size := file.seek(0, os.SEEK_END), size)
                file.seek(0)
                yield from read_file(self.source, name, file.read(), expected_headers(self.spec, self.source))

    def keep(self, snapshot: Snapshot) -> None:
        """Enter the snapshot in the record. Called once it has been read, so a broken file replaces no sound one."""
        if snapshot.stamp:
            self.copies(snapshot)
            self.kept.add(snapshot.date, snapshot.stamp, snapshot.digest, snapshot.contents, snapshot.entry)
            snapshot.stamp = ""

    def contents(self, snapshot: Snapshot) -> dict[str, str]:
        return snapshot.contents or (self.kept.contents(snapshot.entry) if snapshot.entry else {})

    def _snapshot(self, date: dt.date, files: list[InputFile]) -> Snapshot | None:
        if (date, bool(files)) not in self._snapshots:
            self._snapshots[date, bool(files)] = self._compare(date, files)
        return self._snapshots[date, bool(files)]

    def _compare(self, date: dt.date, files: list[InputFile]) -> Snapshot | None:
        entry, stamp = self.entries.get(date), stamp_of(files)
        if not files or (entry and entry.stamp == stamp):
            return Snapshot(date, entry.digest, entry, withdrawn=entry.withdrawn) if entry else None
        before = self.kept.contents(entry) if entry else {}
        now = {file.name: _sha256(file) for file in files}
        if entry and sorted(now.values()) == sorted(before.values()):
            return Snapshot(date, entry.digest, entry, stamp, before, withdrawn=entry.withdrawn)
        if entry and not entry.withdrawn:
            now = self._with_deleted(before, now, files)
        new_files = [file for file in files if before.get(file.name) != now[file.name] or (entry and entry.withdrawn)]
        return Snapshot(date, fingerprint(sorted(now.items())), entry, stamp, dict(sorted(now.items())), new_files)

    def _with_deleted(self, before: dict[str, str], now: dict[str, str], files: list[InputFile]) -> dict[str, str]:
        """Deleting one of a day's files changes nothing. A live source or a rewritten dataset is replaced whole."""
        if self.source.is_live or (files[0].in_folder and not now.items() <= before.items()):
            return now
        deleted = {name: digest for name, digest in before.items() if digest not in now.values()}
        return {name: digest for name, digest in deleted.items() if could_match(self.source, name)} | now


def stamp_of(files: list[InputFile]) -> str:
    return fingerprint([(file.name, file.stamp) for file in files])


def _sha256(file: InputFile) -> str:
    digest = hashlib.sha256()
    with file.open() as stream:
        while block := stream.read(8 << 20):
            digest.update(block)
    return digest.hexdigest()
