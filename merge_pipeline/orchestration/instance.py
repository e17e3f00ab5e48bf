"""The Dagster instance that `run` and `ui` share, so that each sees the other's history."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import dagster as dg
import filelock
import yaml
from dagster._core.instance.ref import InstanceRef

from merge_pipeline.orchestration.event_log import OpenEventLog
from merge_pipeline.spec import Spec
from merge_pipeline.store.store import history_folder

LOCATION = "merge_pipeline"
REPOSITORY_TAG = {".dagster/repository": f"__repository__@{LOCATION}"}  # by which a job's page finds its runs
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
run_monitoring:
  enabled: true
"""


@contextlib.contextmanager
def open_instance(spec: Spec, store_location: str) -> Iterator[tuple[dg.DagsterInstance, Path]]:
    """The user's, if DAGSTER_HOME is set, or else our own."""
    if given := os.environ.get("DAGSTER_HOME"):
        home = Path(given).expanduser().absolute()
        with _instance_in(home) as instance:
            yield instance, home
        return
    home = history_folder(spec, store_location)
    home.mkdir(parents=True, exist_ok=True)
    # Creating an instance's databases is not safe from two processes at once.
    with filelock.FileLock(home / "setup.lock"):
        settings = home / "dagster.yaml"
        if not settings.exists() or not settings.stat().st_size:
            settings.write_text(_SETTINGS.format(runs=min(os.cpu_count() or 1, 4)))
        instance = _instance_in(home)
        _fail_killed_runs(instance)
    with instance:
        yield instance, home


def fail_unstarted_runs(instance: dg.DagsterInstance) -> None:
    """For when the UI starts. Runs that the last one was launching or stopping would hold the queue for ever."""
    statuses = [dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.CANCELING]
    for run in instance.get_runs(dg.RunsFilter(statuses=statuses, tags=REPOSITORY_TAG)):
        instance.report_run_failed(run, f"The UI was stopped while this run was {run.status.value.lower()}.")


def _instance_in(home: Path) -> dg.DagsterInstance:
    settings = home / "dagster.yaml"
    if {"storage", "event_log_storage"} & set((settings.exists() and yaml.safe_load(settings.read_bytes())) or ()):
        return dg.DagsterInstance.from_config(str(home))
    event_log = {"module": OpenEventLog.__module__, "class": OpenEventLog.__name__}
    overrides: dict[str, object] = {"event_log_storage": event_log | {"config": {"base_dir": f"{home}/history/runs"}}}
    # Our runs print nothing, and capturing that starts four processes for each.
    overrides["compute_logs"] = {
        "module": "dagster._core.storage.noop_compute_log_manager",
        "class": "NoOpComputeLogManager",
    }
    return dg.DagsterInstance.from_ref(InstanceRef.from_dir(str(home), overrides=overrides))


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
