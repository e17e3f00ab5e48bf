"""The Dagster instance that `run` and `ui` share, so that each sees the other's history."""

import contextlib
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path

import dagster as dg
import filelock

from merge_pipeline.spec import Spec
from merge_pipeline.store.store import history_folder

_SETTINGS = """\
telemetry:
  enabled: false
concurrency:
  runs:
    max_concurrent_runs: {runs}
run_coordinator:
  module: dagster.core.run_coordinator
  class: QueuedRunCoordinator
  config:
    dequeue_interval_seconds: 1
"""


@contextlib.contextmanager
def open_instance(spec: Spec, store_location: str) -> Iterator[tuple[dg.DagsterInstance, Path]]:
    """The user's, if DAGSTER_HOME is set, or else our own."""
    if given := os.environ.get("DAGSTER_HOME"):
        home = Path(given).expanduser().absolute()
        with dg.DagsterInstance.from_config(str(home)) as instance:
            yield instance, home
        return
    home = history_folder(spec, store_location)
    home.mkdir(parents=True, exist_ok=True)
    # Creating an instance's databases is not safe from two processes at once.
    with filelock.FileLock(home / "setup.lock"):
        settings = home / "dagster.yaml"
        if not settings.exists() or not settings.stat().st_size:
            settings.write_text(_SETTINGS.format(runs=min(os.cpu_count() or 1, 4)))
        instance = dg.DagsterInstance.from_config(str(home))
        _fail_killed_runs(instance)
    with instance:
        yield instance, home


def _fail_killed_runs(instance: dg.DagsterInstance) -> None:
    """They would show as running for ever, and keep their places in the queue."""
    for run in instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED])):
        starts = [entry.dagster_event for entry in instance.all_logs(run.run_id, dg.DagsterEventType.RUN_START)]
        if not any(start and start.pid and _is_alive(start.pid) for start in starts):
            instance.report_run_failed(run, "The run's process is gone.")


def _is_alive(pid: int) -> bool:
    if os.name != "posix":  # where signal 0 is not just a question
        return True
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True


@contextlib.contextmanager
def event_logs_held_open(home: Path, run_id: str) -> Iterator[None]:
    """Dagster connects anew for each event, and SQLite tidies its file whenever the last connection closes."""
    logs = home / "history" / "runs"
    with contextlib.ExitStack() as connections:
        for name in ("index", run_id) if (logs / "index.db").exists() else ():
            idle = connections.enter_context(contextlib.closing(sqlite3.connect(logs / f"{name}.db", timeout=30)))
            idle.executescript("PRAGMA journal_mode = WAL; SELECT count(*) FROM sqlite_master")
        yield
