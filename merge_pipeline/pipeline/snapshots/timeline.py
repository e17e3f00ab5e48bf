"""What is known of a source's snapshots without reading one: which were accepted, and the states that they led to.

Applying a snapshot is a pure function, so the store keeps each result under a key of all that went into it:

    key                                                      outcome
    the spec's settings, 1 March's checksum, no state        state A
    the spec's settings, 2 March's checksum, state A         state B
    the spec's settings, 3 March's checksum, state B         refused

If the file of 2 March is corrected, its key is not there, so it must be read. That gives another state, under which
3 March has no result either. Once two states are the same again, every later key is known again too.
"""

import datetime as dt
from dataclasses import dataclass

from merge_pipeline.pipeline.fingerprints import other_names, source_settings
from merge_pipeline.pipeline.snapshots.history import History, Snapshot
from merge_pipeline.pipeline.stage_versions import state_version
from merge_pipeline.records import Record, fingerprint
from merge_pipeline.records.sources import Refusal, State
from merge_pipeline.store.snapshots import ResultFiles

REFUSED = "refused"
EMPTY = "empty"


@dataclass(frozen=True)
class SnapshotResult:
    """What came of one version of a snapshot."""

    snapshot: Snapshot
    file: str  # holds the State, or else the Refusal
    outcome: str  # REFUSED, EMPTY, or the state's two fingerprints and the snapshot's number of rows

    @property
    def is_accepted(self) -> bool:
        return self.outcome not in (REFUSED, EMPTY)


@dataclass(frozen=True)
class Checkpoint:
    """A source, once one date's snapshot has had its turn."""

    date: dt.date
    results: tuple[SnapshotResult, ...]  # of the date's versions, newest first, down to the one that was accepted
    in_force: SnapshotResult | None  # the last that was accepted, of this date or an earlier one

    @property
    def state_fingerprint(self) -> str:
        return self.in_force.outcome.split("_")[0] if self.in_force else ""

    @property
    def content(self) -> str:
        return self.in_force.outcome.split("_")[1] if self.in_force else ""

    @property
    def row_count(self) -> int:
        """Of the snapshot in force."""
        return int(self.in_force.outcome.split("_")[2]) if self.in_force else 0

    @property
    def is_accepted(self) -> bool:
        """Whether one of the date's own versions is."""
        return any(result.is_accepted for result in self.results)

    @property
    def refused(self) -> SnapshotResult | None:
        """The result of the newest version, if that was refused."""
        return self.results[0] if self.results and self.results[0].outcome == REFUSED else None


START = Checkpoint(dt.date.min, (), None)


class Timeline:
    def __init__(self, history: History) -> None:
        self.history = history
        self.folder = history.store.folder
        self.files = ResultFiles(self.folder, history.source.name)
        self.settings = source_settings(history.spec, history.source)
        self._other_names = other_names(history.spec)

    def known_checkpoints(self, day: dt.date) -> list[Checkpoint]:
        """The checkpoints up to the day, as far as they are known."""
        checkpoints = [START]
        for date in self.history.dates_up_to(day):
            if not (checkpoint := self.known_checkpoint(checkpoints[-1], date, self.history.versions(date, day))):
                break
            checkpoints.append(checkpoint)
        return checkpoints

    def known_checkpoint(self, before: Checkpoint, date: dt.date, versions: list[Snapshot]) -> Checkpoint | None:
        results = []
        for snapshot in versions:
            if not (result := self.result(before, snapshot, is_oldest=snapshot is versions[-1])):
                return None
            results.append(result)
            if result.is_accepted:
                return Checkpoint(date, tuple(results), result)
        return Checkpoint(date, tuple(results), before.in_force)

    def result(self, before: Checkpoint, snapshot: Snapshot, is_oldest: bool) -> SnapshotResult | None:
        for heeds_other_names in (True, False) if snapshot.entry else ():
            key = self._key(before, snapshot, heeds_other_names)
            if (outcome := self.files.outcomes.get(key)) and not (outcome == EMPTY and is_oldest):
                return SnapshotResult(snapshot, self.files.name(key, outcome), outcome)
        return None

    def add(
        self, before: Checkpoint, snapshot: Snapshot, made: State | Refusal | None, heeds_other_names: bool
    ) -> SnapshotResult:
        """`made` is None for an empty version, which gives way to the one before it."""
        key = self._key(before, snapshot, heeds_other_names)
        if isinstance(made, State):
            outcome = f"{made.fingerprint}_{made.content}_{made.counts.rows}"
        else:
            outcome = REFUSED if made else EMPTY
        self.files.write(key, outcome, made or Record())
        return SnapshotResult(snapshot, self.files.name(key, outcome), outcome)

    def was_accepted_after_another(self, before: Checkpoint, snapshot: Snapshot) -> bool:
        """Whether the spec as it is has accepted the snapshot, when another one came before it."""
        accepted = [key.split("-") for key, outcome in self.files.outcomes.items() if outcome not in (REFUSED, EMPTY)]
        own = [self._key(before, snapshot, heeds_other_names).split("-") for heeds_other_names in (True, False)]
        return any(theirs[0] == ours[0] and theirs[1] != ours[1] for ours in own for theirs in accepted)

    def refusal(self, result: SnapshotResult) -> Refusal:
        unknown = Refusal(date=result.snapshot.date, message="it failed a check, or could not be read.")
        return self.folder.read_cached(result.file, Refusal) or unknown

    def left_out(self, checkpoints: list[Checkpoint]) -> list[str]:
        """A sentence on each refused snapshot, why the last was refused, and whether the newest is empty."""
        name = self.history.source.name
        refused = [
            checkpoint.refused for checkpoint in checkpoints if checkpoint.refused and self._is_missed(checkpoint)
        ]
        sentences = [f"Going on without the refused snapshot of {one.snapshot.date}." for one in refused[-4:]]
        if len(refused) > 4:
            sentences.insert(0, f"{len(refused) - 4:,} earlier snapshots were refused too.")
        if refused:
            command = f"merge-pipeline withdraw SPEC {name} --date {refused[-1].snapshot.date}"
            sentences.append(f"The cause: {self.refusal(refused[-1]).message} Correct it, or run `{command}`.")
        for result in checkpoints[-1].results[:1]:
            if result.outcome == EMPTY and result.snapshot.originals:
                sentences.append(f"The file of {result.snapshot.date} is empty now, so its earlier version stands.")
        return sentences

    def _is_missed(self, checkpoint: Checkpoint) -> bool:
        """A bad version that was taken away again, and left a sound one, is not."""
        return not checkpoint.is_accepted or self.history.still_stands(checkpoint.results[0].snapshot)

    def _key(self, before: Checkpoint, snapshot: Snapshot, heeds_other_names: bool) -> str:
        other = self._other_names if heeds_other_names else None
        reading = fingerprint(self.settings, other, state_version(), snapshot.date, snapshot.digest)
        previous = before.in_force and (before.in_force.snapshot.date, before.in_force.snapshot.digest)
        return f"{reading}-{fingerprint(previous)[:8]}-{before.state_fingerprint}"
