"""What an engine does: the work on a day that needs its rows. The rest of a run handles only records and files' names.

embedded.py does it in this process, and sharded/ on Dask.
"""

import datetime as dt
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import ParamSpec, Protocol, TypeVar

import pyarrow as pa

from merge_pipeline.columns.arrays import Rows
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.pipeline.snapshots.history import SnapshotFile
from merge_pipeline.pipeline.snapshots.reader import SnapshotReader
from merge_pipeline.records.days import ClustersDay
from merge_pipeline.records.sources import Copy, SnapshotCounts, State
from merge_pipeline.records.tables import RowSet
from merge_pipeline.sources.carrying.apply import Carried
from merge_pipeline.sources.members import Members
from merge_pipeline.survivorship.merged import Merged

P = ParamSpec("P")
R = TypeVar("R")
T_co = TypeVar("T_co", covariant=True)

# From what a source carried so far, if anything, and a snapshot's rows, to what it carries afterwards.
Apply = Callable[[Carried | None, pa.Table], Carried]


class Held(Protocol[T_co]):
    """A large value, which stays where the engine made it."""

    def use(self, work: Callable[[T_co], R]) -> R:
        """Run `work` on the value, in the process that has it."""


@dataclass(frozen=True)
class StoredCarried:
    rows: RowSet
    departed: RowSet
    moves: RowSet
    rejects: pa.Table  # see `Carried`


@dataclass(frozen=True)
class CleanRows:
    """A snapshot that has been read and cleaned."""

    rows: Rows
    rejects: Rows
    counts: SnapshotCounts
    copies: dict[str, Copy]


@dataclass(frozen=True)
class Reading:
    cleaned: CleanRows
    carry: Callable[[Apply, State | None], StoredCarried]  # applies it to the state before, and stores the result


class Engine(Protocol):
    def call(self, work: Callable[P, R], *arguments: P.args, **named: P.kwargs) -> R:
        """For work that needs a whole column at a time."""

    def read(
        self, reader: SnapshotReader, files: Sequence[SnapshotFile], earlier_fields: Collection[str]
    ) -> Reading: ...

    def rows_on(self, reader: SnapshotReader, state: State, day: dt.date) -> RowSet:
        """The state's rows as they stand on a day after its snapshot."""

    def match(self, members: Members, day: dt.date) -> Held[Clusters]: ...

    def choose_values(self, clusters: ClustersDay, day: dt.date) -> Held[Merged]: ...

    def close(self) -> None: ...
