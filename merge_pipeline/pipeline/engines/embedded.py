"""The engine that works in the run's own process."""

import datetime as dt
import functools
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import pyarrow as pa

from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.matching.matcher import match
from merge_pipeline.pipeline.engines.engine import Apply, CleanRows, P, R, Reading, StoredCarried
from merge_pipeline.pipeline.snapshots.history import SnapshotFile
from merge_pipeline.pipeline.snapshots.reader import SnapshotReader
from merge_pipeline.records.days import ClustersDay
from merge_pipeline.records.sources import State
from merge_pipeline.records.tables import KEY, RowSet
from merge_pipeline.sources.carrying.apply import between_snapshots
from merge_pipeline.sources.cleaning.clean import join_files
from merge_pipeline.sources.cleaning.distinct import without_repeats
from merge_pipeline.sources.members import Members
from merge_pipeline.spec import Spec
from merge_pipeline.store.folder import Folder
from merge_pipeline.store.merges import read_carried, read_clusters, read_rows
from merge_pipeline.store.row_writing import put_rows
from merge_pipeline.survivorship.choosing import choose_values
from merge_pipeline.survivorship.merged import Merged

T = TypeVar("T")


@dataclass(frozen=True)
class InMemory(Generic[T]):
    value: T

    def use(self, work: Callable[[T], R]) -> R:
        return work(self.value)


@dataclass(frozen=True)
class EmbeddedEngine:
    spec: Spec
    folder: Folder

    def call(self, work: Callable[P, R], *arguments: P.args, **named: P.kwargs) -> R:
        return work(*arguments, **named)

    def read(self, reader: SnapshotReader, files: Sequence[SnapshotFile], earlier_fields: Collection[str]) -> Reading:
        taken = {file.name: reader.read_and_clean(file, earlier_fields) for file in files}
        snapshot = join_files([part for part, _ in taken.values()])
        snapshot = without_repeats(snapshot) if reader.source.distinct else snapshot
        copies = {name: copy for name, (_, copy) in taken.items()}
        cleaned = CleanRows(snapshot.rows, snapshot.rejects, snapshot.counts, copies)
        return Reading(cleaned, functools.partial(_carry, reader, snapshot.rows))

    def rows_on(self, reader: SnapshotReader, state: State, day: dt.date) -> RowSet:
        rows = between_snapshots(reader.source, state.snapshot, day, read_rows(self.folder, state.rows))
        return put_rows(self.folder, reader.state_prefix, rows, state.rows)

    def match(self, members: Members, day: dt.date) -> InMemory[Clusters]:
        return InMemory(match(self.spec, members, day))

    def choose_values(self, clusters: ClustersDay, day: dt.date) -> InMemory[Merged]:
        return InMemory(choose_values(self.spec, read_clusters(self.folder, clusters), day))

    def close(self) -> None:
        """It holds nothing open."""


def _carry(reader: SnapshotReader, new: pa.Table, apply: Apply, before: State | None) -> StoredCarried:
    folder = reader.folder
    prefix = reader.state_prefix
    after = apply(read_carried(folder, before) if before else None, new)
    return StoredCarried(
        put_rows(folder, prefix, after.rows, before.rows if before else None),
        put_rows(folder, prefix, after.departed, before.departed if before else None),
        put_rows(folder, prefix, after.moves, before.moves if before else None, KEY),
        after.rejects,
    )
