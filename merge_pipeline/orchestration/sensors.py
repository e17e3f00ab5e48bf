"""The sensors: they show which days are out of date, rebuild those that a file has changed, and build missed ones."""

import datetime as dt
import itertools
import json
from collections.abc import Callable

import dagster as dg

from merge_pipeline.errors import MergeError
from merge_pipeline.orchestration import history, upstream
from merge_pipeline.orchestration.jobs import scheduled_day
from merge_pipeline.orchestration.pipeline import Pipeline
from merge_pipeline.orchestration.status_check import STILL_READING, show_status
from merge_pipeline.pipeline.dependencies import Inputs
from merge_pipeline.pipeline.status import statuses
from merge_pipeline.pipeline.watching import note_checksums, tried_statuses
from merge_pipeline.records import fingerprint
from merge_pipeline.spec.environment import without_secrets

# The first days that are rebuilt often show that the others are current after all.
DAYS_A_TICK = 20
Look = Callable[[Pipeline, dg.DagsterInstance | None, str | None], dg.SensorResult]  # the last is the cursor


def sensors(pipeline: Pipeline) -> list[dg.SensorDefinition]:
    is_scheduled = pipeline.spec.is_scheduled
    return [
        _sensor(pipeline, "status", "Shows which days are out of date, in the check up_to_date.", show_status, True),
        _sensor(pipeline, "late_files", "Rebuilds the days that a new file affects.", rebuild_late, is_scheduled),
        _sensor(pipeline, "missed_days", "Builds the days that the schedule has missed.", build_missed, True),
        *([_killed_runs(pipeline)] if pipeline.spec.notify else []),
    ]


def rebuild_late(pipeline: Pipeline, instance: dg.DagsterInstance | None, cursor: str | None) -> dg.SensorResult:
    if instance and (history.earlier_rebuild(pipeline, instance) or history.is_between_days(pipeline, instance)):
        return dg.SensorResult(skip_reason="Waiting for other runs.")
    being_built = history.days_being_built(pipeline, instance) if instance else set()
    inputs = Inputs(pipeline.spec, pipeline.store(), pipeline.spec.last_day())
    # A file counts as complete when it is the same at two ticks in a row.
    pending = inputs.pending_files()
    seen_before = json.loads(cursor or "[]")
    growing_since = min((date for stamp, date in pending.items() if stamp not in seen_before), default=dt.date.max)
    days = [day for day in pipeline.tried_days() if day < growing_since]
    if not note_checksums(inputs, until := max(days, default=dt.date.min)):
        return dg.SensorResult(skip_reason=STILL_READING, cursor=json.dumps(list(pending)))
    found = tried_statuses(inputs.up_to(until), days).values()
    run_keys = {status.day: status.retry_key for status in found if status.retry_key}
    if instance and (unseen := upstream.unseen(pipeline, instance, inputs)):
        # One run takes the partitions in. The later days then show as out of date, if they are.
        for day in [day for day in days if day >= min(unseen)][:1]:
            run_keys[day] = fingerprint(day, [one for date, one in unseen.items() if date <= day])
    requests = _requests(instance, {day: key for day, key in run_keys.items() if str(day) not in being_built})
    waiting = "Waiting to see whether new files have stopped growing." if growing_since < dt.date.max else None
    skip_reason = None if requests else waiting or "No late or corrected file."
    return dg.SensorResult(requests, skip_reason, cursor=json.dumps(list(pending)))


def build_missed(pipeline: Pipeline, instance: dg.DagsterInstance | None, cursor: str | None) -> dg.SensorResult:
    """Dagster's scheduler makes up only for its last tick. The cursor has the first day that the schedule owed."""
    if not history.is_schedule_on(pipeline, instance):
        return dg.SensorResult(skip_reason="The schedule is off.", cursor="{}")
    store = pipeline.store()
    due = scheduled_day(pipeline, pipeline.spec.last_tick())
    before = json.loads(cursor or "{}")
    now = {"first": before.get("first", str(due + dt.timedelta(1))), "due": str(due)}
    if instance and (history.days_being_built(pipeline, instance) or history.is_between_days(pipeline, instance)):
        return dg.SensorResult(skip_reason="Waiting for other runs.", cursor=json.dumps(now))
    first = min([dt.date.fromisoformat(now["first"]), *store.tried_days()[:1]])
    # The schedule gets the first chance at its latest day.
    last = due if before.get("due") == now["due"] else due - dt.timedelta(1)
    built = {*store.published_days(), *store.pruned_days()}
    days = [day for day in pipeline.days() if first <= day <= last and day not in built]
    found = statuses(Inputs(pipeline.spec, store, max(days, default=dt.date.min)), days)
    missed = {one.day: f"{pipeline.spec.name} missed {one.day}" for one in found if one.state == "missing"}
    requests = _requests(instance, missed)
    return dg.SensorResult(requests, None if requests else "No day has been missed.", cursor=json.dumps(now))


def _killed_runs(pipeline: Pipeline) -> dg.SensorDefinition:
    @dg.run_failure_sensor(
        name=pipeline.name("killed_runs"),
        description="Sends the message that a run could not send itself, since it was killed.",
        monitor_all_code_locations=True,  # The runs of the command line belong to none.
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def sensor(context: dg.RunFailureSensorContext) -> None:
        run = context.dagster_run
        day = run.tags.get("dagster/partition")
        has_spoken = any(event.step_failure_data.user_failure_data for event in context.get_step_failure_events())
        if day and not has_spoken and history.is_the_days_last(pipeline, context.instance, run):
            cause = "Its run ended without a word. It may have run out of memory, or its machine may have stopped."
            pipeline.alerts(context.log).day_failed(dt.date.fromisoformat(day), [cause])

    return sensor


def _sensor(pipeline: Pipeline, name: str, description: str, look: Look, is_on: bool) -> dg.SensorDefinition:
    @dg.sensor(
        name=pipeline.name(name),
        description=description,
        job_name=None if look is show_status else pipeline.job_name,
        minimum_interval_seconds=30 if look is show_status else 60,
        default_status=dg.DefaultSensorStatus.RUNNING if is_on else dg.DefaultSensorStatus.STOPPED,
    )
    def sensor(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        try:
            return look(pipeline.reloaded(), history.instance_of(context), context.cursor)
        except (MergeError, OSError) as error:
            message = without_secrets(str(error))
        raise dg.Failure(message)

    return sensor


def _requests(instance: dg.DagsterInstance | None, run_keys: dict[dt.date, str]) -> list[dg.RunRequest]:
    keys = ((day, history.next_run_key(instance, key) if instance else key) for day, key in sorted(run_keys.items()))
    requests = (dg.RunRequest(run_key=key, partition_key=str(day)) for day, key in keys if key)
    return list(itertools.islice(requests, DAYS_A_TICK))
