"""The job, and what launches it."""

import datetime as dt
import json
import zoneinfo
from typing import Any

import dagster as dg

from merge_pipeline.inputs.day_inputs import Inputs
from merge_pipeline.orchestration.pipeline import Pipeline
from merge_pipeline.upkeep.status import statuses

# The first days that are rebuilt often show that the others are current after all.
DAYS_A_TICK = 20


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


def late_files_sensor(pipeline: Pipeline) -> dg.SensorDefinition:
    spec = pipeline.spec

    @dg.sensor(
        name=pipeline.name("late_files"),
        description="Rebuilds the days that a late or corrected file has put out of date.",
        job_name=job_name(pipeline),
        minimum_interval_seconds=60,
        default_status=dg.DefaultSensorStatus.RUNNING if spec.is_scheduled else dg.DefaultSensorStatus.STOPPED,
    )
    def sensor(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        store = pipeline.store()
        inputs = Inputs(spec, store, spec.last_day())
        # A file counts as complete when it is the same at two ticks in a row.
        pending, seen_before = inputs.pending_files(), json.loads(context.cursor or "[]")
        growing_since = min((date for stamp, date in pending.items() if stamp not in seen_before), default=dt.date.max)
        days = [day for day in spec.days() if day < growing_since]
        requests = [
            dg.RunRequest(run_key=status.retry_key, partition_key=str(status.day))
            for status in statuses(inputs.up_to(max(days, default=dt.date.min)), days)
            if status.retry_key
        ][:DAYS_A_TICK]
        waiting = "Waiting to see whether new files have stopped growing." if growing_since < dt.date.max else None
        skip_reason = None if requests else waiting or "No late or corrected file."
        return dg.SensorResult(requests, skip_reason, cursor=json.dumps(list(pending)))

    return sensor
