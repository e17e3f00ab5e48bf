"""What the sensors ask of Dagster's history. A sensor that is evaluated in a test may have none."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import dagster as dg

from merge_pipeline.orchestration.pipeline import Pipeline
from merge_pipeline.orchestration.running import UNTIL_TAG

TRIES = 3
_SECONDS_BETWEEN_DAYS = 30
_ACTIVE = [dg.DagsterRunStatus.QUEUED, dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED]


def instance_of(context: dg.SensorEvaluationContext) -> dg.DagsterInstance | None:
    try:
        return context.instance
    except dg.DagsterInvariantViolationError:
        return None


def next_run_key(instance: dg.DagsterInstance, run_key: str) -> str | None:
    """Dagster launches a key once. A day that fails says so in the store, so one that is still asked for was killed."""
    for key in [run_key, *(f"{run_key}, try {number}" for number in range(2, TRIES + 1))]:
        runs = instance.get_runs(dg.RunsFilter(tags={"dagster/run_key": key}), limit=1)
        if not runs or not runs[0].is_finished:
            return key
        if not runs[0].is_failure:
            break
    return None


def days_being_built(pipeline: Pipeline, instance: dg.DagsterInstance) -> set[str]:
    active = instance.get_runs(dg.RunsFilter(statuses=_ACTIVE))
    return {run.tags.get("dagster/partition", "") for run in active if _builds(pipeline, run)}


def is_the_days_last(pipeline: Pipeline, instance: dg.DagsterInstance, run: dg.DagsterRun) -> bool:
    newest_first = instance.get_runs(dg.RunsFilter(tags={"dagster/partition": run.tags["dagster/partition"]}))
    return next((one.run_id for one in newest_first if _builds(pipeline, one)), None) == run.run_id


def _builds(pipeline: Pipeline, run: dg.DagsterRun) -> bool:
    is_own_job = run.job_name in (pipeline.job_name, pipeline.rebuild_job_name)
    return is_own_job or any(key.path[0] == pipeline.spec.name for key in run.asset_selection or ())


def earlier_rebuild(pipeline: Pipeline, instance: dg.DagsterInstance, than: str | None = None) -> str | None:
    """The id of a run of the rebuild job that is under way, if it was launched before that one."""
    newest_first = instance.get_runs(dg.RunsFilter(job_name=pipeline.rebuild_job_name, statuses=_ACTIVE))
    return next((run.run_id for run in newest_first[-1:] if run.run_id != than), None)


def is_between_days(pipeline: Pipeline, instance: dg.DagsterInstance) -> bool:
    """Whether the last run was one of a series, such as `run --to`, whose next is about to start."""
    return any(
        last.dagster_run.tags.get(UNTIL_TAG) not in (None, last.dagster_run.tags.get("dagster/partition"))
        and time.time() - (last.end_time or time.time()) < _SECONDS_BETWEEN_DAYS
        for last in instance.get_run_records(dg.RunsFilter(job_name=pipeline.job_name), limit=1)
    )


def is_schedule_on(pipeline: Pipeline, instance: dg.DagsterInstance | None) -> bool:
    """The switch in the UI overrules the spec."""
    for state in instance.all_instigator_state() if instance and instance.schedule_storage else ():
        if state.instigator_name == pipeline.name("schedule") and state.status.value != "DECLARED_IN_CODE":
            return state.is_running
    return pipeline.spec.is_scheduled


class Shown(NamedTuple):
    """A check's latest result for a day."""

    passed: bool | None  # None if the day's last run did not get as far as the check
    run_id: str
    has_run: bool


ShownResults = dict[tuple[dg.AssetCheckKey, str | None], Shown]  # by check and day


def shown_results(instance: dg.DagsterInstance, checks: Sequence[dg.AssetCheckKey]) -> ShownResults | None:
    passed = {"SUCCEEDED": True, "FAILED": False}
    try:
        found = instance.event_log_storage.get_asset_check_partition_info(checks)
    except (NotImplementedError, AttributeError):  # The call is not public, and Dagster+ refuses it.
        return None
    return {
        (one.check_key, one.partition_key): Shown(
            passed.get(one.latest_execution_status.value) if one.is_current else None,
            one.latest_planned_run_id,
            one.latest_execution_status.value in passed,
        )
        for one in found
    }
