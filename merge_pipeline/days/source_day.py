"""A source's table for one day: from the nearest stored state that still holds, storing each state on the way."""

import datetime as dt
import logging
import time
from collections.abc import Callable, Collection

import pyarrow as pa

from merge_pipeline.days.fingerprints import source_settings
from merge_pipeline.days.history import History, Snapshot, chain, undated_inputs
from merge_pipeline.errors import MergeError
from merge_pipeline.records import fingerprint
from merge_pipeline.sources import carry
from merge_pipeline.sources.clean import CleanSnapshot, clean
from merge_pipeline.sources.layout import fields_in
from merge_pipeline.store.records import SourceDay, State
from merge_pipeline.store.tables import ArrowRows, write_arrow

log = logging.getLogger(__name__)


class SourceBuilder:
    def __init__(self, history: History) -> None:
        self.history, self.spec, self.source, self.folder = history, history.spec, history.source, history.folder
        self.settings = source_settings(self.spec, self.source)

    def build(self, day: dt.date) -> SourceDay:
        snapshots = self.history.up_to(day)
        if snapshots:
            inputs = chain(snapshots)[-1]
            state: State | None = self._on_day(self._carried(snapshots, day), inputs, day)
            arrived = self.source.static or snapshots[-1].date == day
        else:
            present = self.history.present()
            state = self._undated(present, day) if present else None
            inputs, arrived = (undated_inputs(present), True) if present and state else ("", False)
        return SourceDay(
            source=self.source.name,
            settings=self.settings,
            inputs=inputs,
            read_at=time.time_ns(),
            state=state,
            arrived=arrived,
            is_undated=bool(state and not snapshots),
        )

    def _carried(self, snapshots: list[Snapshot], day: dt.date) -> State:
        links, state, done = chain(snapshots), None, len(snapshots)
        while done and not (state := self._stored(links[done])):
            done -= 1
        for snapshot in snapshots[:done]:
            self.history.keep(snapshot)
        for snapshot, link in zip(snapshots[done:], links[done + 1 :], strict=True):
            try:
                state = self._advance(state, snapshot, link)
            except MergeError as error:
                command = f"merge-pipeline withdraw SPEC {self.source.name} --date {snapshot.date}"
                way_out = f"\nLater days build on it. To go on without it: {command}"
                raise MergeError(f"{error}{way_out if snapshot.date < day else ''}") from None
        assert state
        return state

    def _advance(self, before: State | None, snapshot: Snapshot, link: str) -> State:
        cleaned = self._read(snapshot, before.snapshot_filled if before else ())
        self.history.keep(snapshot)
        new = cleaned.dated(snapshot.date)
        if before and before.rows:
            old = ArrowRows(self.folder, before.file).read()
            rows = carry.next_state(self.spec, self.source, old, before.snapshot, new, snapshot.date)
        else:
            rows = carry.first_state(self.spec, self.source, new)
        return self._store(link, rows, cleaned, snapshot.date, before.snapshot_filled if before else {})

    def _on_day(self, state: State, inputs: str, day: dt.date) -> State:
        """Between snapshots, rows may be forgotten, and a static source's are seen anew."""
        if state.snapshot < day and self.source.static:
            return self._derived(state, inputs, day, lambda rows: carry.held(rows, state.snapshot, day))
        if self.source.forget_after is not None:
            return self._derived(state, inputs, day, lambda rows: carry.remembered(self.source, rows, day))
        return state

    def _derived(self, state: State, inputs: str, day: dt.date, change: Callable[[pa.Table], pa.Table]) -> State:
        before = ArrowRows(self.folder, state.file).read()
        if (rows := change(before)) is before:
            return state
        file = f"{self._prefix(fingerprint(inputs, day))}.arrow"
        write_arrow(self.folder, file, rows)
        return state.model_copy(update={"file": file, "rows": rows.num_rows})

    def _undated(self, present: Snapshot, day: dt.date) -> State | None:
        """A live source on a past day that has no snapshot yet. History is not invented for one without dates."""
        cleaned = self._read(present, ())
        if not (cleaned.has_last_seen or self.source.static):
            return None
        self.history.keep(present)
        rows = carry.undated_state(self.spec, self.source, cleaned, day)
        return self._store(fingerprint(undated_inputs(present), day), rows, cleaned, day, {})

    def _read(self, snapshot: Snapshot, earlier_fields: Collection[str]) -> CleanSnapshot:
        log.info("reading %s", self.source.name)
        return clean(self.spec, self.source, self.history.tables(snapshot), earlier_fields)

    def _prefix(self, link: str) -> str:
        return f"state/{self.source.name}/{fingerprint(self.settings, link)}"

    def _stored(self, link: str) -> State | None:
        try:
            state = self.folder.read(f"{self._prefix(link)}.json", State)
        except MergeError:  # only a cache, so a damaged one is made again
            return None
        return state if state and self.folder.exists(state.file) and self.folder.exists(state.rejects_file) else None

    def _store(
        self, link: str, rows: pa.Table, cleaned: CleanSnapshot, date: dt.date, earlier_fields: Collection[str]
    ) -> State:
        prefix, new = self._prefix(link), cleaned.rows
        filled = {name: new.num_rows - new[name].null_count for name in fields_in(new.column_names)}
        state = State(
            file=f"{prefix}.arrow",
            rejects_file=f"{prefix}.rejects.arrow",
            cache_files=[f"{prefix}.arrow", f"{prefix}.json"],
            rows=rows.num_rows,
            fields=fields_in(rows.column_names),
            snapshot=date,
            snapshot_rows=cleaned.rows.num_rows,
            snapshot_filled=filled or dict.fromkeys(earlier_fields, 0),
            filtered=cleaned.filtered,
            skipped=cleaned.skipped,
            value_counts=cleaned.value_counts,
        )
        write_arrow(self.folder, state.file, rows)
        write_arrow(self.folder, state.rejects_file, cleaned.rejects)
        self.folder.write(f"{prefix}.json", state)
        return state
