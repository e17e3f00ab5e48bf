"""From a source's files to its rows on one day. Read it from the top: each function calls those below it.

A source's *state* is its rows after a snapshot, and each snapshot is applied to the state before it. The store keeps
every result, so a run reads only what is new:

    snapshot   its file    what the store knows                 what the run of 3 March does
    1 March    as before   that it gave state A                 nothing
    2 March    came late   nothing                              loads A, and applies it. That gives B
    3 March    as before   what it gave after A, not after B    applies it again

`_decide` says what must be done for a date, and `_carry_out` does it. snapshots/ has the parts that they use.
"""

import contextlib
import dataclasses
import datetime as dt
import functools
import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass

import pyarrow as pa

from merge_pipeline.columns.arrays import Rows, in_parallel, read_all
from merge_pipeline.errors import MergeError, TransientError, UnfitHistoryError
from merge_pipeline.pipeline.checking import check_snapshot, check_source
from merge_pipeline.pipeline.dependencies import chain, undated_inputs
from merge_pipeline.pipeline.engines.engine import Apply, Reading
from merge_pipeline.pipeline.fingerprints import source_version
from merge_pipeline.pipeline.golden_source_day import golden_source_day
from merge_pipeline.pipeline.parent_days import parent_days
from merge_pipeline.pipeline.parents import require_parents
from merge_pipeline.pipeline.run import Run
from merge_pipeline.pipeline.snapshots.fetch import Fetch, UpstreamAsset, to_fetch
from merge_pipeline.pipeline.snapshots.history import Snapshot
from merge_pipeline.pipeline.snapshots.reader import SnapshotReader
from merge_pipeline.pipeline.snapshots.timeline import START, Checkpoint, SnapshotResult
from merge_pipeline.quality.results import RefusedError, describe_blocking
from merge_pipeline.quality.shape import why_misshapen
from merge_pipeline.quality.sources import as_earlier
from merge_pipeline.records import paths
from merge_pipeline.records.sources import Copy, Refusal, SourceDay, State
from merge_pipeline.sources.carrying.apply import apply_snapshot, undated_state
from merge_pipeline.sources.reading.headers import respelled
from merge_pipeline.sources.reading.paths import UNDATED
from merge_pipeline.spec import Source
from merge_pipeline.spec.environment import without_secrets
from merge_pipeline.store.arrow_files import put_table

log = logging.getLogger(__name__)


def build_source(run: Run, source: Source, users_asset: UpstreamAsset | None = None) -> SourceDay:
    """The source's rows on the run's day, with their checks."""
    builder = SourceBuilder(run, source.name)
    timeline = builder.timeline
    note = paths.source_note(run.day, source.name)
    run.store.folder.delete(note)
    built, checkpoints = builder.build(run.day, to_fetch(timeline.history, run.day, users_asset))

    if (
        (own := checkpoints[-1].refused)
        and own.snapshot.date == run.day
        and timeline.history.still_stands(own.snapshot)
    ):
        refusal = timeline.refusal(own)
        raise RefusedError(refusal.message, refusal.checks)

    left_out = timeline.left_out(checkpoints)
    row_counts = [
        checkpoint.row_count for checkpoint in checkpoints if checkpoint.is_accepted and checkpoint.date < run.day
    ]
    checks = run.engine.call(check_source, run.spec, run.store.folder, run.day, built, left_out, row_counts)
    built = built.model_copy(update={"checks": checks})
    run.store.folder.write(note, built)
    builder.look_ahead(run.day)
    return built


def sources_on(run: Run, day: dt.date) -> list[SourceDay]:
    """Every source on another day than the run's, without checks."""
    return [
        _golden_source(run, source, day) if source.golden else SourceBuilder(run, source.name).build(day, {})[0]
        for source in run.spec.sources
    ]


def build_golden_source(run: Run, source: Source) -> SourceDay:
    run.store.folder.delete(note := paths.source_note(run.day, source.name))
    require_parents(run, [run.spec.spec_in(source.golden)])
    run.store.folder.write(note, built := _golden_source(run, source, run.day))
    return built


def _golden_source(run: Run, source: Source, day: dt.date) -> SourceDay:
    parent = parent_days(run.spec, run.store, day, is_draft=day != run.day)[run.spec.spec_in(source.golden).name]
    return run.engine.call(golden_source_day, run.spec, run.store, source, day, parent)


@dataclass(frozen=True)
class Work:
    """What must be done to bring a source up to some date."""

    done: list[Checkpoint]  # the checkpoints that stand
    state: State | None  # after those, if there is any need of it
    to_apply: list[dt.date]  # the snapshots that must then be read, in order
    to_log: SnapshotResult | None = None  # a known one, whose files may have been touched or have come back


@dataclass(frozen=True)
class Applied:
    """What came of reading one version of a snapshot."""

    made: State | Refusal | None  # None for an empty version that gives way to an older one
    copies: dict[str, Copy]
    heeds_other_names: bool = True  # whether a rule that names another field could change the result


class SourceBuilder:
    def __init__(self, run: Run, name: str) -> None:
        self.spec = run.spec
        self.store = run.store
        self.engine = run.engine
        self.run_day = run.day
        self.timeline = run.inputs.timelines[name]
        self.history = self.timeline.history
        self.source = self.history.source
        self.reader = SnapshotReader(self.spec, self.source, self.store.folder, self.store.erasures())

    def build(self, day: dt.date, fetches: Mapping[dt.date, Fetch]) -> tuple[SourceDay, list[Checkpoint]]:
        """The day without any refused snapshot, and the checkpoints that led to it."""
        for access in {file.access for files in self.history.found.values() for file in files if file.access}:
            self.store.restrict_to_readers_of(self.spec, *access)

        checkpoints, state = self._catch_up(day, fetches)
        snapshots = [checkpoint.results[0].snapshot for checkpoint in checkpoints if checkpoint.results]
        inputs = chain(snapshots)[-1]
        content = checkpoints[-1].content

        stand_in = None if snapshots else self.history.stand_in()
        if stand_in and (state := self._apply_stand_in(stand_in, day)):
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
            day_rows=self.engine.rows_on(self.reader, state, day) if ages and state and state.snapshot < day else None,
            arrived=state is not None and (self.source.static or state.snapshot == day),
            is_static=self.source.static,
            is_undated=bool(stand_in and state),
        )
        return built, checkpoints

    def look_ahead(self, day: dt.date) -> None:
        """Apply the next snapshot of a published day too. If that undoes a correction, later days are current again."""
        last = max(self.store.published_days(), default=day)
        for date in [date for date in self.history.dates_up_to(last) if date > day][:1]:
            versions = self.history.versions(date, self.run_day)
            is_settled = all(one.entry and one.stamp in ("", one.entry.stamp) for one in versions)
            if is_settled and self.timeline.known_checkpoints(last)[-1].date < date:
                with contextlib.suppress(MergeError):  # that day will say so itself
                    self._catch_up(date, {})

    def _catch_up(self, day: dt.date, fetches: Mapping[dt.date, Fetch]) -> tuple[list[Checkpoint], State | None]:
        """Go through the dates up to the day. What a query gives is asked for when its date's turn comes."""
        checkpoints = [START]
        for date in sorted({*self.history.dates_up_to(day), *fetches}):
            if date in fetches and (file := fetches[date]()):
                self.history.deliver(date, file)
            if date == UNDATED:
                continue
            checkpoints, _ = self._carry_out(self._decide(checkpoints, date, day))
            while (last := checkpoints[-1]).refused and self.history.forget_if_deleted(last.refused.snapshot):
                checkpoints[-1] = dataclasses.replace(last, results=last.results[1:])
            self._stop_at_lost_changes(checkpoints[-1], day)
        return self._carry_out(self._from_a_sound_state(checkpoints))

    def _decide(self, checkpoints: list[Checkpoint], date: dt.date, day: dt.date) -> Work:
        """What it takes to go on from `checkpoints` to the date. Where its result is known, that is nothing."""
        known = self.timeline.known_checkpoint(checkpoints[-1], date, self.history.versions(date, self.run_day))
        is_the_days_own = max(date, self.spec.start_date) == day
        if known and not (is_the_days_own and self._has_damaged_copy(known)):
            return Work([*checkpoints, known], None, [], to_log=next(iter(known.results), None))
        return self._from_a_sound_state(checkpoints, date)

    def _from_a_sound_state(self, checkpoints: list[Checkpoint], *new_dates: dt.date) -> Work:
        """Where the last state was pruned or is damaged, the snapshots since a sound one must be applied again."""
        sound = len(checkpoints) - 1
        state = None
        while (result := checkpoints[sound].in_force) and not (state := self._sound_state(result)):
            sound -= 1
        return Work(
            checkpoints[: sound + 1], state, [*(checkpoint.date for checkpoint in checkpoints[sound + 1 :]), *new_dates]
        )

    def _carry_out(self, work: Work) -> tuple[list[Checkpoint], State | None]:
        checkpoints = work.done
        state = work.state
        if work.to_log:
            self.history.record(work.to_log.snapshot, "refused" if checkpoints[-1].refused else "kept")
        for date in work.to_apply:
            checkpoint, state = self._apply_date(checkpoints[-1], state, date)
            checkpoints.append(checkpoint)
        return checkpoints, state

    def _apply_date(self, before: Checkpoint, state: State | None, date: dt.date) -> tuple[Checkpoint, State | None]:
        """Try the date's versions, newest first, until one is accepted."""
        versions = self.history.versions(date, self.run_day)
        results: list[SnapshotResult] = []
        for snapshot in versions:
            applied = self._apply_version(state, snapshot, has_older=snapshot is not versions[-1])
            if isinstance(applied.made, Refusal):
                self._stop_at_lost_history(before, snapshot, applied.made)
            self.history.record(snapshot, "refused" if isinstance(applied.made, Refusal) else "kept", applied.copies)
            results.append(self.timeline.add(before, snapshot, applied.made, applied.heeds_other_names))
            if isinstance(applied.made, State):
                return Checkpoint(date, tuple(results), results[-1]), applied.made
        return Checkpoint(date, tuple(results), before.in_force), state

    def _apply_version(self, before: State | None, snapshot: Snapshot, has_older: bool) -> Applied:
        """Read, clean, check, and then apply or refuse."""
        date = snapshot.date
        reader = self.reader.on(date)
        spec = self.spec
        source = reader.source
        files = self.history.files_of(snapshot)
        earlier = as_earlier(before.snapshot, before.counts, before.previous) if before else None

        log.info("reading %s", source.name)
        try:
            reading = self.engine.read(reader, files, earlier.filled if earlier else ())
        except TransientError:
            raise
        except MergeError as error:
            return Applied(Refusal(date=date, message=without_secrets(str(error))), {})
        counts = reading.cleaned.counts
        copies = reading.cleaned.copies

        if has_older and not counts.usable + counts.erased:
            return Applied(None, copies)
        if not snapshot.was_accepted and (cause := why_misshapen(spec, source, date, counts, earlier)):
            return Applied(Refusal(date=date, message=cause), copies)
        checks = self.engine.call(check_snapshot, spec, source, date, reading.cleaned, earlier)
        if message := describe_blocking(checks):
            return Applied(Refusal(date=date, message=message, checks=checks), copies)

        apply = functools.partial(apply_snapshot, spec, source, _last_with_rows(before), date)
        state = self._new_state(reading, apply, before, date)
        state = state.model_copy(update={"checks": checks, "previous": earlier})
        lost_a_column = earlier is not None and not state.counts.filled.keys() >= earlier.filled.keys()
        return Applied(state, copies, lost_a_column or bool(respelled(spec, source, counts.headers)))

    def _apply_stand_in(self, snapshot: Snapshot, day: dt.date) -> State | None:
        """A live source on a past day that has no snapshot yet. History is not invented for one without dates."""
        reading = self.engine.read(dataclasses.replace(self.reader, date=day), self.history.files_of(snapshot), ())
        if not (reading.cleaned.counts.has_last_seen or self.source.static):
            return None
        as_of_day = functools.partial(undated_state, self.spec, self.source, day)
        state = self._new_state(reading, lambda _, rows: as_of_day(rows), None, day)
        self.history.record(snapshot, "kept", reading.cleaned.copies)
        return state

    def _new_state(self, reading: Reading, apply: Apply, before: State | None, date: dt.date) -> State:
        counts = reading.cleaned.counts
        if before and not counts.filled:  # a file without even a header does not excuse the next from any column
            counts = counts.model_copy(update={"filled": dict.fromkeys(before.counts.filled, 0)})
        carried = reading.carry(apply, before)
        return State(
            rows=carried.rows,
            departed=carried.departed,
            moves=carried.moves,
            snapshot=date,
            erasures=len(self.reader.erasures),
            rejects_file=self.engine.call(_put_rejects, self.reader, reading.cleaned.rejects, carried.rejects),
            counts=counts,
            last_with_rows=None if counts.usable + counts.erased else _last_with_rows(before),
        )

    def _sound_state(self, result: SnapshotResult) -> State | None:
        state = self.store.folder.read_cached(result.file, State)
        if not state or state.erasures != len(self.reader.erasures):
            return None
        is_whole = all(in_parallel(self.store.folder.is_sound, state.files(), state.rows.count))
        return state if is_whole and not respelled(self.spec, self.source, state.rows.columns.load().names) else None

    def _has_damaged_copy(self, checkpoint: Checkpoint) -> bool:
        """One that can be mended, since its original is still there."""
        present = [one.snapshot for one in checkpoint.results if one.snapshot.originals]
        files = (name for one in present if one.entry for name in self.history.kept.files_of(one.entry))
        return not all(map(self.store.folder.is_sound, files))

    def _stop_at_lost_history(self, before: Checkpoint, snapshot: Snapshot, refusal: Refusal) -> None:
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

    def _stop_at_lost_changes(self, checkpoint: Checkpoint, day: dt.date) -> None:
        if self.source.sends_changes and checkpoint.refused and checkpoint.date < day:
            raise MergeError(
                f"the changes that {self.source.name} sent for {checkpoint.date} were refused, and later days would "
                f"lack them: {self.timeline.refusal(checkpoint.refused).message}\nCorrect them, or go on without them: "
                f"merge-pipeline withdraw SPEC {self.source.name} --date {checkpoint.date}"
            )


def _last_with_rows(state: State | None) -> dt.date | None:
    """An empty file does not say which rows are current, so a corrected key is looked for in the one before it."""
    return (state.last_with_rows or state.snapshot) if state else None


def _put_rejects(reader: SnapshotReader, of_files: Rows, of_whole_rows: pa.Table) -> str:
    in_order = of_whole_rows.sort_by([(name, "ascending") for name in ("file", "row", "field")])
    rejects = pa.concat_tables([read_all(of_files), in_order]) if in_order.num_rows else read_all(of_files)
    return put_table(reader.folder, reader.state_prefix, ".rejects", rejects)
