"""Running the daily job for one day after another, in this process."""

import datetime as dt
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import dagster as dg

UNTIL_TAG = ".dagster/merge_pipeline_until"  # the last day of a run's series. The prefix hides it in the UI
PARENTS_TRIED_TAG = ".dagster/merge_pipeline_parents_tried"  # on a run whose launcher has seen to its parents
SPECS_FAULT = {"the fault is in": "the spec"}  # as the metadata of a failure
_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


class Failure(NamedTuple):
    reason: str
    ends_the_series: bool


def run_days(
    job: dg.JobDefinition,
    instance: dg.DagsterInstance,
    days: Iterable[dt.date],
    tags: Mapping[str, str],
    until: dt.date | None,
) -> Iterator[tuple[dt.date, str | None]]:
    """Each day as it ends, with the reason if it failed. A fault of the spec ends the series."""
    for day in days:
        failure = run_day(job, instance, day, tags, until or day)
        yield day, failure.reason if failure else None
        if failure and failure.ends_the_series:
            return


def run_day(
    job: dg.JobDefinition, instance: dg.DagsterInstance, day: dt.date, tags: Mapping[str, str], until: dt.date
) -> Failure | None:
    own_tags = {**tags, UNTIL_TAG: str(until)}
    result = job.execute_in_process(_QUIET, instance, str(day), raise_on_error=False, tags=own_tags)
    if result.success:
        return None
    failures = result.get_step_failure_events()
    reason = "\n".join(dict.fromkeys(map(_reason, failures))) or "the run was interrupted."
    is_final = day != until and any(map(_is_the_specs_fault, failures))
    return Failure(reason + "\nThe remaining days were not tried." * is_final, is_final)


def _is_the_specs_fault(event: dg.DagsterEvent) -> bool:
    data = event.step_failure_data.user_failure_data
    return bool(data and SPECS_FAULT.keys() <= data.metadata.keys())


def _reason(event: dg.DagsterEvent) -> str:
    data = event.step_failure_data
    if data.user_failure_data and data.user_failure_data.description:
        return data.user_failure_data.description
    error = (data.error.cause or data.error) if data.error else None
    if error and error.cls_name in ("DagsterExecutionInterruptedError", "KeyboardInterrupt"):
        raise KeyboardInterrupt
    return f"{event.step_key}: {error.message.strip() if error else 'failed'} (the run's page in the UI has details)"
