"""The daily job and its schedule, and the job that rebuilds every day that is out of date."""

import datetime as dt
import zoneinfo
from collections.abc import Callable
from typing import Any

import dagster as dg

from merge_pipeline.orchestration import history, upstream
from merge_pipeline.orchestration.pipeline import Pipeline
from merge_pipeline.orchestration.running import run_days
from merge_pipeline.pipeline.status import Backlog
from merge_pipeline.wording import counted


def daily_job(pipeline: Pipeline, assets: list[dg.AssetsDefinition]) -> Any:
    return dg.define_asset_job(
        pipeline.job_name,
        selection=dg.AssetSelection.assets(*assets),
        description=f"Merge one day of {pipeline.spec.name}.",
        executor_def=dg.in_process_executor,
    )


def daily_schedule(pipeline: Pipeline) -> dg.ScheduleDefinition:
    spec = pipeline.spec

    @dg.schedule(
        name=pipeline.name("schedule"),
        cron_schedule=spec.schedule.cron,
        execution_timezone=spec.timezone,
        job_name=pipeline.job_name,
        default_status=dg.DefaultScheduleStatus.RUNNING if spec.is_scheduled else dg.DefaultScheduleStatus.STOPPED,
    )
    def schedule(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        day = scheduled_day(pipeline, context.scheduled_execution_time)
        if not spec.start_date <= day <= (spec.end_date or day):
            return dg.SkipReason(f"{day} is outside the spec's start_date and end_date.")
        return dg.RunRequest(run_key=str(day), partition_key=str(day))

    return schedule


def scheduled_day(pipeline: Pipeline, tick: dt.datetime) -> dt.date:
    """A project's own partitions may not have a day until it is over. Then it is the last that they have."""
    spec = pipeline.spec
    partitions = pipeline.given_partitions
    day = tick.astimezone(zoneinfo.ZoneInfo(spec.timezone)).date() - dt.timedelta(spec.schedule.days_back)
    if not partitions:
        return day
    with dg.partition_loading_context(effective_dt=tick):
        return min(day, dt.date.fromisoformat(partitions.get_last_partition_key() or str(dt.date.min)))


def rebuild_job(pipeline: Pipeline, standalone_job: Callable[[], dg.JobDefinition]) -> dg.JobDefinition:
    """Each day is a run of the daily job. They go in order, since one can show that the next ones are current."""
    missing = dg.Field(bool, default_value=False, description="Also build the days that have never been tried.")

    @dg.op(name=pipeline.name("rebuild_days"), config_schema={"missing": missing}, out=dg.Out(dg.Nothing))
    def rebuild(context: dg.OpExecutionContext) -> None:
        if pipeline.fault:
            raise dg.Failure(pipeline.fault, allow_retries=False)
        if earlier := history.earlier_rebuild(pipeline, context.instance, context.run.run_id):
            context.log.info(f"The run {earlier[:8]} is rebuilding these days already, so this one leaves them to it.")
            return
        job = context.repository_def.get_job(pipeline.job_name) if context.run.job_code_origin else standalone_job()
        with pipeline.marked_alive(context.run.run_id):
            _rebuild(pipeline, context, job)

    @dg.job(
        name=pipeline.rebuild_job_name,
        description=f"Rebuild the days of {pipeline.spec.name} that are out of date, failed or damaged.",
        executor_def=dg.in_process_executor,
    )
    def job() -> None:
        rebuild()

    return job


def _rebuild(pipeline: Pipeline, context: dg.OpExecutionContext, job: dg.JobDefinition) -> None:
    instance = context.instance
    days = pipeline.days() if context.op_config["missing"] else pipeline.tried_days()
    backlog = Backlog(pipeline.spec, pipeline.store(), days or [pipeline.spec.start_date])
    # Dagster alone knows of partitions that the store has not taken in, and of days whose last run failed.
    first_unseen = min(upstream.unseen(pipeline, instance, backlog.inputs), default=dt.date.max)
    outdated = {day for day in days if day >= first_unseen or day in backlog.days}
    needed = sorted(outdated | _shown_as_failed(pipeline, instance, pipeline.days()))
    context.log.info(f"{counted(len(needed), 'day')} to look at.")

    def has_its_turn(day: dt.date) -> bool:
        """Another run may have taken the day on since."""
        if str(day) in history.days_being_built(pipeline, instance):
            context.log.info(f"{day} is left to another run.")
            return False
        is_outdated = day in outdated and (day >= first_unseen or backlog.still_needs(day))
        return is_outdated or bool(_shown_as_failed(pipeline, instance, [day]))

    tags = {name: value for name, value in context.run.tags.items() if name == ".dagster/repository"}
    failures = []
    for day, failure in run_days(job, instance, filter(has_its_turn, needed), tags, until=max(needed, default=None)):
        context.log.info(f"{day} failed: {failure}" if failure else f"{day} is rebuilt.")
        failures += [f"{day}: {failure}"] if failure else []
    if failures:
        raise dg.Failure("\n".join(failures), allow_retries=False)


def _shown_as_failed(pipeline: Pipeline, instance: dg.DagsterInstance, days: list[dt.date]) -> set[dt.date]:
    """A day whose last run failed is red in the UI, even if its publication still holds."""
    keys = [str(day) for day in days]
    shown = (
        instance.get_status_by_partition(pipeline.key(one), keys, pipeline.partitions) or {}
        for one in pipeline.asset_names
    )
    failed = (day for of_asset in shown for day, status in of_asset.items() if status and status.value == "FAILED")
    return set(map(dt.date.fromisoformat, failed))
