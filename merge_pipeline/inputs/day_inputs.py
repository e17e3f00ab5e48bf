"""What each day's inputs are now, to compare with what they were when it was run."""

import bisect
import copy
import datetime as dt
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from merge_pipeline.inputs.fingerprints import overrides_version, spec_version
from merge_pipeline.inputs.history import History, Snapshot, stamp_of
from merge_pipeline.inputs.timeline import DateStep, Timeline
from merge_pipeline.records import fingerprint
from merge_pipeline.spec import Spec
from merge_pipeline.store.records import ClustersDay, SourceDay
from merge_pipeline.store.store import Store


@dataclass(frozen=True)
class SourceInputs:
    snapshots: list[Snapshot]  # the newest version of each date
    fingerprint: str  # of those
    step: DateStep | None  # the last up to the day, if it is known


def chain(snapshots: list[Snapshot]) -> list[str]:
    """The fingerprint of no snapshot, of the first, of the first two, and so on."""
    return list(itertools.accumulate(snapshots, lambda link, one: fingerprint(link, one.date, one.digest), initial=""))


def undated_inputs(stand_in: Snapshot) -> str:
    return fingerprint("undated", stand_in.digest)


class Inputs:
    """Looks at no file dated after `horizon`."""

    def __init__(self, spec: Spec, store: Store, horizon: dt.date) -> None:
        self.spec = spec
        self.store = store
        self.horizon = horizon
        self.timelines = {source.name: Timeline(History(spec, source, store)) for source in spec.sources}
        self._walks: dict[tuple[str, dt.date], tuple[list[Snapshot], list[str], list[DateStep]]] = {}

    @cached_property
    def spec_version(self) -> str:
        return spec_version(self.spec)

    def spec_changes(self, made: ClustersDay, day: dt.date) -> list[str]:
        if not made.spec:
            return ["it was built by an earlier version of merge-pipeline"]
        versions = {
            "spec": (made.spec, self.spec_version),
            "overrides": (made.overrides, overrides_version(self.spec, day)),
        }
        return [f"the {what} changed" for what, (then, now) in versions.items() if then != now]

    def up_to(self, horizon: dt.date) -> "Inputs":
        """The same files, reaching to another day, and with all that has been learned of them since."""
        view = copy.copy(self)
        view.horizon = horizon
        view._walks = {}
        return view

    def of(self, source: str, day: dt.date) -> SourceInputs:
        timeline = self.timelines[source]
        history = timeline.history
        until = self.horizon if not history.source.is_live else day if history.is_own_day(day) else dt.date.max
        if (source, until) not in self._walks:
            newest = [found[0] for date in history.dates_up_to(until) if (found := history.versions(date, until))]
            self._walks[source, until] = newest, chain(newest), timeline.known_steps(until)
        snapshots, links, steps = self._walks[source, until]
        count = bisect.bisect_right(snapshots, day, key=lambda snapshot: snapshot.date)
        if not count and history.source.static and (stand_in := history.stand_in()):
            return SourceInputs([stand_in], undated_inputs(stand_in), None)
        step = steps[bisect.bisect_right(steps, day, key=lambda step: step.date) - 1]
        is_known = not count or step.date >= snapshots[count - 1].date
        return SourceInputs(snapshots[:count], links[count], step if is_known else None)

    def pending_files(self) -> dict[str, dt.date]:
        """The stamps of files that the store has not recorded as they are now, with the first day that each affects."""
        pending = {}
        for history in (timeline.history for timeline in self.timelines.values()):
            is_for_today = history.source.is_live and not history.source.static
            for date, files in history.unrecorded():
                pending[stamp_of(files)] = self.spec.due_day() if is_for_today else date
        return pending

    def attempt(self, day: dt.date) -> str:
        """Differs whenever another try at the day could end differently."""
        parts: list[object] = [self.spec_version, overrides_version(self.spec, day)]
        for name, timeline in self.timelines.items():
            inputs = self.of(name, day)
            history = timeline.history
            stand_in = history.stand_in() if history.source.is_watched and not inputs.snapshots else None
            stands = [history.still_stands(one) for one in inputs.snapshots[-1:] if one.date == day]
            parts.append((inputs.fingerprint, stands, stand_in and stand_in.digest))
        return fingerprint(*parts)

    def refusal(self, day: dt.date) -> str | None:
        """Why one of the day's own snapshots is refused. A later day's run may have found that out."""
        for name, timeline in self.timelines.items():
            step = self.of(name, day).step
            if step and step.date == day and step.refused and timeline.history.still_stands(step.refused.snapshot):
                return timeline.refusal(step.refused).message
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

    def read_otherwise(self, sources: Sequence[SourceDay], day: dt.date) -> list[SourceDay]:
        """The sources whose snapshots are known to come to other rows now, whatever the cause."""
        return [
            then
            for then in sources
            if then.source in self.timelines
            and not then.is_undated
            and (step := self.of(then.source, day).step)
            and step.content != then.content
        ]


def _comes_to_the_same(then: SourceDay, now: SourceInputs) -> bool:
    """A day that warned of a refused snapshot may have nothing to warn of now."""
    has_warned = any(check.name == "no_snapshot_left_out" and not check.passed for check in then.checks)
    return bool(now.step and then.state and now.step.content == then.content and not has_warned)
