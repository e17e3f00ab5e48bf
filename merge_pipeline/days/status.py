"""Whether each day is current, and if not, why."""

import datetime as dt
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from merge_pipeline.days.inputs import Inputs
from merge_pipeline.records import fingerprint
from merge_pipeline.sources.feed import path_on
from merge_pipeline.store.records import Exposed, Failure, Manifest, SourceDay
from merge_pipeline.store.store import Store

State = Literal["current", "missing", "failed", "out of date", "pruned"]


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


def statuses(inputs: Inputs, store: Store, days: Sequence[dt.date]) -> Iterator[DayStatus]:
    tried, pruned = {*store.days_in("days"), *store.published_days()}, set(store.days_in("pruned"))
    for day in days:
        manifest = store.manifest(day) if day in tried else None
        failure = store.noted(day, "failure", Failure) if day in tried else None
        changed = inputs.changed(manifest) if manifest else []
        reasons = _reasons(inputs, store, manifest, changed) if manifest else []
        if failure and failure.attempt == inputs.attempt(day):
            yield DayStatus(day, "failed", failure.message + (" The last publication stands." if manifest else ""))
        elif manifest and not reasons:
            yield DayStatus(day, "current")
        elif not manifest and not failure:
            yield DayStatus(day, "pruned" if day in pruned else "missing")
        else:
            key = fingerprint(day, inputs.attempt(day), manifest and manifest.id) if changed or not manifest else None
            if failure and not manifest:
                yield DayStatus(day, "failed", f"{failure.message} The spec or a file has changed since.", key)
            else:
                yield DayStatus(day, "out of date", "; ".join(reasons), key)


def _reasons(inputs: Inputs, store: Store, manifest: Manifest, changed: list[SourceDay]) -> list[str]:
    reasons = [reason for then in changed for reason in _file_reasons(inputs, manifest.day, then)]
    reasons += inputs.spec_changes(manifest.clusters, manifest.day)
    if store.noted(manifest.day, "exposed", Exposed) != Exposed(id=manifest.id):
        reasons.append("its run was cut short")
    return reasons


def _file_reasons(inputs: Inputs, day: dt.date, then: SourceDay) -> list[str]:
    history = inputs.histories[then.source]
    events = {
        entry.date: "was withdrawn"
        for entry in history.entries.values()
        if entry.withdrawn and entry.date <= day and entry.kept_at > then.read_at
    }
    for snapshot in inputs.of(then.source, day)[0]:
        known = history.kept.as_of(snapshot.date, then.read_at)
        if not known or known.withdrawn or known.digest != snapshot.digest:
            events[snapshot.date] = "changed" if known else "arrived late"
    named = [f"{path_on(history.source, date)} {event}" for date, event in sorted(events.items())]
    more = [f"{len(named) - 3} more of {then.source}"] if len(named) > 3 else []
    return named[:3] + more or [f"the files of {then.source} changed"]
