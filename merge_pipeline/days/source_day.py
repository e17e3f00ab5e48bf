"""A source's table for one day: from the nearest stored state that still holds, storing each state on the way."""

import datetime as dt
import functools
import logging
import time
from collections.abc import Collection

from merge_pipeline.days.engine import Change, Engine, Reading
from merge_pipeline.days.fingerprints import source_settings
from merge_pipeline.days.history import History, Snapshot, chain, undated_inputs
from merge_pipeline.errors import MergeError
from merge_pipeline.records import fingerprint
from merge_pipeline.sources import carry
from merge_pipeline.store.records import SourceDay, State

log = logging.getLogger(__name__)


class SourceBuilder:
    def __init__(self, history: History, engine: Engine) -> None:
        self.engine = engine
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
        new = self._read(snapshot, before.counts.filled if before else (), link)
        self.history.keep(snapshot)
        if before and not new.counts.filled:  # a file without even a header does not excuse the next from any column
            new = Reading(new.counts.model_copy(update={"filled": dict.fromkeys(before.counts.filled, 0)}), new.rows)
        change = functools.partial(
            carry.advance, self.spec, self.source, before.snapshot if before else None, snapshot.date
        )
        return self._store(link, change, before.file if before and before.rows else None, new, snapshot.date)

    def _on_day(self, state: State, inputs: str, day: dt.date) -> State:
        if state.snapshot == day or not (self.source.static or self.source.forget_after is not None):
            return state
        change = functools.partial(carry.between_snapshots, self.source, state.snapshot, day)
        file = f"{self._prefix(fingerprint(inputs, day))}.arrow"
        rows = self.engine.carry(self.history, lambda old, _: change(old), state.file, None, file)
        return state.model_copy(update={"file": file, "rows": rows})

    def _undated(self, present: Snapshot, day: dt.date) -> State | None:
        """A live source on a past day that has no snapshot yet. History is not invented for one without dates."""
        link = fingerprint(undated_inputs(present), day)
        new = self._read(present, (), link)
        if not (new.counts.has_last_seen or self.source.static):
            return None
        self.history.keep(present)
        change = functools.partial(carry.undated_state, self.spec, self.source, day)
        return self._store(link, lambda _, rows: change(rows), None, new, day)

    def _read(self, snapshot: Snapshot, earlier_fields: Collection[str], link: str) -> Reading:
        log.info("reading %s", self.source.name)
        return self.engine.read(self.history, snapshot, earlier_fields, f"{self._prefix(link)}.rejects.arrow")

    def _prefix(self, link: str) -> str:
        return f"state/{self.source.name}/{fingerprint(self.settings, link)}"

    def _stored(self, link: str) -> State | None:
        try:
            state = self.folder.read(f"{self._prefix(link)}.json", State)
        except MergeError:  # only a cache, so a damaged one is made again
            return None
        return state if state and self.folder.exists(state.file) and self.folder.exists(state.rejects_file) else None

    def _store(self, link: str, change: Change, old_file: str | None, new: Reading, date: dt.date) -> State:
        prefix = self._prefix(link)
        state = State(
            file=f"{prefix}.arrow",
            rejects_file=f"{prefix}.rejects.arrow",
            cache_files=[f"{prefix}.arrow", f"{prefix}.json"],
            rows=self.engine.carry(self.history, change, old_file, new, f"{prefix}.arrow"),
            snapshot=date,
            counts=new.counts,
        )
        self.folder.write(f"{prefix}.json", state)
        return state
