"""The engine whose work is done by Dask's workers."""

import datetime as dt
from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeVar

from merge_pipeline.days.engine import Apply, Engine, Reading, StoredCarried
from merge_pipeline.days.history import SnapshotFile
from merge_pipeline.days.intake import Intake
from merge_pipeline.sharded import carrying, merging, reading
from merge_pipeline.sharded.shuffle import Stacked
from merge_pipeline.sharded.workers import Future, Workers
from merge_pipeline.sources.members import Members
from merge_pipeline.spec import Spec
from merge_pipeline.store.records import State
from merge_pipeline.store.row_sets import RowSet

T = TypeVar("T")


class ShardedEngine(Engine):
    def __init__(self, workers: Workers) -> None:
        self.workers = workers

    def call(self, work: Callable[..., T], *arguments: Any) -> T:
        return self.workers.result(self.workers.start(work, *arguments))

    def read(self, intake: Intake, files: Sequence[SnapshotFile], earlier_fields: Collection[str]) -> Reading:
        return reading.read_snapshot(self.workers, intake, files, earlier_fields)

    def carry(self, intake: Intake, apply: Apply, before: State | None, new: Reading) -> StoredCarried:
        assert isinstance(new.rows, Stacked)
        return carrying.carry(self.workers, intake, apply, before, new.rows.blocks)

    def rows_on(self, intake: Intake, state: State, day: dt.date) -> RowSet:
        return carrying.rows_on(self.workers, intake, state, day)

    def match(self, spec: Spec, members: Members, day: dt.date) -> Future:
        return merging.match(self.workers, spec, members, day)

    def close(self) -> None:
        self.workers.close()
