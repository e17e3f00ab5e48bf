"""The sensors: they show which days are out of date, rebuild those that a file has changed, and build missed ones."""

import datetime as dt
import itertools
import json
import time
import zoneinfo
from collections.abc import Callable, Iterator

import dagster as dg

from merge_pipeline.errors import MergeError
from merge_pipeline.inputs.day_inputs import Inputs
from merge_pipeline.orchestration import asset_checks, history, upstream
from merge_pipeline.orchestration.jobs import scheduled_day
from merge_pipeline.orchestration.pipeline import Pipeline
from merge_pipeline.records import fingerprint
from merge_pipeline.spec.environment import without_secrets
from merge_pipeline.upkeep.damage import Inspection
from merge_pipeline.upkeep.remembered import tried_statuses
from merge_pipeline.upkeep.status import DayStatus, statuses
from merge_pipeline.wording import counted

# The first days that are rebuilt often show that the others are current after all.
DAYS_A_TICK = 20
SECONDS_BETWEEN_INSPECTIONS = 600
Look = Callable[[Pipeline, dg.SensorEvaluationContext], dg.SensorResult]


def sensors(pipeline: Pipeline) -> list[dg.SensorDefinition]:
    is_scheduled = pipeline.spec.is_scheduled
    return [
        _sensor(pipeline, "status", "Shows which days are out of date, in the check up_to_date.", show_status, True),
        _sensor(pipeline, "late_files", "Rebuilds the days that a late or corrected file affects.", late, is_scheduled),
        _sensor(pipeline, "missed_days", "Builds the days that the schedule has missed.", missed, True),
    ]


def show_status(pipeline: Pipeline, context: dg.SensorEvaluationContext) -> dg.SensorResult:
    """The cursor has the days that are shown as not up to date, so that only a change is reported."""
    cursor = json.loads(context.cursor or '{"shown": {}, "damaged": {}, "inspected_at": 0}')
    store = pipeline.store()
    days = _tried_days(pipeline)
    inputs = Inputs(pipeline.spec, store, max(days, default=dt.date.min))
    found = tried_statuses(inputs, days)
    # Finding damage reads every manifest, which only a disk does quickly.
    if store.folder.is_local and time.time() - cursor["inspected_at"] > SECONDS_BETWEEN_INSPECTIONS:
        inspected = zip(found, statuses(inputs, days, Inspection(pipeline.spec, store)), strict=True)
        damaged = {basis: status.reason for basis, status in inspected if status.state == "damaged"}
        cursor |= {"damaged": damaged, "inspected_at": time.time()}
    unseen = upstream.unseen(pipeline, context.instance, inputs) if history.has_instance(context) else {}

    shown, events = {}, []
    for basis, status in found.items():
        if basis in cursor["damaged"]:
            status = DayStatus(status.day, "damaged", cursor["damaged"][basis])
        elif unseen and status.day >= min(unseen) and not status.needs_run:
            status = DayStatus(status.day, "out of date", unseen[min(unseen)])
        # A day that is `missing` here has only been begun, and Dagster shows that itself.
        if status.needs_run and status.state != "missing":
            shown[str(status.day)] = fingerprint(basis, status.state)
        if shown.get(str(status.day)) != cursor["shown"].get(str(status.day)):
            events.append(asset_checks.evaluation(pipeline, status.day, asset_checks.up_to_date(pipeline, status)))
    listed = f"{counted(len(shown), 'day')} to rebuild: {_in_ranges(list(shown))}." if shown else "All are up to date."
    return dg.SensorResult(skip_reason=listed, asset_events=events, cursor=json.dumps(cursor | {"shown": shown}))


def late(pipeline: Pipeline, context: dg.SensorEvaluationContext) -> dg.SensorResult:
    inputs = Inputs(pipeline.spec, pipeline.store(), pipeline.spec.last_day())
    # A file counts as complete when it is the same at two ticks in a row.
    pending, seen_before = inputs.pending_files(), json.loads(context.cursor or "[]")
    growing_since = min((date for stamp, date in pending.items() if stamp not in seen_before), default=dt.date.max)
    days = [day for day in _tried_days(pipeline) if day < growing_since]
    found = tried_statuses(inputs.up_to(max(days, default=dt.date.min)), days).values()
    run_keys = {status.day: status.retry_key for status in found if status.retry_key}
    if unseen := upstream.unseen(pipeline, context.instance, inputs) if history.has_instance(context) else {}:
        # One run takes the partitions in. The later days then show as out of date, if they are.
        for day in [day for day in days if day >= min(unseen)][:1]:
            run_keys[day] = fingerprint(day, [change for date, change in unseen.items() if date <= day])
    requests = _requests(context, dict(sorted(run_keys.items())))
    waiting = "Waiting to see whether new files have stopped growing." if growing_since < dt.date.max else None
    skip_reason = None if requests else waiting or "No late or corrected file."
    return dg.SensorResult(requests, skip_reason, cursor=json.dumps(list(pending)))


def missed(pipeline: Pipeline, context: dg.SensorEvaluationContext) -> dg.SensorResult:
    """Dagster's scheduler makes up only for its last tick. The cursor has the first day that the schedule owed."""
    if not history.is_schedule_on(pipeline, context):
        return dg.SensorResult(skip_reason="The schedule is off.", cursor="")
    store, due = pipeline.store(), _last_due_day(pipeline)
    cursor = json.loads(context.cursor or json.dumps({"first": str(due + dt.timedelta(1)), "due": None}))
    first = min([dt.date.fromisoformat(cursor["first"]), *store.tried_days()[:1]])
    # The schedule gets the first chance at its latest day.
    last = due if cursor["due"] == str(due) else due - dt.timedelta(1)
    built = {*store.published_days(), *store.days_in("pruned")}
    days = [day for day in pipeline.days() if first <= day <= last and day not in built]
    is_busy = history.is_busy(pipeline, context)
    found = () if is_busy else statuses(Inputs(pipeline.spec, store, max(days, default=dt.date.min)), days)
    requests = _requests(context, {status.day: f"missed {status.day}" for status in found if status.state == "missing"})
    skip_reason = None if requests else "Waiting for other runs." if is_busy else "No day has been missed."
    return dg.SensorResult(requests, skip_reason, cursor=json.dumps(cursor | {"due": str(due)}))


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
            return look(pipeline.reloaded(), context)
        except (MergeError, OSError) as error:
            message = without_secrets(str(error))
        raise dg.Failure(message)

    return sensor


def _tried_days(pipeline: Pipeline) -> list[dt.date]:
    tried = set(pipeline.store().tried_days())
    return [day for day in pipeline.days() if day in tried]


def _last_due_day(pipeline: Pipeline) -> dt.date:
    now = dt.datetime.now(zoneinfo.ZoneInfo(pipeline.spec.timezone))
    tick = dt.datetime.combine(now, pipeline.spec.schedule.time, now.tzinfo)
    return scheduled_day(pipeline, tick if tick <= now else tick - dt.timedelta(1))


def _requests(context: dg.SensorEvaluationContext, run_keys: dict[dt.date, str]) -> list[dg.RunRequest]:
    def requests() -> Iterator[dg.RunRequest]:
        for day, run_key in run_keys.items():
            if next_key := history.next_run_key(context, run_key):
                yield dg.RunRequest(run_key=next_key, partition_key=str(day))

    return list(itertools.islice(requests(), DAYS_A_TICK))


def _in_ranges(days: list[str]) -> str:
    """As in `2026-03-01 to 2026-03-04, 2026-03-09`."""
    ranges: list[list[str]] = []
    for day in days:
        if ranges and str(dt.date.fromisoformat(day) - dt.timedelta(1)) == ranges[-1][-1]:
            ranges[-1][1:] = [day]
        else:
            ranges.append([day])
    return ", ".join(" to ".join(ends) for ends in ranges)
