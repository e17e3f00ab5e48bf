"""A day's run on Dask, where matching and survivorship are one step each."""

import datetime as dt

from merge_pipeline.days.run import DayRun, refuse_blocked
from merge_pipeline.sharded import merging
from merge_pipeline.sharded.engine import ShardedEngine
from merge_pipeline.sharded.workers import Future, Workers
from merge_pipeline.spec import Spec
from merge_pipeline.store.store import Store


class ShardedRun(DayRun):
    def __init__(self, spec: Spec, store: Store, day: dt.date) -> None:
        super().__init__(spec, store, day)
        self.workers = Workers(spec, store.folder)
        self.engine = ShardedEngine(self.workers)

    def match(self) -> Future:
        return self.engine.match(self.spec, self.members, self.day)

    def decide(self) -> Future:
        refuse_blocked(self.clusters_day.checks)
        return merging.decide(self.workers, self.spec, self.members, self.day, self.clusters_day)
