"""The job, and what launches it."""

import datetime as dt
import zoneinfo
from typing import Any

import dagster as dg

from merge_pipeline.orchestration.pipeline import Pipeline


def job_name(pipeline: Pipeline) -> str:
    return pipeline.name("daily")


def daily_job(pipeline: Pipeline, assets: list[dg.AssetsDefinition]) -> Any:
    return dg.define_asset_job(
        job_name(pipeline),
        selection=dg.AssetSelection.assets(*assets),
        description=f"Merge one day of {pipeline.spec.name}.",
        executor_def=dg.in_process_executor,
    )


def daily_schedule(pipeline: Pipeline) -> dg.ScheduleDefinition:
    spec = pipeline.spec
    hour, minute = map(int, spec.schedule.at.split(":"))

    @dg.schedule(
        name=pipeline.name("schedule"),
        cron_schedule=f"{minute} {hour} * * *",
        execution_timezone=spec.timezone,
        job_name=job_name(pipeline),
        default_status=dg.DefaultScheduleStatus.RUNNING if spec.is_scheduled else dg.DefaultScheduleStatus.STOPPED,
    )
    def schedule(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        today = context.scheduled_execution_time.astimezone(zoneinfo.ZoneInfo(spec.timezone)).date()
        day = today - dt.timedelta(spec.schedule.days_back)
        if not spec.start_date <= day <= (spec.end_date or day):
            return dg.SkipReason(f"{day} is outside the spec's start_date and end_date.")
        return dg.RunRequest(run_key=str(day), partition_key=str(day))

    return schedule
