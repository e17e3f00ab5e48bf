"""Running days and the UI from the command line."""

import datetime as dt
import functools
import os
import signal
import sys
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NoReturn

import dagster as dg

from merge_pipeline.orchestration.automation import job_name
from merge_pipeline.orchestration.build import definitions
from merge_pipeline.orchestration.instance import event_logs_held_open, open_instance
from merge_pipeline.orchestration.pipeline import Pipeline
from merge_pipeline.spec import Spec

LOCATION = "merge_pipeline"
_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def run_days(spec: Spec, store_location: str, days: Iterable[dt.date]) -> Iterator[tuple[dt.date, str | None]]:
    """Each day as it ends, with the reason if it failed."""
    job = definitions(spec, store_location, is_mounted=False).resolve_job_def(job_name(Pipeline(spec, store_location)))
    tags = {".dagster/repository": f"__repository__@{LOCATION}"}  # so that the job's page lists the run
    with open_instance(spec, store_location) as (instance, home):
        execute = functools.partial(job.execute_in_process, _QUIET, instance, raise_on_error=False, tags=tags)
        for day in days:
            with event_logs_held_open(home, run_id := str(uuid.uuid4())):
                result = execute(partition_key=str(day), run_id=run_id)
            reasons = [_reason(event) for event in result.get_step_failure_events()]
            yield day, None if result.success else "\n".join(dict.fromkeys(reasons)) or "the run was interrupted."


def serve(specs: Path, first_spec: Spec, store_location: str, port: int) -> NoReturn:
    """Become `dagster dev`."""
    with open_instance(first_spec, store_location) as (_, home):
        workspace = home / f"{LOCATION}_workspace.yaml"
    module = "merge_pipeline.orchestration.definitions"
    workspace.write_text(f"load_from:\n  - python_module: {{module_name: {module}, location_name: {LOCATION}}}\n")
    os.environ.update(
        DAGSTER_HOME=str(home), MERGE_PIPELINE_SPECS=str(specs.absolute()), MERGE_PIPELINE_STORE=store_location
    )
    python = [sys.executable, "-W", "ignore:Function `dev_command`"]
    options = ["-w", str(workspace), "-h", "127.0.0.1", "-p", str(port), "--log-level", "warning"]
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell starts background jobs with it ignored
    os.execv(sys.executable, [*python, "-m", "dagster", "dev", *options])


def _reason(event: dg.DagsterEvent) -> str:
    data = event.step_failure_data
    if data.user_failure_data and data.user_failure_data.description:
        return data.user_failure_data.description
    error = (data.error.cause or data.error) if data.error else None
    if error and error.cls_name in ("DagsterExecutionInterruptedError", "KeyboardInterrupt"):
        raise KeyboardInterrupt
    return f"{event.step_key}: {error.message.strip() if error else 'failed'} (the run's page in the UI has details)"
