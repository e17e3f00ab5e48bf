"""A day too large for memory, on Dask. Only the sharding is here: each shard runs the embedded engine's own code."""

import datetime as dt

from merge_pipeline.days.run import DayRun
from merge_pipeline.spec import Spec
from merge_pipeline.store.store import Store


def new_run(spec: Spec, store: Store, day: dt.date) -> DayRun:
    """On the engine that the spec asks for. Dask is imported only then."""
    if spec.engine.is_sharded:
        from merge_pipeline.sharded.run import ShardedRun

        return ShardedRun(spec, store, day)
    return DayRun(spec, store, day)
