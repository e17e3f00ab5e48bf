"""Whether each day is current, and if not, why."""

import datetime as dt
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from merge_pipeline.errors import DamageError
from merge_pipeline.inputs.day_inputs import Inputs
from merge_pipeline.inputs.fingerprints import target_version
from merge_pipeline.reading.paths import path_on
from merge_pipeline.records import fingerprint
from merge_pipeline.store.records import Exposed, Failure, Manifest, Sent, SourceDay
from merge_pipeline.upkeep.damage import Inspection

State = Literal["current", "missing", "failed", "out of date", "damaged", "pruned"]


@dataclass(frozen=True)
class DayStatus:
    day: dt.date
    state: State
    reason: str = ""
    # Set where a file has come or changed since the last try. It stays the same until one does again.
    retry_key: str | None = None

    @property
    def needs_run(self) -> bool:
        return self.state not in ("current", "pruned")


def statuses(inputs: Inputs, days: Sequence[dt.date], inspection: Inspection | None = None) -> Iterator[DayStatus]:
    """Damage is looked for only with an `inspection`, which lists the whole store."""
    store = inputs.store
    tried, pruned = {*store.days_in("days"), *store.published_days()}, set(store.days_in("pruned"))
    for day in days:
        try:
            manifest = store.manifest(day) if day in tried else None
            failure = store.noted(day, "failure", Failure) if day in tried else None
            status = _status(inputs, day, manifest, failure, day in pruned)
            damage = inspection.of_day(day, manifest) if inspection and status.state != "failed" else None
        except DamageError as error:
            yield DayStatus(day, "damaged", str(error))
        else:
            yield DayStatus(day, "damaged", damage, status.retry_key) if damage else status


def _status(
    inputs: Inputs, day: dt.date, manifest: Manifest | None, failure: Failure | None, is_pruned: bool
) -> DayStatus:
    stands = " The last publication stands." if manifest else ""
    if failure and failure.attempt == inputs.attempt(day):
        return DayStatus(day, "failed", failure.message + stands)
    if refusal := _refusal(inputs, day):
        return DayStatus(day, "failed", refusal + stands)
    if not manifest and not failure:
        return DayStatus(day, "pruned" if is_pruned else "missing")
    key = fingerprint(day, inputs.attempt(day), manifest and manifest.id)
    if not manifest:
        return DayStatus(day, "failed", f"{failure and failure.message} The spec or a file has changed since.", key)
    changed = inputs.with_other_files(manifest.clusters, day)
    reasons = [reason for then in changed for reason in _file_reasons(inputs, day, then)]
    reasons += inputs.spec_changes(manifest.clusters, day)
    if not reasons:
        reasons += [
            f"the files of {one.source} now read otherwise" for one in inputs.read_otherwise(manifest.clusters, day)
        ]
    reasons += _unfinished(inputs, manifest)
    return (
        DayStatus(day, "out of date", "; ".join(reasons), key if changed else None)
        if reasons
        else DayStatus(day, "current")
    )


def _refusal(inputs: Inputs, day: dt.date) -> str | None:
    """A later day's run may have found that this day's snapshot is refused."""
    for name, timeline in inputs.timelines.items():
        step = inputs.of(name, day).step
        if step and step.date == day and step.refused and timeline.history.still_stands(step.refused.snapshot):
            return timeline.refusal(step.refused).message
    return None


def _unfinished(inputs: Inputs, manifest: Manifest) -> Iterator[str]:
    exposed = inputs.store.noted(manifest.day, "exposed", Exposed)
    if not exposed or exposed.id != manifest.id:
        yield "its run was cut short"
    # Store format 1 did not record what had reached the table.
    target = inputs.spec.publish if manifest.clusters.spec else None
    if target and inputs.store.noted(manifest.day, "sent", Sent) != Sent(id=manifest.id, target=target_version(target)):
        yield f"it has not reached the table {target.table}"


def _file_reasons(inputs: Inputs, day: dt.date, then: SourceDay) -> list[str]:
    history = inputs.timelines[then.source].history
    events = {}
    for snapshot in inputs.of(then.source, day).snapshots:
        known = history.kept.as_of(snapshot.date, then.read_at)
        if not known or known.status == "withdrawn" or known.digest != snapshot.digest:
            events[snapshot.date] = "changed" if known else "arrived late"
    for last in (entries[-1] for entries in history.kept.log.values() if entries):
        if last.status == "withdrawn" and last.date <= day and last.kept_at > then.read_at:
            events[last.date] = "was withdrawn"
    named = [f"{path_on(history.source, date)} {event}" for date, event in sorted(events.items())]
    more = [f"{len(named) - 3} more of {then.source}"] if len(named) > 3 else []
    return named[:3] + more or [f"the files of {then.source} changed"]
