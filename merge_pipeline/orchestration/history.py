"""What the sensors ask of Dagster's history. A sensor that is evaluated in a test may have none."""

import time

import dagster as dg
from dagster._core.definitions.run_request import InstigatorType
from dagster._core.scheduler.instigation import InstigatorStatus

from merge_pipeline.orchestration.pipeline import Pipeline
from merge_pipeline.orchestration.running import UNTIL_TAG

TRIES = 3
_SECONDS_BETWEEN_DAYS = 30
_ACTIVE = [dg.DagsterRunStatus.QUEUED, dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED]


def has_instance(context: dg.SensorEvaluationContext) -> bool:
    try:
        return bool(context.instance)
    except dg.DagsterInvariantViolationError:
        return False


def next_run_key(context: dg.SensorEvaluationContext, run_key: str) -> str | None:
    """Dagster launches a key once. A day that fails says so in the store, so one that is still asked for was killed."""
    if not has_instance(context):
        return run_key
    for key in [run_key, *(f"{run_key}, try {number}" for number in range(2, TRIES + 1))]:
        tags = {"dagster/run_key": key, "dagster/sensor_name": context.sensor_name}
        runs = context.instance.get_runs(dg.RunsFilter(tags=tags), limit=1)
        if not runs or not runs[0].is_finished:
            return key
        if not runs[0].is_failure:
            break
    return None


def is_busy(pipeline: Pipeline, context: dg.SensorEvaluationContext) -> bool:
    """Whether some days of the spec are being built, or a series of days is between two of its runs."""
    if not has_instance(context):
        return False
    jobs, golden = (pipeline.job_name, pipeline.name("rebuild_outdated")), pipeline.key("golden")
    active = context.instance.get_runs(dg.RunsFilter(statuses=_ACTIVE))
    if any(run.job_name in jobs or golden in (run.asset_selection or ()) for run in active):
        return True
    return any(
        last.dagster_run.tags.get(UNTIL_TAG) not in (None, last.dagster_run.tags.get("dagster/partition"))
        and time.time() - (last.end_time or time.time()) < _SECONDS_BETWEEN_DAYS
        for last in context.instance.get_run_records(dg.RunsFilter(job_name=pipeline.job_name), limit=1)
    )


def is_schedule_on(pipeline: Pipeline, context: dg.SensorEvaluationContext) -> bool:
    """The switch in the UI overrules the spec."""
    has_switches = has_instance(context) and context.instance.schedule_storage
    for state in context.instance.all_instigator_state(instigator_type=InstigatorType.SCHEDULE) if has_switches else ():
        if state.instigator_name == pipeline.name("schedule") and state.status != InstigatorStatus.DECLARED_IN_CODE:
            return state.is_running
    return pipeline.spec.is_scheduled
