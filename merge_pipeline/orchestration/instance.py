"""The Dagster instance that `run` and `ui` share, so that each sees the other's history.

A run that was killed would show there as running for ever, and a process id says nothing in another container. So a
run holds a lock on a file beside the history, which the system lets go when its process ends.
"""

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path

import dagster as dg
import filelock
import yaml

from merge_pipeline.orchestration.private import private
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
_SECONDS_TO_TAKE_THE_LOCK = 600


@contextlib.contextmanager
def open_instance(spec: Spec, store_location: str) -> Iterator[tuple[dg.DagsterInstance, Path]]:
    """The user's, if DAGSTER_HOME is set, or else our own."""
    if given := os.environ.get("DAGSTER_HOME"):
        home = Path(given).expanduser().absolute()
        with _instance_in(home) as instance:
            yield instance, home
        return
    home = history_folder(spec.folder, store_location)
    home.mkdir(parents=True, exist_ok=True)
    # Creating an instance's databases is not safe from two processes at once.
    with filelock.FileLock(home / "setup.lock"):
        settings = home / "dagster.yaml"
        if not settings.exists() or not settings.stat().st_size:
            settings.write_text(_SETTINGS.format(runs=min(os.cpu_count() or 1, 4)))
        instance = _instance_in(home)
        fail_killed_runs(instance, home)
    with instance:
        yield instance, home


def fail_unstarted_runs(instance: dg.DagsterInstance) -> None:
    """For when the UI starts. Runs that the last one was launching or stopping would hold the queue for ever."""
    statuses = [dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.CANCELING]
    for run in instance.get_runs(dg.RunsFilter(statuses=statuses, tags=REPOSITORY_TAG)):
        instance.report_run_failed(run, f"The UI was stopped while this run was {run.status.value.lower()}.")


def _instance_in(home: Path) -> dg.DagsterInstance:
    settings = home / "dagster.yaml"
    has_own_storage = {"storage", "event_log_storage"} & set(
        (settings.exists() and yaml.safe_load(settings.read_bytes())) or ()
    )
    if has_own_storage or not (references := private("InstanceRef")):
        return dg.DagsterInstance.from_config(str(home))
    try:
        from merge_pipeline.orchestration.event_log import OpenEventLog

        event_log = {"module": OpenEventLog.__module__, "class": OpenEventLog.__name__}
        overrides = {
            "event_log_storage": event_log | {"config": {"base_dir": f"{home}/history/runs"}},
            # Our runs print nothing, and capturing that starts four processes for each.
            "compute_logs": {
                "module": "dagster._core.storage.noop_compute_log_manager",
                "class": "NoOpComputeLogManager",
            },
        }
        return dg.DagsterInstance.from_ref(references.from_dir(str(home), overrides=overrides))
    except (ImportError, AttributeError, TypeError):  # These only save time, and need parts that are not public.
        return dg.DagsterInstance.from_config(str(home))


@contextlib.contextmanager
def marked_alive(home: Path, run_id: str) -> Iterator[None]:
    """`home` is our own history's folder. Without one, the run is for its own instance to look after."""
    if not home.is_dir():
        yield
        return
    mark, lock = _files(home, run_id)
    mark.parent.mkdir(exist_ok=True)
    with contextlib.ExitStack() as held:
        with contextlib.suppress(filelock.Timeout):  # where each op has a process, and another has the lock
            held.enter_context(filelock.FileLock(lock, timeout=0))
            held.callback(_unlink, mark, lock)
            mark.touch()
        yield


def fail_killed_runs(instance: dg.DagsterInstance, home: Path) -> None:
    for run in instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED])):
        if _is_killed(instance, home, run.run_id):
            instance.report_run_failed(run, "The run's process is gone.")
            _unlink(*_files(home, run.run_id))


def _is_killed(instance: dg.DagsterInstance, home: Path, run_id: str) -> bool:
    mark, lock = _files(home, run_id)
    if not mark.exists():  # It is just starting or just ending, or was killed then.
        last_event = max((entry.timestamp for entry in instance.all_logs(run_id)), default=time.time())
        return time.time() - last_event > _SECONDS_TO_TAKE_THE_LOCK
    with contextlib.suppress(filelock.Timeout), filelock.FileLock(lock, timeout=0):
        return mark.exists()
    return False


def _files(home: Path, run_id: str) -> tuple[Path, Path]:
    return home / "running" / run_id, home / "running" / f"{run_id}.lock"


def _unlink(*files: Path) -> None:
    for file in files:
        with contextlib.suppress(OSError):  # Windows deletes no file that is open
            file.unlink()
