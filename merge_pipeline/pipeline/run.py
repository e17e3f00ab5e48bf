"""What every step of one day's run works with."""

import contextlib
import datetime as dt
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from merge_pipeline.errors import MergeError
from merge_pipeline.pipeline.dependencies import Inputs
from merge_pipeline.pipeline.engines.embedded import EmbeddedEngine
from merge_pipeline.pipeline.engines.engine import Engine
from merge_pipeline.pipeline.fingerprints import match_version
from merge_pipeline.pipeline.stage_versions import draft_version
from merge_pipeline.records import fingerprint, paths
from merge_pipeline.records.days import Failure, Running
from merge_pipeline.spec import Spec
from merge_pipeline.steps import Context
from merge_pipeline.store.cache import cached_table
from merge_pipeline.store.fence import fenced
from merge_pipeline.store.ownership import claim
from merge_pipeline.store.store import Store


@dataclass(frozen=True)
class Run(Context):
    store: Store
    engine: Engine
    inputs: Inputs
    is_trial: bool
    built_from: Sequence[Any] = ()  # within an asset's steps, the records of the assets before it

    def cached(self, name: str, version: str, work: Callable[[], pa.Table]) -> pa.Table:
        version = fingerprint(version, match_version(self.spec), draft_version())
        return cached_table(self.store.folder, name, version, work)


@contextlib.contextmanager
def open_run(spec: Spec, store: Store, day: dt.date) -> Iterator[Run]:
    """A run that may write to the store. While its day is marked as running, `retain` prunes nothing."""
    with fenced(store.folder):
        claim(spec, store)
        store.folder.write(mark := paths.running(day), Running(since=time.time()))
        try:
            with _open(spec, store, day, is_trial=False) as run:
                yield run
        finally:
            store.folder.delete(mark)


def open_trial(spec: Spec, store: Store, day: dt.date) -> contextlib.AbstractContextManager[Run]:
    """A run on an overlay of the store, which needs no claim to it."""
    return _open(spec, store, day, is_trial=True)


@contextlib.contextmanager
def _open(spec: Spec, store: Store, day: dt.date, is_trial: bool) -> Iterator[Run]:
    with contextlib.closing(_engine(spec, store)) as engine:
        yield Run(spec, day, store, engine, Inputs(spec, store, day), is_trial)


def running_days(store: Store) -> list[dt.date]:
    """A killed run leaves its mark, so one counts only for an hour."""
    marks = {day: store.folder.read_cached(paths.running(day), Running) for day in store.days_in(paths.RUNNING)}
    return [day for day, mark in marks.items() if mark and time.time() - mark.since < 3600]


def record_failure(run: Run, message: str) -> None:
    # What failed the day, such as a full disk, may fail this too.
    with contextlib.suppress(MergeError, OSError):
        attempt = run.inputs.up_to(run.day).attempt(run.day)
        run.store.folder.write(paths.failure(run.day), Failure(attempt=attempt, message=message))


def _engine(spec: Spec, store: Store) -> Engine:
    if not spec.engine.is_sharded:
        return EmbeddedEngine(spec, store.folder)
    from merge_pipeline.pipeline.engines.sharded.engine import ShardedEngine

    return ShardedEngine(spec, store.folder)
