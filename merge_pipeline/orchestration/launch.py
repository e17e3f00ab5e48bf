"""Running days and the UI from the command line, on one Dagster instance, so that each sees the other's history."""

import contextlib
import datetime as dt
import os
import signal
import sqlite3
import sys
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NoReturn

import dagster as dg
import filelock

from merge_pipeline.orchestration.automation import job_name
from merge_pipeline.orchestration.build import definitions
from merge_pipeline.orchestration.pipeline import Pipeline
from merge_pipeline.spec import Spec

LOCATION = "merge_pipeline"
_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
_INSTANCE = """\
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


def dagster_home(spec: Spec, store_location: str) -> Path:
    if given := os.environ.get("DAGSTER_HOME"):
        return Path(given).expanduser().absolute()
    home = (spec.folder / "merge-store" if "://" in store_location else Path(store_location)) / ".dagster"
    home.mkdir(parents=True, exist_ok=True)
    # Creating an instance's databases is not safe from two processes at once.
    with filelock.FileLock(home / "setup.lock"):
        if not (home / "ready").exists():
            (home / "dagster.yaml").write_text(_INSTANCE.format(runs=min(os.cpu_count() or 1, 4)))
            dg.DagsterInstance.from_config(str(home)).dispose()
            (home / "ready").touch()
    return home


def run_days(spec: Spec, store_location: str, days: Sequence[dt.date]) -> Iterator[tuple[dt.date, str | None]]:
    """Each day as it ends, with the reason if it failed."""
    job = definitions(spec, store_location, is_mounted=False).resolve_job_def(job_name(Pipeline(spec, store_location)))
    tags = {".dagster/repository": f"__repository__@{LOCATION}"}  # so that the job's page lists the run
    home = dagster_home(spec, store_location)
    with dg.DagsterInstance.from_config(str(home)) as instance:
        for day in days:
            with _held_open(home / "history" / "runs", run_id := str(uuid.uuid4())):
                result = job.execute_in_process(
                    _QUIET, instance, str(day), raise_on_error=False, run_id=run_id, tags=tags
                )
            reasons = [_reason(event) for event in result.get_step_failure_events()]
            yield day, None if result.success else "\n".join(dict.fromkeys(reasons)) or "the run was interrupted."


@contextlib.contextmanager
def _held_open(event_logs: Path, run_id: str) -> Iterator[None]:
    """Dagster connects to SQLite anew for each event, and SQLite rewrites its file whenever the last connection
    closes. An idle one prevents that, and saves a third of a small day's time."""
    with contextlib.ExitStack() as connections:
        for name in ("index", run_id) if (event_logs / "index.db").exists() else ():
            idle = connections.enter_context(contextlib.closing(sqlite3.connect(event_logs / f"{name}.db", timeout=30)))
            idle.executescript("PRAGMA journal_mode = WAL; SELECT count(*) FROM sqlite_master")
        yield


def serve(specs: Path, store_location: str, home: Path, port: int) -> NoReturn:
    """Become `dagster dev`."""
    workspace = home / "workspace.yaml"
    module = "merge_pipeline.orchestration.definitions"
    workspace.write_text(f"load_from:\n  - python_module: {{module_name: {module}, location_name: {LOCATION}}}\n")
    settings = {"DAGSTER_HOME": home, "MERGE_PIPELINE_SPECS": specs.absolute(), "MERGE_PIPELINE_STORE": store_location}
    command = [
        sys.executable,
        "-W",
        "ignore:Function `dev_command`",
        "-m",
        "dagster",
        "dev",
        "-w",
        str(workspace),
        "-h",
        "127.0.0.1",
        "-p",
        str(port),
    ]
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell starts background jobs with it ignored
    os.execve(
        sys.executable, [*command, "--log-level", "warning"], os.environ | {k: str(v) for k, v in settings.items()}
    )


def _reason(event: dg.DagsterEvent) -> str:
    data = event.step_failure_data
    if data.user_failure_data and data.user_failure_data.description:
        return data.user_failure_data.description
    error = (data.error.cause or data.error) if data.error else None
    if error and error.cls_name in ("DagsterExecutionInterruptedError", "KeyboardInterrupt"):
        raise KeyboardInterrupt
    return f"{event.step_key}: {error.message.strip() if error else 'failed'} (the run's page in the UI has details)"
