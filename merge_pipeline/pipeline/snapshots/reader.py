"""Reading and cleaning a snapshot's files, and keeping a copy of each."""

import dataclasses
import datetime as dt
import functools
import hashlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO

from merge_pipeline.columns.arrays import both
from merge_pipeline.errors import DamageError, MergeError, TransientError
from merge_pipeline.pipeline.snapshots.history import SnapshotFile
from merge_pipeline.records import paths
from merge_pipeline.records.erasures import Erasure
from merge_pipeline.records.sources import Copy
from merge_pipeline.sources.cleaning.clean import CleanSnapshot, clean
from merge_pipeline.sources.cleaning.erased import blanked
from merge_pipeline.sources.reading.formats.archives import refuse_oversized
from merge_pipeline.sources.reading.headers import expected_headers
from merge_pipeline.sources.reading.raw import RawTable
from merge_pipeline.sources.reading.read import read_file
from merge_pipeline.spec import Source, Spec
from merge_pipeline.store import copies
from merge_pipeline.store.folder import Folder

_BYTES_IN_A_ROW = 100  # roughly, to tell whether a file is worth a thread


@dataclass(frozen=True)
class SnapshotReader:
    spec: Spec
    source: Source
    folder: Folder
    erasures: Sequence[Erasure]
    date: dt.date | None = None  # of the snapshot

    def on(self, date: dt.date) -> "SnapshotReader":
        """For the snapshot of a date."""
        return dataclasses.replace(self, source=self.source.on(date), date=date)

    @property
    def prefix(self) -> str:
        return paths.snapshots(self.source.name)

    @property
    def state_prefix(self) -> str:
        return paths.states(self.source.name)

    def read_and_clean(self, file: SnapshotFile, earlier_fields: Collection[str]) -> tuple[CleanSnapshot, Copy]:
        """The copy is made of the very bytes that were read, and is kept only if they could be cleaned."""
        content, tables = self.read(file)
        kept = [self.blanked(raw) for raw in tables]
        clean_file = functools.partial(clean, self.spec, self.source, kept, earlier_fields)
        if not file.original:
            return clean_file(), file.copy
        if any(one is not raw for one, raw in zip(kept, tables, strict=True)):
            return clean_file(), self.keep_tables(file, kept)
        cleaned, whole = copies.put_whole_during(clean_file, self.folder, self.prefix, content)
        return cleaned, Copy(sha256=file.copy.sha256, whole=whole)

    def read(self, file: SnapshotFile) -> tuple[bytes, list[RawTable]]:
        """The file's bytes, if they are still to be had, and its tables."""
        if not file.original and not file.copy.whole:
            self.require_copy(file)
            return b"", self.dated(copies.read_raw(self.folder, self.prefix, file.copy.tables))
        with self._open(file) as stream:
            content = stream.read()
        tables = read_file(self.source, file.name, content, expected_headers(self.spec, self.source))
        # The check comes first, so that a file which has changed is not refused for what it now holds.
        _, dated = both(
            lambda: _require_unchanged(file, hashlib.sha256(content).hexdigest()),
            lambda: self.dated(tables),
            len(content) // _BYTES_IN_A_ROW,
        )
        return content, dated

    def dated(self, tables: Iterable[RawTable]) -> list[RawTable]:
        return [dataclasses.replace(raw, date=self.date) for raw in tables]

    def blocks(self, file: SnapshotFile, size: int) -> Iterator[bytes]:
        digest = hashlib.sha256()
        with self._open(file) as stream:
            while block := stream.read(size):
                digest.update(block)
                yield block
        _require_unchanged(file, digest.hexdigest())

    def _open(self, file: SnapshotFile) -> IO[bytes]:
        """The original if it is there, or else the copy."""
        if file.original:
            refuse_oversized(file.name, file.original.size, file.original.size)
            return file.original.open()
        self.require_copy(file)
        return copies.open_whole(self.folder, self.prefix, str(file.copy.whole))

    def blanked(self, raw: RawTable) -> RawTable:
        return blanked(self.spec, self.source, raw, self.erasures)

    def keep_tables(self, file: SnapshotFile, tables: Iterable[RawTable]) -> Copy:
        return Copy(sha256=file.copy.sha256, tables=[copies.put_raw(self.folder, self.prefix, raw) for raw in tables])

    def require_copy(self, file: SnapshotFile) -> None:
        if not file.copy.files:
            raise MergeError(f"{file.name} could not be read, and is no longer there.")
        for name in (f"{self.prefix}/{name}" for name in file.copy.files):
            if not self.folder.is_sound(name):
                raise DamageError(
                    f"the store's copy of {file.name} is damaged or missing ({self.folder.shown(name)}), and the "
                    "original is gone. Restore either, or go on without that snapshot with `merge-pipeline withdraw`."
                )


def _require_unchanged(file: SnapshotFile, sha256: str) -> None:
    if sha256 != file.copy.sha256:
        raise TransientError(f"{file.name} changed while it was being read. Run again once it is complete.")
