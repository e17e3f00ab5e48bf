"""Whether each day is current, and if not, why."""

import datetime as dt
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from merge_pipeline.errors import DamageError
from merge_pipeline.inputs.day_inputs import Inputs
from merge_pipeline.inputs.file_changes import changes_since
from merge_pipeline.inputs.fingerprints import target_version
from merge_pipeline.records import fingerprint
from merge_pipeline.store.records import Exposed, Failure, Manifest, Sent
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

    @property
    def notice(self) -> str:
        """For whoever is looking at the day's publication."""
        subject = "The last run of this day" if self.state == "failed" else "This day is"
        return f"{subject} {self.state}: {self.reason.rstrip('.')}." if self.needs_run else ""


def statuses(inputs: Inputs, days: Sequence[dt.date], inspection: Inspection | None = None) -> Iterator[DayStatus]:
    """Damage is looked for only with an `inspection`, which lists the whole store."""
    store = inputs.store
    tried = set(store.tried_days())
    pruned = set(store.days_in("pruned"))
    for day in days:
        yield status_of(inputs, day, day in tried, day in pruned, inspection)


def status_of(
    inputs: Inputs, day: dt.date, is_tried: bool = True, is_pruned: bool = False, inspection: Inspection | None = None
) -> DayStatus:
    try:
        manifest = inputs.store.manifest(day) if is_tried else None
        failure = inputs.store.noted(day, "failure", Failure) if is_tried else None
        status = _status(inputs, day, manifest, failure, is_pruned)
        damage = inspection.of_day(day, manifest) if inspection and status.state != "failed" else None
    except DamageError as error:
        return DayStatus(day, "damaged", str(error))
    return DayStatus(day, "damaged", damage, status.retry_key) if damage else status


def _status(
    inputs: Inputs, day: dt.date, manifest: Manifest | None, failure: Failure | None, is_pruned: bool
) -> DayStatus:
    stands = " The last publication stands." if manifest else ""
    if failure and failure.attempt == inputs.attempt(day):
        return DayStatus(day, "failed", failure.message + stands)
    if refusal := inputs.refusal(day):
        return DayStatus(day, "failed", refusal + stands)
    if not manifest and not failure:
        return DayStatus(day, "pruned" if is_pruned else "missing")
    key = fingerprint(day, inputs.attempt(day), manifest and manifest.id)
    if not manifest:
        return DayStatus(day, "failed", f"{failure and failure.message} The spec or a file has changed since.", key)
    reasons = [*changes_since(inputs, manifest.clusters, day), *_unfinished(inputs, manifest)]
    if not reasons:
        # Dagster goes on showing a failure whose cause has gone, until the day is run again.
        return DayStatus(day, "current", retry_key=key if failure else None)
    has_other_files = inputs.with_other_files(manifest.clusters.sources, day)
    return DayStatus(day, "out of date", "; ".join(reasons), key if has_other_files else None)


def _unfinished(inputs: Inputs, manifest: Manifest) -> Iterator[str]:
    exposed = inputs.store.noted(manifest.day, "exposed", Exposed)
    if not exposed or exposed.id != manifest.id:
        yield "its run was cut short"
    # Store format 1 did not record what had reached the table.
    target = inputs.spec.publish if manifest.clusters.spec else None
    if target and inputs.store.noted(manifest.day, "sent", Sent) != Sent(id=manifest.id, target=target_version(target)):
        yield f"it has not reached the table {target.label}"
