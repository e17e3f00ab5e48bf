"""What a day depends on, and whether any of it has changed since the day was built.

    depends on   its fingerprint covers                              `status` says
    files        the checksum of every snapshot up to the day        orders/2026-03-02.csv arrived late
    spec         its settings, maps, frozen models and Python rules  the spec changed in merge.coalesce
    overrides    those that hold on the day                          the overrides changed
    parents      the same day of each spec that it needs             account now resolves differently in accounts

A day's record keeps these fingerprints, and `Inputs` works them out as they are now. DEPENDENCIES is the one list of
them: `status`, the sensors, a retry after a failure and a run that resumes a day all ask it.
"""

import bisect
import copy
import datetime as dt
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from merge_pipeline.errors import SpecError, TransientError
from merge_pipeline.pipeline.fingerprints import (
    match_version,
    overrides_version,
    source_settings,
    spec_parts,
    spec_version,
)
from merge_pipeline.pipeline.parent_days import changes_in_parents
from merge_pipeline.pipeline.snapshots.history import History, Snapshot, stamp_of
from merge_pipeline.pipeline.snapshots.timeline import Checkpoint, Timeline
from merge_pipeline.records import fingerprint
from merge_pipeline.records.days import ClustersDay
from merge_pipeline.records.sources import SourceDay
from merge_pipeline.sources.reading.paths import path_on
from merge_pipeline.spec import Spec
from merge_pipeline.store.store import Store
from merge_pipeline.wording import counted, listed

_BY_AN_EARLIER_VERSION = "it was built by an earlier version of merge-pipeline"


@dataclass(frozen=True)
class SourceInputs:
    snapshots: list[Snapshot]  # the newest version of each date
    fingerprint: str  # of those
    checkpoint: Checkpoint | None  # the last up to the day, if it is known


def chain(snapshots: list[Snapshot]) -> list[str]:
    """The fingerprint of no snapshot, of the first, of the first two, and so on."""
    return list(itertools.accumulate(snapshots, lambda link, one: fingerprint(link, one.date, one.digest), initial=""))


def undated_inputs(stand_in: Snapshot) -> str:
    return fingerprint("undated", stand_in.digest)


class Inputs:
    """The spec and every source's snapshots as they are now. It looks at no file dated after `horizon`."""

    def __init__(self, spec: Spec, store: Store, horizon: dt.date) -> None:
        self.spec = spec
        self.store = store
        self.horizon = horizon
        with_snapshots = (source for source in spec.sources if not source.golden)
        self.timelines = {source.name: Timeline(History(spec, source, store)) for source in with_snapshots}
        self.look_at_parents_again()
        self._walks: dict[tuple[str, dt.date], tuple[list[Snapshot], list[str], list[Checkpoint]]] = {}

    def look_at_parents_again(self) -> None:
        """For when one may have been built since."""
        stores = ((parent, self.store.of_other(self.spec, parent)) for parent in self.spec.parents)
        self.parents = {parent.name: Inputs(parent, store, self.horizon) for parent, store in stores}

    @cached_property
    def source_settings(self) -> dict[str, str]:
        return {source.name: source_settings(self.spec, source) for source in self.spec.sources}

    @cached_property
    def spec_version(self) -> str:
        return spec_version(self.spec)

    @cached_property
    def spec_parts(self) -> dict[str, str]:
        return spec_parts(self.spec)

    def up_to(self, horizon: dt.date) -> "Inputs":
        """The same files, reaching to another day, and with all that has been learned of them since."""
        view = copy.copy(self)
        view.horizon = horizon
        view._walks = {}
        view.parents = {name: parent.up_to(horizon) for name, parent in self.parents.items()}
        return view

    def of(self, source: str, day: dt.date) -> SourceInputs:
        timeline = self.timelines[source]
        history = timeline.history
        until = self.horizon if not history.source.is_live else day if history.is_own_day(day) else dt.date.max
        if (source, until) not in self._walks:
            newest = [found[0] for date in history.dates_up_to(until) if (found := history.versions(date, until))]
            self._walks[source, until] = newest, chain(newest), timeline.known_checkpoints(until)
        snapshots, links, checkpoints = self._walks[source, until]
        count = bisect.bisect_right(snapshots, day, key=lambda snapshot: snapshot.date)
        if not count and history.source.static and (stand_in := history.stand_in()):
            return SourceInputs([stand_in], undated_inputs(stand_in), None)
        checkpoint = checkpoints[bisect.bisect_right(checkpoints, day, key=lambda checkpoint: checkpoint.date) - 1]
        is_known = not count or checkpoint.date >= snapshots[count - 1].date
        return SourceInputs(snapshots[:count], links[count], checkpoint if is_known else None)

    def pending_files(self) -> dict[str, dt.date]:
        """The stamps of files that the store has not recorded as they are now, with the first day that each affects."""
        pending = {stamp: day for parent in self.parents.values() for stamp, day in parent.pending_files().items()}
        for history in (timeline.history for timeline in self.timelines.values()):
            is_for_today = history.source.is_live and not history.source.static
            for date, files in history.unrecorded():
                pending[stamp_of(files)] = self.spec.due_day() if is_for_today else date
        return pending

    def attempt(self, day: dt.date) -> str:
        """Differs whenever another try at the day could end differently."""
        return fingerprint([now for dependency in DEPENDENCIES if (now := dependency.now(self, day))])

    def refusal(self, day: dt.date) -> str | None:
        """Why one of the day's own snapshots is refused. A later day's run may have found that out."""
        for name, timeline in self.timelines.items():
            checkpoint = self.of(name, day).checkpoint
            if (
                checkpoint
                and checkpoint.date == day
                and checkpoint.refused
                and timeline.history.still_stands(checkpoint.refused.snapshot)
            ):
                return timeline.refusal(checkpoint.refused).message
        return None

    def with_other_files(self, sources: Sequence[SourceDay], day: dt.date) -> list[SourceDay]:
        """The sources that have other snapshots now, unless those are known to come to the same.

        They never are while a value is set: news on any day since ends that, although it may have left no other trace.
        """
        is_a_value_set = any(one.set and one.followed_from < day for one in self.spec.followed_on(day))
        return [
            then
            for then in sources
            if then.source in self.timelines
            and (now := self.of(then.source, day)).fingerprint != then.inputs
            and (is_a_value_set or not _comes_to_the_same(then, now))
            # A live source moves on. That does not outdate a past day for which it had to stand in.
            and not (then.is_undated and not now.fingerprint)
        ]

    def with_other_rows(self, sources: Sequence[SourceDay], day: dt.date) -> list[SourceDay]:
        """The sources whose snapshots are known to come to other rows now, whatever the cause."""
        return [
            then
            for then in sources
            if then.source in self.timelines
            and not then.is_undated
            and (checkpoint := self.of(then.source, day).checkpoint)
            and checkpoint.content != then.content
        ]


@dataclass(frozen=True)
class Dependency:
    name: str
    now: Callable[[Inputs, dt.date], str]  # its fingerprint. It is empty where the spec has no such thing
    # What has changed, in words. By default, `now` is compared with the record's attribute of the same name.
    changes: Callable[[Inputs, ClustersDay, dt.date], list[str]] | None = None
    where: Callable[[Inputs, ClustersDay], str] = lambda inputs, made: ""  # the rest of that default sentence

    def changes_since(self, inputs: Inputs, made: ClustersDay, day: dt.date) -> list[str]:
        if self.changes:
            return self.changes(inputs, made, day)
        if not made.spec:  # Store format 1 had other fingerprints.
            return [_BY_AN_EARLIER_VERSION]
        is_the_same = getattr(made, self.name) == self.now(inputs, day)
        return [] if is_the_same else [f"the {self.name} changed{self.where(inputs, made)}"]


def _edited_parts(inputs: Inputs, made: ClustersDay) -> str:
    now, then = inputs.spec_parts, made.spec_parts
    edited = [name for name in now | then if then and now.get(name) != then.get(name)]
    edited = [name for name in edited if not any(other.startswith(f"{name}.") for other in edited)]
    more = [counted(len(edited) - 3, "more part")] if len(edited) > 3 else []
    return f" in {listed(edited[:3] + more)}" if edited else ""


def _files_now(inputs: Inputs, day: dt.date) -> str:
    parts = []
    for name, timeline in inputs.timelines.items():
        own = inputs.of(name, day)
        history = timeline.history
        stand_in = history.stand_in() if history.source.is_watched and not own.snapshots else None
        stands = [history.still_stands(one) for one in own.snapshots[-1:] if one.date == day]
        parts.append((own.fingerprint, stands, stand_in and stand_in.digest))
    return fingerprint(*parts)


def _parents_now(inputs: Inputs, day: dt.date) -> str:
    manifests = ((parent, parent.store.manifest(day)) for parent in inputs.parents.values())
    parts = [(parent.attempt(day), manifest and manifest.version) for parent, manifest in manifests]
    return fingerprint(*parts) if parts else ""


def _parents_changes(inputs: Inputs, made: ClustersDay, day: dt.date) -> list[str]:
    """Until a parent's day has been built again, nobody can say what its changes will come to."""
    if not inputs.parents or made.matching != match_version(inputs.spec):  # which SPEC reports
        return []
    if behind := parents_behind(inputs, day):
        return [f"{name} must be built first, since {why}" for name, why in behind.items()]
    try:
        return changes_in_parents(inputs.spec, inputs.store, made, day)
    except (SpecError, TransientError) as error:
        return [str(error).rstrip(".")]


def parents_behind(inputs: Inputs, day: dt.date) -> dict[str, str]:
    """By name, why each must be built. One whose day has been pruned is left alone until a run needs it."""
    kept = {name: one for name, one in inputs.parents.items() if one.store.manifest(day) or not one.store.pruned(day)}
    return {name: why for name, parent in kept.items() if (why := why_to_build(parent, day))}


def why_to_build(inputs: Inputs, day: dt.date) -> str:
    """Empty, if other specs can rely on the day's golden table."""
    if not (manifest := inputs.store.manifest(day)):
        return "it has not published that day"
    if inputs.refusal(day):
        return "one of its files was refused"
    return "; ".join(changes_since(inputs, manifest.clusters, day))


# Other files need not change a day, so each source's record keeps more than a fingerprint of them.
FILES = Dependency("files", _files_now, lambda inputs, made, day: file_changes(inputs, made.sources, day))
SPEC = Dependency("spec", lambda inputs, day: inputs.spec_version, where=_edited_parts)
OVERRIDES = Dependency("overrides", lambda inputs, day: overrides_version(inputs.spec, day))
PARENTS = Dependency("parents", _parents_now, _parents_changes)
DEPENDENCIES = (FILES, SPEC, OVERRIDES, PARENTS)


def fingerprints_to_record(inputs: Inputs, day: dt.date) -> dict[str, Any]:
    """By their attributes in `ClustersDay`."""
    return {one.name: one.now(inputs, day) for one in DEPENDENCIES if not one.changes} | {
        "spec_parts": inputs.spec_parts
    }


def changes_since(inputs: Inputs, made: ClustersDay, day: dt.date) -> list[str]:
    """Why a publication is out of date. That the same files give other rows is said only where no cause is known."""
    causes = (change for dependency in DEPENDENCIES for change in dependency.changes_since(inputs, made, day))
    return list(dict.fromkeys(causes)) or reading_changes(inputs, made.sources, day)


def _comes_to_the_same(then: SourceDay, now: SourceInputs) -> bool:
    """A day that warned of a refused snapshot may have nothing to warn of now."""
    has_warned = any(check.name == "no_snapshot_left_out" and not check.passed for check in then.checks)
    return bool(now.checkpoint and then.state and now.checkpoint.content == then.content and not has_warned)


def file_changes(inputs: Inputs, sources: Sequence[SourceDay], day: dt.date) -> list[str]:
    return [change for then in inputs.with_other_files(sources, day) for change in _of_source(inputs, day, then)]


def reading_changes(inputs: Inputs, sources: Sequence[SourceDay], day: dt.date) -> list[str]:
    changed = inputs.with_other_rows(sources, day)
    return [f"{then.source}'s files give different rows than when this day was built" for then in changed]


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
