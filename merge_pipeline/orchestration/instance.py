"""The Dagster instance that `run` and `ui` share, so that each sees the other's history."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import dagster as dg
import filelock
import yaml

from merge_pipeline.orchestration.killed_runs import fail_killed_runs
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
