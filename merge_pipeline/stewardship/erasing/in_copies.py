"""An entity's rows in the store's copies of snapshots."""

import contextlib
import datetime as dt
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from merge_pipeline.columns.arrays import Mask, plain_table
from merge_pipeline.columns.text import as_text
from merge_pipeline.errors import MergeError
from merge_pipeline.pipeline.snapshots.history import SnapshotFile
from merge_pipeline.pipeline.snapshots.reader import SnapshotReader
from merge_pipeline.records.erasures import Erasure
from merge_pipeline.records.sources import Copy
from merge_pipeline.sources.cleaning.erased import replaced_in_file
from merge_pipeline.sources.cleaning.fields import clean_fields, values_by_name
from merge_pipeline.sources.reading.headers import assign_fields
from merge_pipeline.sources.reading.raw import RawTable
from merge_pipeline.spec import Source, Spec
from merge_pipeline.store.store import Store


@dataclass(frozen=True)
class KeptTable:
    spec: Spec
    source: Source
    date: dt.date
    raw: RawTable

    @functools.cached_property
    def fields(self) -> tuple[pa.Table, pa.Table]:
        """As they are written, and once they are cleaned."""
        names = [
            *assign_fields(self.spec, self.source, self.raw.table.column_names, self.raw.name),
            *self.source.constants,
        ]
        read, fields = clean_fields(self.spec, self.source, self.raw, (), only=names)
        written = pa.table({name: field.written for name, field in read.items() if name != "last_seen"})
        return written, pa.table(values_by_name({name: one for name, one in fields.items() if name != "last_seen"}))


@dataclass
class Found:
    """Each list has an item for each place where rows were found."""

    cleaned: list[tuple[str, pa.Table]] = field(default_factory=list)  # with the source
    written: list[pa.Table] = field(default_factory=list)
    dates: list[dt.date] = field(default_factory=list)
    copies: set[str] = field(default_factory=set)  # the first file of each that has any


@dataclass(frozen=True)
class KeptFile:
    reader: SnapshotReader
    name: str
    copy: Copy

    @property
    def place(self) -> str:
        return f"the copy of {self.name}, {self.reader.folder.shown(f'{self.reader.prefix}/{self.copy.files[0]}')}"

    def tables(self) -> Iterator[KeptTable]:
        reader = self.reader
        for raw in reader.read(SnapshotFile(self.name, None, self.copy))[1]:
            if raw.table.num_rows:
                yield KeptTable(reader.spec, reader.source, reader.date or dt.date.min, raw)


def kept_files(spec: Spec, store: Store) -> Iterator[KeptFile]:
    """Of every version of every snapshot, refused and withdrawn ones too."""
    for reader in _readers(spec, store, ()):
        kept = store.snapshots(reader.source.name)
        for date, entries in kept.log.items():
            copies = {(name, *one.files): one for entry in entries for name, one in kept.contents(entry).items()}
            yield from (KeptFile(reader.on(date), name, copy) for (name, *_), copy in copies.items() if copy.files)


def search_copies(spec: Spec, store: Store, is_sought: Callable[[KeptTable], Mask]) -> Found:
    found = Found()
    for file in kept_files(spec, store):
        with contextlib.suppress(MergeError):  # The search for what is left names a copy that cannot be read.
            for table in file.tables():
                if len(rows := np.flatnonzero(is_sought(table))):
                    written, cleaned = (plain_table(one.take(rows)) for one in table.fields)
                    found.copies.add(file.copy.files[0])
                    found.written.append(written)
                    found.cleaned.append((table.source.name, cleaned))
                    found.dates.append(table.date)
    return found


def search_cells(spec: Spec, store: Store, erasure: Erasure) -> tuple[set[str], set[str]]:
    """The copies that have a cell that names the entity, by their first files, and those cells as they are written."""
    copies: set[str] = set()
    written: set[str] = set()
    for file in kept_files(spec, store) if erasure.cells else ():
        with contextlib.suppress(MergeError):
            for table in file.tables():
                for position, new in replaced_in_file(spec, table.source, table.raw, [erasure]).items():
                    copies.add(file.copy.files[0])
                    cells = as_text(table.raw.table.column(position)).filter(new.is_valid())
                    written.update(cell.strip() for cell in cells.unique().drop_null().to_pylist())
    return copies, written - {""}


def erase_from_copies(spec: Spec, store: Store, erasures: Sequence[Erasure], copies: set[str]) -> None:
    """Each of these copies is replaced by what was read of it, without the entity's rows and the cells that name it."""
    for reader in _readers(spec, store, erasures):
        kept = store.snapshots(reader.source.name)
        for entry in (entry for entries in kept.log.values() for entry in entries):
            contents = kept.contents(entry)
            if affected := [name for name, copy in contents.items() if copies.intersection(copy.files[:1])]:
                kept.rewrite(
                    entry,
                    contents | {name: _blanked(reader.on(entry.date), name, contents[name]) for name in affected},
                )


def _blanked(reader: SnapshotReader, name: str, copy: Copy) -> Copy:
    file = SnapshotFile(name, None, copy)
    return reader.keep_tables(file, map(reader.blanked, reader.read(file)[1]))


def _readers(spec: Spec, store: Store, erasures: Sequence[Erasure]) -> Iterator[SnapshotReader]:
    """A source that has left the spec is read without any settings."""
    sources = {source.name: source for source in spec.sources}
    for name in store.source_names():
        yield SnapshotReader(spec, sources.get(name) or Source.model_construct(name=name), store.folder, erasures)
