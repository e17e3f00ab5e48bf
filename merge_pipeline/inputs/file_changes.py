"""What has changed since a day was built, in words: above all, the files that came, changed or were withdrawn."""

import datetime as dt
from collections.abc import Sequence

from merge_pipeline.inputs.day_inputs import Inputs
from merge_pipeline.reading.paths import path_on
from merge_pipeline.store.records import ClustersDay, SourceDay


def changes_since(inputs: Inputs, made: ClustersDay, day: dt.date) -> list[str]:
    """Why a publication is out of date. That its files read otherwise is said only where no cause is known."""
    causes = file_changes(inputs, made.sources, day) + inputs.spec_changes(made, day)
    return causes or reading_changes(inputs, made.sources, day)


def file_changes(inputs: Inputs, sources: Sequence[SourceDay], day: dt.date) -> list[str]:
    return [change for then in inputs.with_other_files(sources, day) for change in _of_source(inputs, day, then)]


def reading_changes(inputs: Inputs, sources: Sequence[SourceDay], day: dt.date) -> list[str]:
    return [f"the files of {then.source} now read otherwise" for then in inputs.read_otherwise(sources, day)]


def _of_source(inputs: Inputs, day: dt.date, then: SourceDay) -> list[str]:
    history = inputs.timelines[then.source].history
    events = {}
    for snapshot in inputs.of(then.source, day).snapshots:
        known = history.kept.as_of(snapshot.date, then.read_at)
        if not known or known.status == "withdrawn" or known.digest != snapshot.digest:
            events[snapshot.date] = "changed" if known else "arrived late"
    for last in (entries[-1] for entries in history.kept.log.values() if entries):
        if last.status == "withdrawn" and last.date <= day and last.kept_at > then.read_at:
            events[last.date] = "was withdrawn"
    for entry in (entry for date in history.kept.log if date <= day for entry in history.kept.versions(date)[:1]):
        if entry.status == "removed":
            events.setdefault(entry.date, "was refused, and has been deleted")
    named = [f"{path_on(history.source, date)} {event}" for date, event in sorted(events.items())]
    more = [f"{len(named) - 3} more of {then.source}"] if len(named) > 3 else []
    return named[:3] + more or [f"the files of {then.source} changed"]
