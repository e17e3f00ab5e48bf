"""What each day's inputs are now, to compare with what they were when it was run."""

import bisect
import copy
import datetime as dt
from functools import cached_property

from merge_pipeline.days.fingerprints import overrides_version, spec_version
from merge_pipeline.days.history import History, Snapshot, chain, stamp_of, undated_inputs
from merge_pipeline.records import fingerprint
from merge_pipeline.spec import Spec
from merge_pipeline.store.records import ClustersDay, Manifest, SourceDay
from merge_pipeline.store.store import Store


class Inputs:
    """Looks at no file dated after `horizon`."""

    def __init__(self, spec: Spec, store: Store, horizon: dt.date) -> None:
        self.spec, self.horizon = spec, horizon
        self.histories = {source.name: History(spec, source, store) for source in spec.sources}
        self._timelines: dict[tuple[str, dt.date], tuple[list[Snapshot], list[str]]] = {}

    @cached_property
    def spec_version(self) -> str:
        return spec_version(self.spec)

    def spec_changes(self, made: ClustersDay, day: dt.date) -> list[str]:
        versions = {
            "spec": (made.spec, self.spec_version),
            "overrides": (made.overrides, overrides_version(self.spec, day)),
        }
        return [f"the {what} changed" for what, (then, now) in versions.items() if then != now]

    def up_to(self, horizon: dt.date) -> "Inputs":
        """The same view of the files, reaching to another day."""
        view = copy.copy(self)
        view.horizon = horizon
        return view

    def of(self, source: str, day: dt.date) -> tuple[list[Snapshot], str]:
        """The source's snapshots up to the day, and their fingerprint."""
        history = self.histories[source]
        until = self.horizon if not history.source.is_live else day if history.is_own_day(day) else dt.date.max
        if (source, until) not in self._timelines:
            snapshots = history.up_to(until)
            self._timelines[source, until] = snapshots, chain(snapshots)
        snapshots, links = self._timelines[source, until]
        count = bisect.bisect_right(snapshots, day, key=lambda snapshot: snapshot.date)
        if not count and history.source.static and (present := history.present()):
            return [present], undated_inputs(present)
        return snapshots[:count], links[count]

    def pending_files(self) -> dict[str, dt.date]:
        """The stamps of files that the store has not kept as they are now, with the first day that each affects."""
        pending = {}
        for history in (history for history in self.histories.values() if history.source.is_watched):
            for date, files in history.found.items():
                if stamp_of(files) not in (entry.stamp for entry in history.entries_for(date)):
                    is_for_today = history.source.is_live and not history.source.static
                    pending[stamp_of(files)] = self.spec.due_day() if is_for_today else date
        return pending

    def attempt(self, day: dt.date) -> str:
        """Differs whenever another try at the day could end differently."""
        stand_ins = [
            h.present() for name, h in self.histories.items() if h.source.is_watched and not self.of(name, day)[0]
        ]
        return fingerprint(
            self.spec_version,
            overrides_version(self.spec, day),
            [self.of(name, day)[1] for name in self.histories],
            [s and s.digest for s in stand_ins],
        )

    def changed(self, manifest: Manifest) -> list[SourceDay]:
        """The sources whose snapshots are no longer those that were published."""
        return [
            then
            for then in manifest.clusters.sources
            if then.source in self.histories
            and (now := self.of(then.source, manifest.day)[1]) != then.inputs
            # A live source moves on. That does not outdate a past day for which it had to stand in.
            and not (then.is_undated and not now)
        ]
