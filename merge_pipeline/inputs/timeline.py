"""What is known of a source's snapshots without reading one: which were accepted, and the states that they led to.

Each ruling on a snapshot is a small file, whose name says what went in and what came out:

    state/orders/<the snapshot, and how it is read>-<the snapshot before>-<its state>_<heritage>_<content>_<rows>.json

So one listing follows a history of any length. And since a state is named by its content, a corrected file puts later
days out of date only until two states are the same again.
"""

import datetime as dt
from dataclasses import dataclass
from functools import cached_property

from merge_pipeline.inputs.fingerprints import other_names, source_settings
from merge_pipeline.inputs.history import History, Snapshot
from merge_pipeline.inputs.stage_versions import state_version
from merge_pipeline.records import Record, fingerprint
from merge_pipeline.store.records import Refusal, State

REFUSED = "refused"
EMPTY = "empty"


@dataclass(frozen=True)
class Ruling:
    snapshot: Snapshot
    file: str  # holds the State, or else the Refusal
    outcome: str  # REFUSED, EMPTY, or the state's heritage and content, and the snapshot's number of rows

    @property
    def is_accepted(self) -> bool:
        return self.outcome not in (REFUSED, EMPTY)


@dataclass(frozen=True)
class DateStep:
    """A source, once one date's snapshot has had its turn."""

    date: dt.date
    rulings: tuple[Ruling, ...]  # on the date's versions, newest first, down to the one that was accepted
    in_force: Ruling | None  # the last that was accepted, of this date or an earlier one

    @property
    def heritage(self) -> str:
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
        return any(ruling.is_accepted for ruling in self.rulings)

    @property
    def refused(self) -> Ruling | None:
        """The ruling on the newest version, if that was refused."""
        return self.rulings[0] if self.rulings and self.rulings[0].outcome == REFUSED else None


START = DateStep(dt.date.min, (), None)


class Timeline:
    def __init__(self, history: History) -> None:
        self.history = history
        self.folder = history.store.folder
        self.prefix = f"state/{history.source.name}"
        self.settings = source_settings(history.spec, history.source)
        self._other_names = other_names(history.spec)

    @cached_property
    def _outcomes(self) -> dict[str, str]:
        names = (name.removesuffix(".json") for name in self.folder.names(self.prefix) if name.endswith(".json"))
        return {key: outcome for key, _, outcome in (name.partition("_") for name in names)}

    def known_steps(self, day: dt.date) -> list[DateStep]:
        """The steps up to the day, as far as they are known."""
        steps = [START]
        for date in self.history.dates_up_to(day):
            if not (step := self.known_step(steps[-1], date, self.history.versions(date, day))):
                break
            steps.append(step)
        return steps

    def known_step(self, before: DateStep, date: dt.date, versions: list[Snapshot]) -> DateStep | None:
        rulings = []
        for snapshot in versions:
            if not (ruling := self.ruling(before, snapshot, is_oldest=snapshot is versions[-1])):
                return None
            rulings.append(ruling)
            if ruling.is_accepted:
                return DateStep(date, tuple(rulings), ruling)
        return DateStep(date, tuple(rulings), before.in_force)

    def ruling(self, before: DateStep, snapshot: Snapshot, is_oldest: bool) -> Ruling | None:
        for heeds_other_names in (True, False) if snapshot.entry else ():
            key = self._key(before, snapshot, heeds_other_names)
            if (outcome := self._outcomes.get(key)) and not (outcome == EMPTY and is_oldest):
                return Ruling(snapshot, f"{self.prefix}/{key}_{outcome}.json", outcome)
        return None

    def add(
        self, before: DateStep, snapshot: Snapshot, result: State | Refusal | None, heeds_other_names: bool
    ) -> Ruling:
        """`result` is None for an empty version, which gives way to the one before it."""
        key = self._key(before, snapshot, heeds_other_names)
        if isinstance(result, State):
            outcome = f"{result.heritage}_{result.content}_{result.counts.rows}"
        else:
            outcome = REFUSED if result else EMPTY
        self.folder.write(file := f"{self.prefix}/{key}_{outcome}.json", result or Record())
        if self._outcomes.get(key, outcome) != outcome:
            self.folder.delete(f"{self.prefix}/{key}_{self._outcomes[key]}.json")
        self._outcomes[key] = outcome
        return Ruling(snapshot, file, outcome)

    def was_accepted_after_another(self, before: DateStep, snapshot: Snapshot) -> bool:
        """Whether the spec as it is has accepted the snapshot, when another one came before it."""
        accepted = [key.split("-") for key, outcome in self._outcomes.items() if outcome not in (REFUSED, EMPTY)]
        own = [self._key(before, snapshot, heeds_other_names).split("-") for heeds_other_names in (True, False)]
        return any(theirs[0] == ours[0] and theirs[1] != ours[1] for ours in own for theirs in accepted)

    def refusal(self, ruling: Ruling) -> Refusal:
        unknown = Refusal(date=ruling.snapshot.date, message="it failed a check, or could not be read.")
        return self.folder.read_cached(ruling.file, Refusal) or unknown

    def left_out(self, steps: list[DateStep]) -> list[str]:
        """A sentence on each refused snapshot, why the last was refused, and whether the newest is empty."""
        name = self.history.source.name
        refused = [step.refused for step in steps if step.refused and self._is_missed(step)]
        sentences = [f"Going on without the refused snapshot of {one.snapshot.date}." for one in refused[-4:]]
        if len(refused) > 4:
            sentences.insert(0, f"{len(refused) - 4:,} earlier snapshots were refused too.")
        if refused:
            command = f"merge-pipeline withdraw SPEC {name} --date {refused[-1].snapshot.date}"
            sentences.append(f"The cause: {self.refusal(refused[-1]).message} Correct it, or run `{command}`.")
        for ruling in steps[-1].rulings[:1]:
            if ruling.outcome == EMPTY and ruling.snapshot.originals:
                sentences.append(f"The file of {ruling.snapshot.date} is empty now, so its earlier version stands.")
        return sentences

    def _is_missed(self, step: DateStep) -> bool:
        """A bad version that was taken away again, and left a sound one, is not."""
        return not step.is_accepted or self.history.still_stands(step.rulings[0].snapshot)

    def _key(self, before: DateStep, snapshot: Snapshot, heeds_other_names: bool) -> str:
        other = self._other_names if heeds_other_names else None
        reading = fingerprint(self.settings, other, state_version(), snapshot.date, snapshot.digest)
        previous = before.in_force and (before.in_force.snapshot.date, before.in_force.snapshot.digest)
        return f"{reading}-{fingerprint(previous)[:8]}-{before.heritage}"
