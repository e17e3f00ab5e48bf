"""Where the heavy work on a source is done. This one does it in this process; `sharded` has the other."""

import datetime as dt
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import pyarrow as pa

from merge_pipeline.carrying.apply import Carried, between_snapshots
from merge_pipeline.columns.arrays import Rows
from merge_pipeline.days.history import SnapshotFile
from merge_pipeline.days.intake import Intake
from merge_pipeline.matching.matcher import Matcher
from merge_pipeline.sources.clean import SnapshotCounts, join_files
from merge_pipeline.sources.members import Members
from merge_pipeline.sources.moves import KEY
from merge_pipeline.spec import Spec
from merge_pipeline.store.copies import Copy
from merge_pipeline.store.merges import read_carried, read_rows
from merge_pipeline.store.records import State
from merge_pipeline.store.row_sets import RowSet, put_rows

T = TypeVar("T")
# From what a source carried so far, if anything, and a snapshot's rows, to what it carries afterwards.
Apply = Callable[[Carried | None, pa.Table], Carried]


@dataclass(frozen=True)
class Reading:
    rows: Rows
    rejects: Rows
    counts: SnapshotCounts
    copies: dict[str, Copy]


@dataclass(frozen=True)
class StoredCarried:
    rows: RowSet
    departed: RowSet
    moves: RowSet


class Engine:
    def call(self, work: Callable[..., T], *arguments: Any) -> T:
        """For work that needs a whole column at a time."""
        return work(*arguments)

    def read(self, intake: Intake, files: Sequence[SnapshotFile], earlier_fields: Collection[str]) -> Reading:
        taken = {file.name: intake.take_in(file, earlier_fields) for file in files}
        cleaned = join_files([part for part, _ in taken.values()])
        return Reading(cleaned.rows, cleaned.rejects, cleaned.counts, {name: copy for name, (_, copy) in taken.items()})

    def carry(self, intake: Intake, apply: Apply, before: State | None, new: Reading) -> StoredCarried:
        folder, prefix = intake.folder, intake.state_prefix
        after = apply(read_carried(folder, before) if before else None, new.rows)
        return StoredCarried(
            put_rows(folder, prefix, after.rows, before.rows if before else None),
            put_rows(folder, prefix, after.departed, before.departed if before else None),
            put_rows(folder, prefix, after.moves, before.moves if before else None, KEY),
        )

    def rows_on(self, intake: Intake, state: State, day: dt.date) -> RowSet:
        """The state's rows as they stand on a day after its snapshot."""
        rows = between_snapshots(intake.source, state.snapshot, day, read_rows(intake.folder, state.rows))
        return put_rows(intake.folder, intake.state_prefix, rows, state.rows)

    def match(self, spec: Spec, members: Members, day: dt.date) -> Any:
        """The clusters, in a form that `call` takes."""
        return Matcher(spec, members, day).finish()

    def close(self) -> None:
        pass
