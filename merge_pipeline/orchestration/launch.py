"""Running days and the UI from the command line."""

import contextlib
import datetime as dt
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NoReturn

import dagster as dg

from merge_pipeline.orchestration import running
from merge_pipeline.orchestration.build import standalone_job
from merge_pipeline.orchestration.instance import LOCATION, REPOSITORY_TAG, fail_unstarted_runs, open_instance
from merge_pipeline.spec import Spec

RunDay = Callable[[Spec, str, dt.date, dt.date], running.Failure | None]


@contextlib.contextmanager
def day_runner(spec: Spec, store_location: str) -> Iterator[RunDay]:
    """For that spec, and for others in the same history. The caller sees to it that parents go first."""
    jobs: dict[str, dg.JobDefinition] = {}
    tags = REPOSITORY_TAG | {running.PARENTS_TRIED_TAG: "true"}

    def run_day(one: Spec, location: str, day: dt.date, until: dt.date) -> running.Failure | None:
        if one.name not in jobs:
            jobs[one.name] = standalone_job(one, location)
        return running.run_day(jobs[one.name], instance, day, tags, until)

    with open_instance(spec, store_location) as (instance, _):
        yield run_day


def serve(specs: Path, first_spec: Spec, store_location: str, port: int) -> NoReturn:
    """Become `dagster dev`."""
    with open_instance(first_spec, store_location) as (instance, home):
        fail_unstarted_runs(instance)
        workspace = home / f"{LOCATION}_workspace.yaml"
    module = "merge_pipeline.orchestration.definitions"
    workspace.write_text(f"load_from:\n  - python_module: {{module_name: {module}, location_name: {LOCATION}}}\n")
    os.environ.update(
        DAGSTER_HOME=str(home), MERGE_PIPELINE_SPECS=str(specs.absolute()), MERGE_PIPELINE_STORE=store_location
    )
    python = [sys.executable, "-W", "ignore:Function `dev_command`"]
    options = ["-w", str(workspace), "-h", "127.0.0.1", "-p", str(port), "--log-level", "warning"]
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell starts background jobs with it ignored
    command = [*python, "-m", "dagster", "dev", *options]
    if os.name == "nt":  # where exec starts another process, and gives the terminal back while that runs
        signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C reaches the other too, and it takes a while to stop
        sys.exit(subprocess.call(command))
    os.execv(sys.executable, command)
