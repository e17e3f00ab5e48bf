"""The engine whose work is done by Dask's workers."""

import datetime as dt
import functools
from collections.abc import Callable, Collection, Sequence

from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.pipeline.engines.engine import P, R, Reading
from merge_pipeline.pipeline.engines.sharded import carrying, merging, reading
from merge_pipeline.pipeline.engines.sharded.workers import OnWorker, Workers
from merge_pipeline.pipeline.snapshots.history import SnapshotFile
from merge_pipeline.pipeline.snapshots.reader import SnapshotReader
from merge_pipeline.records.days import ClustersDay
from merge_pipeline.records.sources import State
from merge_pipeline.records.tables import RowSet
from merge_pipeline.sources.members import Members
from merge_pipeline.spec import Spec
from merge_pipeline.store.folder import Folder
from merge_pipeline.survivorship.merged import Merged


class ShardedEngine:
    def __init__(self, spec: Spec, folder: Folder) -> None:
        self.spec = spec
        self.workers = Workers(spec, folder)

    def call(self, work: Callable[P, R], *arguments: P.args, **named: P.kwargs) -> R:
        return self.workers.result(self.workers.start(functools.partial(work, **named), *arguments))

    def read(self, reader: SnapshotReader, files: Sequence[SnapshotFile], earlier_fields: Collection[str]) -> Reading:
        cleaned, blocks = reading.read_snapshot(self.workers, reader, files, earlier_fields)
        return Reading(cleaned, functools.partial(carrying.carry, self.workers, reader, blocks))

    def rows_on(self, reader: SnapshotReader, state: State, day: dt.date) -> RowSet:
        return carrying.rows_on(self.workers, reader, state, day)

    def match(self, members: Members, day: dt.date) -> OnWorker[Clusters]:
        return OnWorker(self.workers, merging.match_shards(self.workers, self.spec, members, day))

    def choose_values(self, clusters: ClustersDay, day: dt.date) -> OnWorker[Merged]:
        return OnWorker(self.workers, merging.decide_shards(self.workers, self.spec, clusters, day))

    def close(self) -> None:
        self.workers.close()
