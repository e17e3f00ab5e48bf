"""The days from which a day takes its ids, and the rows of its stewards' decisions.

Both are handed on from one day to the next. So where earlier days with a snapshot are not published, or their files
have changed since, they are matched first, as *drafts*. That is why days can be run in any order, or side by side,
and still get the ids that running them forwards would give.
"""

import datetime as dt
from collections.abc import Callable
from dataclasses import dataclass

from merge_pipeline.errors import MergeError, TransientError
from merge_pipeline.pipeline.dependencies import Inputs
from merge_pipeline.pipeline.fingerprints import following_version
from merge_pipeline.pipeline.stage_versions import draft_version
from merge_pipeline.records import paths
from merge_pipeline.records.days import ClustersDay, Draft, Manifest, Pruned
from merge_pipeline.store.publishing import sound_clusters


@dataclass(frozen=True)
class Nearby:
    """See identity/keep.py for what each is used for."""

    same_day: ClustersDay | None
    earlier: ClustersDay | None
    later: ClustersDay | None
    last: ClustersDay | None
    is_last_outdated: bool
    pruned: Pruned | None


# Matches a day, and gives it its ids. None, if it has no row.
MatchDay = Callable[[dt.date, Nearby], ClustersDay | None]


def nearby_days(inputs: Inputs, day: dt.date, match_day: MatchDay, is_trial: bool) -> Nearby:
    return _Days(inputs, day, is_trial).nearby(match_day)


class _Days:
    def __init__(self, inputs: Inputs, day: dt.date, is_trial: bool) -> None:
        self.is_trial = is_trial
        self.spec = inputs.spec
        self.store = inputs.store
        self.day = day
        self.pruned = set(self.store.pruned_days())
        self.published = self._remembering(self.store.published_days())
        self.drafted = set(self.store.days_in(paths.DRAFTS))
        self.inputs = inputs.up_to(max([day, *self.published]))
        self._manifests: dict[dt.date, Manifest | None] = {}

    def nearby(self, match_day: MatchDay) -> Nearby:
        start, earlier = self._last_that_holds()
        for day in self._to_draft(start, is_start_included=earlier is None):
            try:
                clusters = match_day(day, self._around(day, earlier))
            except TransientError:
                raise
            except MergeError:  # a day that cannot be matched was never published, and has no ids to hand on
                continue
            if clusters:
                manifest = self._manifest(day)
                draft = Draft(clusters=clusters, publication=manifest.id if manifest else None, code=draft_version())
                self.store.folder.write(paths.draft(day), draft)
                earlier = clusters
        return self._around(self.day, earlier)

    def _remembering(self, published: list[dt.date]) -> list[dt.date]:
        """A pruned day that was run again, without those before it, knows less of the past than one that stayed."""
        stayed = [day for day in published if day not in self.pruned]
        has_gaps = not self.pruned <= set(published)
        return stayed if has_gaps and stayed and stayed[0] <= self.day and self.day not in self.pruned else published

    def _last_that_holds(self) -> tuple[dt.date | None, ClustersDay | None]:
        """The last earlier day whose files are as they were. Its clusters are given if its rows are the same too."""
        for day in sorted((day for day in {*self.published, *self.drafted} if day < self.day), reverse=True):
            if draft := self._draft(day):
                return day, draft
            manifest = self._manifest(day)
            if (
                manifest
                and not self.inputs.with_other_files(manifest.clusters.sources, day)
                and self._has_followed(manifest.clusters, day)
                and (made := self._sound(day))
            ):
                return day, made if self._has_the_same_rows(made, day) else None
        return None, None

    def _to_draft(self, start: dt.date | None, is_start_included: bool) -> list[dt.date]:
        """The days on which anything can have happened."""
        histories = [timeline.history for timeline in self.inputs.timelines.values()]
        dates = [date for history in histories for date in history.dates_up_to(self.day)]
        dates += [date for parent in self.inputs.parents.values() for date in parent.store.days_with_clusters()]
        days = {max(date, self.spec.start_date) for date in dates}
        if any(source.forget_after is not None for source in self.spec.sources):
            days |= {day - dt.timedelta(1) for day in days if day > self.spec.start_date}
        followed = self.spec.followed_on(self.day) if self._must_replay_pruned_days() else []
        first_needed = min((override.followed_from for override in followed), default=dt.date.max)
        skipped = {day for day in self.pruned if day < first_needed}
        days = (days - skipped) | set(self.published)
        # A decision is first watched on the day that the steward saw, which need not have had a snapshot.
        days |= {one.seen for one in self.spec.followed_on(self.day) if one.seen} - skipped
        after_start = [day for day in sorted(days) if (start or dt.date.min) < day < self.day]
        return [start, *after_start] if start and is_start_included else after_start

    def _must_replay_pruned_days(self) -> bool:
        """Whether no publication can say what had lapsed by their end, since there is none or their files changed."""
        first = self._record(min((day for day in self.published if day <= self.day), default=None))
        if not first or not self.spec.followed_on(self.day):
            return not first
        return bool(self.inputs.with_other_files(first.sources, self.published[0]))

    def _around(self, day: dt.date, earlier: ClustersDay | None) -> Nearby:
        later = next((other for other in self.published if other > day), None)
        last = max((other for other in self.published if other >= day), default=None)
        of_last = self._record(last)
        return Nearby(
            same_day=self._draft(day) or self._sound(day),
            earlier=earlier,
            later=self._record(later),
            last=of_last,
            is_last_outdated=bool(last and of_last and self.inputs.with_other_files(of_last.sources, last)),
            pruned=self.store.pruned(day) if day in self.pruned else None,
        )

    def _draft(self, day: dt.date) -> ClustersDay | None:
        draft = self.store.folder.read_cached(paths.draft(day), Draft) if day in self.drafted else None
        manifest = self._manifest(day) if draft else None
        if not draft or (draft.publication, draft.code) != (manifest.id if manifest else None, draft_version()):
            return None
        made = draft.clusters
        is_current = not self.inputs.with_other_files(made.sources, day) and self._has_the_same_rows(made, day)
        is_current = is_current and self._has_followed(made, day)
        is_current = is_current and made.erasures == len(self.store.erasures())
        return made if is_current and all(map(self.store.folder.is_sound, made.files())) else None

    def _has_followed(self, made: ClustersDay, day: dt.date) -> bool:
        """A trial takes earlier days' word for what has lapsed, or each edit of a rule would match them all again."""
        if self.is_trial:
            return all(override.fingerprint in made.followed for override in self.spec.followed_on(day))
        return following_version(self.spec, day) in ("", made.following)

    def _has_the_same_rows(self, made: ClustersDay, day: dt.date) -> bool:
        settings = {one.source: one.settings for one in made.sources}
        return settings == self.inputs.source_settings and not self.inputs.with_other_rows(made.sources, day)

    def _sound(self, day: dt.date) -> ClustersDay | None:
        return sound_clusters(self.store, manifest) if (manifest := self._manifest(day)) else None

    def _record(self, day: dt.date | None) -> ClustersDay | None:
        return manifest.clusters if day and (manifest := self._manifest(day)) else None

    def _manifest(self, day: dt.date) -> Manifest | None:
        if day not in self._manifests:
            self._manifests[day] = self.store.manifest(day) if day in self.published else None
        return self._manifests[day]
