"""What the sensors ask of Dagster's history. A sensor that is evaluated in a test may have none."""

import time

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
    return {
        run.tags.get("dagster/partition", "")
        for run in active
        if run.job_name in (pipeline.job_name, pipeline.rebuild_job_name)
        or any(key.path[0] == pipeline.spec.name for key in run.asset_selection or ())
    }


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


def shown_results(instance: dg.DagsterInstance, check: dg.AssetCheckKey) -> dict[str | None, bool | None] | None:
    """By day, whether the UI shows the check as passed, or None if the day's last run did not get as far as that."""
    passed = {"SUCCEEDED": True, "FAILED": False}
    try:
        days = instance.event_log_storage.get_asset_check_partition_info([check])
    except (NotImplementedError, AttributeError):  # The call is not public, and Dagster+ refuses it.
        return None
    return {
        day.partition_key: passed.get(day.latest_execution_status.value) if day.is_current else None for day in days
    }
