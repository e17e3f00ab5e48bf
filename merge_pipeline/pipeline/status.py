"""Whether each day is current, and if not, why."""

import datetime as dt
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from merge_pipeline.errors import DamageError
from merge_pipeline.pipeline.dependencies import PARENTS, Inputs, changes_since, parents_behind
from merge_pipeline.records import fingerprint, paths
from merge_pipeline.records.days import Failure, Manifest, SqlNote
from merge_pipeline.spec import Spec
from merge_pipeline.store.damage import Inspection
from merge_pipeline.store.store import Store

State = Literal["current", "missing", "failed", "out of date", "damaged", "pruned"]


@dataclass(frozen=True)
class DayStatus:
    day: dt.date
    state: State
    reason: str = ""
    # Set where a file or a parent has changed since the last try. It stays the same until one does again.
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
    pruned = set(store.pruned_days())
    for day in days:
        yield status_of(inputs, day, day in tried, day in pruned, inspection)


def status_of(
    inputs: Inputs, day: dt.date, is_tried: bool = True, is_pruned: bool = False, inspection: Inspection | None = None
) -> DayStatus:
    try:
        manifest = inputs.store.manifest(day) if is_tried else None
        failure = inputs.store.failure(day) if is_tried else None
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
    has_news = inputs.with_other_files(manifest.clusters.sources, day) or _has_news_from_parents(inputs, manifest)
    return DayStatus(day, "out of date", "; ".join(reasons), key if has_news else None)


def _has_news_from_parents(inputs: Inputs, manifest: Manifest) -> bool:
    """A parent with a schedule takes in its own late files, after which this day may turn out current."""
    if behind := [inputs.parents[name] for name in parents_behind(inputs, manifest.day)]:
        return any(status_of(one, manifest.day).retry_key for one in behind if not one.spec.is_scheduled)
    return bool(PARENTS.changes_since(inputs, manifest.clusters, manifest.day))


def _unfinished(inputs: Inputs, manifest: Manifest) -> Iterator[str]:
    if not inputs.store.golden_note(manifest):
        yield "its run was cut short"
    # Store format 1 did not record what had reached the table.
    target = inputs.spec.publish if manifest.clusters.spec else None
    sent = target and inputs.store.folder.read_cached(paths.sql_note(manifest.day), SqlNote)
    if target and sent != SqlNote(id=manifest.id, target=target.version):
        yield f"it has not reached the table {target.label}"


class Backlog:
    def __init__(self, spec: Spec, store: Store, days: Sequence[dt.date]) -> None:
        self.spec = spec
        self.store = store
        self.inputs = Inputs(spec, store, max(days))
        found = statuses(self.inputs, days, Inspection(spec, store))
        self._statuses = {status.day: status for status in found if status.needs_run}
        self.days = list(self._statuses)
        self._current: set[dt.date] = set()

    def still_needs(self, day: dt.date) -> bool:
        """Rebuilding one day can show that the effect of a corrected file has died out before the next."""
        if day in self._current or self._statuses[day].state == "damaged":
            return day not in self._current
        if self._statuses[day].state != "out of date":  # Another run may have built it meanwhile.
            return next(statuses(Inputs(self.spec, self.store, day), [day])).needs_run
        rest = [other for other in self.days[self.days.index(day) :] if self._statuses[other].state == "out of date"]
        for status in statuses(Inputs(self.spec, self.store, max(rest)), rest):
            if status.needs_run:
                break
            self._current.add(status.day)
        return day not in self._current
