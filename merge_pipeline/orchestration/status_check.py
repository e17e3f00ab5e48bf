"""Keeping the check `up_to_date` in step with what `status` says of each day."""

import datetime as dt
import time

import dagster as dg

from merge_pipeline.orchestration import asset_checks, history, upstream
from merge_pipeline.orchestration.pipeline import Pipeline
from merge_pipeline.orchestration.status_report import report
from merge_pipeline.pipeline.dependencies import Inputs
from merge_pipeline.pipeline.status import DayStatus, statuses
from merge_pipeline.pipeline.watching import note_checksums, tried_statuses
from merge_pipeline.records import Record, fingerprint
from merge_pipeline.records.checks import CheckResult
from merge_pipeline.store.damage import Inspection
from merge_pipeline.wording import counted

SECONDS_BETWEEN_INSPECTIONS = 600
REPORTS_A_TICK = 50  # Dagster gives a tick a minute
STILL_READING = "Still looking at files that were touched."


class Cursor(Record):
    reported: dict[dt.date, str] = {}  # for each day that is not up to date, a fingerprint of why
    damage: dict[str, str] = {}  # by what the day's status rested on when it was found
    inspected_at: float = 0


def show_status(pipeline: Pipeline, instance: dg.DagsterInstance | None, cursor: str | None) -> dg.SensorResult:
    """Reports each day whose status has changed, or that the UI shows otherwise."""
    days = pipeline.tried_days()
    before = Cursor.model_validate_json(cursor or "{}")
    inputs = Inputs(pipeline.spec, pipeline.store(), max(days, default=dt.date.min))
    if not note_checksums(inputs, inputs.horizon):
        return dg.SensorResult(skip_reason=STILL_READING)
    found = tried_statuses(inputs, days)
    after = _inspected(inputs, found, before)
    unseen = upstream.unseen(pipeline, instance, inputs) if instance else {}
    results = history.shown_results(instance, [asset_checks.up_to_date_key(pipeline)]) if instance else {}
    shown = {day: one.passed for (_, day), one in (results or {}).items()}
    being_built = history.days_being_built(pipeline, instance) if instance else set()

    if results is None:  # Then it shows what was last reported, as far as we can know.
        shown = {str(day): False for day in before.reported}

    to_rebuild = []
    reported = dict(before.reported)
    changed: dict[dt.date, CheckResult] = {}
    for basis, status in reversed(found.items()):  # the latest days first, since they matter most
        day = status.day
        # Dagster itself shows the days that are running, or that were only begun.
        if str(day) in being_built or status.state == "missing":
            continue
        if basis in after.damage:
            status = DayStatus(day, "damaged", after.damage[basis])
        elif unseen and day >= min(unseen) and not status.needs_run:
            status = DayStatus(day, "out of date", unseen[min(unseen)].change)
        result = asset_checks.up_to_date(pipeline, status)
        to_rebuild += [] if result.passed else [day]
        reason = None if result.passed else fingerprint(result.message)
        is_news = (reason and reason != reported.get(day)) or shown.get(str(day), True) != result.passed
        if is_news and len(changed) == REPORTS_A_TICK:
            continue
        if is_news:
            changed[day] = result
        if reason:
            reported[day] = reason
        else:
            reported.pop(day, None)
    if instance and changed:
        report(pipeline, instance, changed)
    listed = f"{counted(len(to_rebuild), 'day')} to rebuild: {_in_ranges(sorted(to_rebuild))}."
    return dg.SensorResult(
        skip_reason=listed if to_rebuild else "All are up to date.",
        cursor=after.model_copy(update={"reported": reported}).model_dump_json(),
    )


def _inspected(inputs: Inputs, found: dict[str, DayStatus], cursor: Cursor) -> Cursor:
    """Finding damage reads every manifest, which only a disk does quickly."""
    if not inputs.store.folder.is_local or time.time() - cursor.inspected_at < SECONDS_BETWEEN_INSPECTIONS:
        return cursor
    inspected = statuses(inputs, [status.day for status in found.values()], Inspection(inputs.spec, inputs.store))
    damage = {basis: one.reason for basis, one in zip(found, inspected, strict=True) if one.state == "damaged"}
    return Cursor(damage=damage, inspected_at=time.time())


def _in_ranges(days: list[dt.date]) -> str:
    """As in `2026-03-01 to 2026-03-04, 2026-03-09`."""
    ranges: list[list[dt.date]] = []
    for day in days:
        if ranges and day - dt.timedelta(1) == ranges[-1][-1]:
            ranges[-1][1:] = [day]
        else:
            ranges.append([day])
    return ", ".join(" to ".join(map(str, ends)) for ends in ranges)
