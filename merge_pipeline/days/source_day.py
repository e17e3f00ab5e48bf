"""A source's rows for one day: from the nearest stored state that still holds, storing each state on the way."""

import contextlib
import dataclasses
import datetime as dt
import time
from collections.abc import Mapping

from merge_pipeline.days.way_in import take_snapshot, take_stand_in
from merge_pipeline.engines.engine import Engine
from merge_pipeline.errors import MergeError, UnfitHistoryError
from merge_pipeline.inputs.day_inputs import chain, undated_inputs
from merge_pipeline.inputs.fetch import Fetch
from merge_pipeline.inputs.fingerprints import source_version
from merge_pipeline.inputs.history import Snapshot
from merge_pipeline.inputs.intake import Intake
from merge_pipeline.inputs.timeline import START, DateStep, Ruling, Timeline
from merge_pipeline.reading.headers import respelled
from merge_pipeline.reading.paths import UNDATED
from merge_pipeline.store.records import Refusal, SourceDay, State

Fetches = Mapping[dt.date, Fetch]


class SourceBuilder:
    def __init__(self, timeline: Timeline, engine: Engine, run_day: dt.date) -> None:
        self.run_day = run_day
        self.timeline = timeline
        self.history = timeline.history
        self.engine = engine
        self.spec = self.history.spec
        self.source = self.history.source
        self.store = self.history.store
        self.intake = Intake(self.spec, self.source, self.store.folder, self.store.erasures())

    def build(self, day: dt.date, fetches: Fetches | None = None) -> tuple[SourceDay, list[DateStep]]:
        """The day without any refused snapshot, and the steps that led to it."""
        for access in {file.access for files in self.history.found.values() for file in files if file.access}:
            self.store.restrict_to_readers_of(self.spec, *access)
        fetches = dict(fetches or {})
        if UNDATED in fetches and (file := fetches.pop(UNDATED)()):
            self.history.deliver(UNDATED, file)
        steps, state = self._walk(day, fetches)
        snapshots = [step.rulings[0].snapshot for step in steps if step.rulings]
        inputs = chain(snapshots)[-1]
        content = steps[-1].content
        stand_in = None if snapshots else self.history.stand_in()
        if stand_in and (state := self._stand_in(stand_in, day)):
            inputs = undated_inputs(stand_in)
            content = state.content
        ages = self.source.static or self.source.forget_after is not None
        built = SourceDay(
            source=self.source.name,
            settings=self.timeline.settings,
            spec=source_version(self.spec, self.source),
            inputs=inputs,
            content=content,
            read_at=time.time_ns(),
            state=state,
            day_rows=self.engine.rows_on(self.intake, state, day) if ages and state and state.snapshot < day else None,
            arrived=state is not None and (self.source.static or state.snapshot == day),
            is_undated=bool(stand_in and state),
        )
        return built, steps

    def look_ahead(self, day: dt.date) -> None:
        """Apply the next snapshot of a published day too. If that undoes a correction, later days are current again."""
        last = max(self.store.published_days(), default=day)
        for date in [date for date in self.history.dates_up_to(last) if date > day][:1]:
            versions = self.history.versions(date, self.run_day)
            is_settled = all(one.entry and one.stamp in ("", one.entry.stamp) for one in versions)
            if is_settled and self.timeline.known_steps(last)[-1].date < date:
                with contextlib.suppress(MergeError):  # that day will say so itself
                    self._walk(date, {})

    def _walk(self, day: dt.date, fetches: Fetches) -> tuple[list[DateStep], State | None]:
        """Known steps are passed by their names alone. A state is loaded only to go on from it, or at the end."""
        dates = sorted({*self.history.dates_up_to(day), *fetches})
        steps = [START]
        for date in dates:
            if date in fetches and (file := fetches[date]()):
                self.history.deliver(date, file)
            versions = self.history.versions(date, self.run_day)
            step = self.timeline.known_step(steps[-1], date, versions)
            if step and not (max(date, self.spec.start_date) == day and self._has_damaged_copy(step)):
                for newest in step.rulings[:1]:
                    self.history.record(newest.snapshot, "refused" if step.refused else "kept")
            else:
                state = self._state_after(steps)
                step, _ = self._take(steps[-1], state, date, versions)
            while step.refused and self.history.forget_if_deleted(step.refused.snapshot):
                step = dataclasses.replace(step, rulings=step.rulings[1:])
            self._stop_at_lost_changes(step, day)
            steps.append(step)
        return steps, self._state_after(steps)

    def _state_after(self, steps: list[DateStep]) -> State | None:
        """The last step's state. Where that was pruned or is damaged, the steps from a sound one on are taken again."""
        sound = len(steps) - 1
        state = None
        while (ruling := steps[sound].in_force) and not (state := self._stored(ruling)):
            sound -= 1
        for i in range(sound + 1, len(steps)):
            steps[i], state = self._take(
                steps[i - 1], state, steps[i].date, self.history.versions(steps[i].date, self.run_day)
            )
        return state

    def _stored(self, ruling: Ruling) -> State | None:
        state = self.store.folder.read_cached(ruling.file, State)
        if not state or state.erasures != len(self.intake.erasures):
            return None
        is_whole = all(map(self.store.folder.is_sound, state.files()))
        return state if is_whole and not respelled(self.spec, self.source, state.rows.columns.load().names) else None

    def _take(
        self, before: DateStep, state: State | None, date: dt.date, versions: list[Snapshot]
    ) -> tuple[DateStep, State | None]:
        """Try the date's versions, newest first, until one is accepted."""
        rulings: list[Ruling] = []
        for snapshot in versions:
            has_older = snapshot is not versions[-1]
            outcome = take_snapshot(
                self.engine, self.intake, state, snapshot, self.history.files_of(snapshot), has_older
            )
            if isinstance(outcome.result, Refusal):
                self._stop_at_lost_history(before, snapshot, outcome.result)
            self.history.record(snapshot, "refused" if isinstance(outcome.result, Refusal) else "kept", outcome.copies)
            rulings.append(self.timeline.add(before, snapshot, outcome.result, outcome.heeds_other_names))
            if isinstance(outcome.result, State):
                return DateStep(date, tuple(rulings), rulings[-1]), outcome.result
        return DateStep(date, tuple(rulings), before.in_force), state

    def _stand_in(self, snapshot: Snapshot, day: dt.date) -> State | None:
        outcome = take_stand_in(self.engine, self.intake, day, self.history.files_of(snapshot))
        if isinstance(outcome.result, State):
            self.history.record(snapshot, "kept", outcome.copies)
            return outcome.result
        return None

    def _has_damaged_copy(self, step: DateStep) -> bool:
        """One that can be mended, since its original is still there."""
        present = [one.snapshot for one in step.rulings if one.snapshot.originals]
        files = (name for one in present if one.entry for name in self.history.kept.files_of(one.entry))
        return not all(map(self.store.folder.is_sound, files))

    def _stop_at_lost_history(self, before: DateStep, snapshot: Snapshot, refusal: Refusal) -> None:
        """Without the snapshot, its carried rows would go and ids would change. Only a late file may cause that."""
        if not snapshot.was_accepted or self.timeline.was_accepted_after_another(before, snapshot):
            return
        name = self.source.name
        last = max(
            date
            for date, entries in self.history.kept.log.items()
            if entries[-1].status == "kept" or date == snapshot.date
        )
        next_day = last + dt.timedelta(1)
        failed = "; ".join(f"{check.name}: {check.message}" for check in refusal.checks if check.blocks)
        without_filter = f"`before: {{{next_day}: {{filter: {{}}}}}}`"
        if_filtered = f" If the filter tests it, set {without_filter} instead." * bool(self.source.filter)
        raise UnfitHistoryError(
            f"{name}'s snapshot of {snapshot.date} has been accepted, and the spec would now refuse it. The run has "
            f"stopped, so that no row or id is lost. The cause: {failed or refusal.message}\n"
            f"The accepted snapshots reach up to {last}. Undo the edit, or choose one of these:\n"
            f"- If old files lack a column, list its field under the source's `optional`.{if_filtered}\n"
            f"- If they need other settings, give the source `before: {{{next_day}: {{...}}}}` with those. If the feed "
            "changed sooner, name that day.\n"
            f"- If a check is meant for new files only, give it `from: {next_day}`.\n"
            f"- To go on without the snapshot: merge-pipeline withdraw SPEC {name} --date {snapshot.date}"
        )

    def _stop_at_lost_changes(self, step: DateStep, day: dt.date) -> None:
        if self.source.sends_changes and step.refused and step.date < day:
            raise MergeError(
                f"the changes that {self.source.name} sent for {step.date} were refused, and later days would lack "
                f"them: {self.timeline.refusal(step.refused).message}\nCorrect them, or go on without them: "
                f"merge-pipeline withdraw SPEC {self.source.name} --date {step.date}"
            )
