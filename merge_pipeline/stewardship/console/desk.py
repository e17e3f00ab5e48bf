"""One spec as the console has it: its days, and its decisions."""

import dataclasses
import datetime as dt
import functools
import threading
from collections.abc import Callable
from pathlib import Path

import numpy as np

from merge_pipeline.columns.arrays import end_to_end
from merge_pipeline.errors import ConflictError, ForbiddenError, MergeError, NotFoundError
from merge_pipeline.matching.clusters import id_text
from merge_pipeline.matching.selecting import named_by
from merge_pipeline.pipeline.dependencies import Inputs
from merge_pipeline.pipeline.plan import plan
from merge_pipeline.pipeline.status import DayStatus, statuses
from merge_pipeline.records.decisions import AppliedOverride
from merge_pipeline.spec import Spec, load_spec
from merge_pipeline.spec.load import as_day
from merge_pipeline.spec.models import MASK
from merge_pipeline.spec.overrides import Override
from merge_pipeline.stewardship import deciding, overrides_file
from merge_pipeline.stewardship.captions import caption
from merge_pipeline.stewardship.choices import Entry
from merge_pipeline.stewardship.console.access import User
from merge_pipeline.stewardship.console.open_day import OpenDay
from merge_pipeline.stewardship.console.rebuilding import Rebuilder
from merge_pipeline.stewardship.console.withholding import withheld
from merge_pipeline.stewardship.deciding import refuse_contradictions
from merge_pipeline.stewardship.overrides_file import Signature, decision_id
from merge_pipeline.stewardship.replaced_values import with_replaced_values
from merge_pipeline.store.explain import Json
from merge_pipeline.store.publication import Publication
from merge_pipeline.store.store import StoreLocation, open_store

_DAYS_HELD_OPEN = 2
_IDS_SHOWN = 6
_FURTHEST_AHEAD = dt.timedelta(366)  # of a decision's first day. A later one is a slip of the finger


class Desk:
    def __init__(self, spec: Spec, store: StoreLocation) -> None:
        assert spec.file
        self.name = spec.name
        self.file = spec.file
        self.store = open_store(spec, store)
        self.rebuilder = Rebuilder(spec.file, self.store.location)
        self.problem = ""  # with the spec as it is saved now. Reading goes on with the last sound one
        self._spec = spec
        self._stamp = self._files_stamp(spec)
        self._open: list[OpenDay] = []
        self._opening = threading.Lock()
        self._loading = threading.Lock()

    def spec(self) -> Spec:
        with self._loading:
            if (stamp := self._files_stamp(self._spec)) != self._stamp or self.problem:
                try:
                    self._spec = load_spec(self.file)
                    self._stamp = stamp
                    self.problem = ""
                except MergeError as error:
                    self.problem = str(error)
            return self._spec

    def sound_spec(self) -> Spec:
        spec = self.spec()
        if self.problem:
            raise MergeError(self.problem)
        return spec

    def day(self, written: str) -> OpenDay:
        """`latest`, or a date."""
        try:
            manifest = self.store.require_manifest(None if written == "latest" else as_day(written))
        except MergeError as error:
            raise NotFoundError(str(error)) from None
        with self._opening:
            # An erasure rewrites a publication under its id.
            found = next((one for one in self._open if one.manifest == manifest), None)
            found = found or OpenDay(Publication(self.store, manifest))
            self._open = [found, *(one for one in self._open if one.day != found.day)][:_DAYS_HELD_OPEN]
            return found

    def private(self, day: OpenDay) -> set[str]:
        return {*self.spec().private_fields, *day.publication.key_spec.private_fields}

    def statuses(self, days: list[dt.date] | None = None) -> list[DayStatus]:
        """By default, of every day that has been tried."""
        days = days or self.store.tried_days()
        spec = self.spec()

        def shown(status: DayStatus) -> DayStatus:
            is_from_before = status.state == "failed" and status.retry_key  # so perhaps from before an edit of the spec
            return dataclasses.replace(
                status, reason=withheld(status.reason, spec.private_fields if is_from_before else ())
            )

        return list(map(shown, statuses(Inputs(spec, self.store, max(days, default=dt.date.min)), days)))

    def outdated_days(self, statuses: list[DayStatus] | None = None) -> list[dt.date]:
        allowed = set(self.spec().days())
        stale = (one for one in statuses or self.statuses() if one.needs_run and one.state != "missing")
        return [one.day for one in stale if one.day in allowed and not self.problem]

    def progress(self) -> Json:
        """A failure is forgotten once its days have been mended, from here or from elsewhere."""
        progress = self.rebuilder.progress()
        is_mended = progress["state"] == "failed" and not any(
            one.needs_run for one in self.statuses(self.rebuilder.days)
        )
        return progress | ({"state": "idle", "log": []} if is_mended else {})

    def decide(self, day: OpenDay, request: deciding.Request, user: User) -> str:
        """Gives the decision's id."""
        hidden = set() if user.may_reveal else self.private(day)
        for field in hidden.intersection(request.values or ()):  # A preview would tell whether a guess was right.
            raise ForbiddenError(f"'{field}' is private, and only a user who may see it may set it.")

        def entries_for(spec: Spec) -> list[Entry]:
            if not request.entity:
                return _on_items(spec, day, request, hidden)
            entries = deciding.on_entity(spec, day.publication, request)
            return entries if request.always else with_replaced_values(spec, day.publication, entries)

        signature = Signature(request.reason, request.author, request.first_day or day.day, user.name)
        return self.add_decision(day, request.publication, entries_for, signature)

    def add_decision(
        self, day: OpenDay, seen: str | None, entries_for: Callable[[Spec], list[Entry]], signature: Signature
    ) -> str:
        """`seen` is the id of the publication that the steward was looking at."""
        if seen not in (None, day.manifest.id):
            raise ConflictError(f"{day.day} has been built again since you looked. Load it again, and then decide.")
        if signature.first_day > max(day.day, dt.datetime.now(dt.UTC).date()) + _FURTHEST_AHEAD:
            raise MergeError(f"the first day, {signature.first_day}, is over a year away. Is the year right?")
        with overrides_file.taking_turns(self.spec(), self.store):
            spec = self.sound_spec()
            entries = entries_for(spec)
            refuse_contradictions(spec, day.merged.clusters, entries, signature.first_day)
            return overrides_file.add_decision(spec, self.store, entries, signature)

    def undo(self, decision: str, user: User) -> None:
        with overrides_file.taking_turns(self.spec(), self.store):
            overrides_file.remove_decision(self.sound_spec(), self.store, decision, user.name)

    def decisions(self, day: OpenDay, private: set[str]) -> list[Json]:
        """The newest first, each with what it came to on this day."""
        spec = self.spec()
        by_id = dict[str, list[Override]]()
        for override in spec.all_overrides:
            by_id.setdefault(decision_id(override), []).append(override)
        pending = set(map(decision_id, day.pending(spec).overrides))
        applied = {one.fingerprint: one for one in day.manifest.clusters.applied_overrides}
        clusters = day.merged.clusters
        chosen = dict(zip(map(id, spec.all_overrides), named_by(spec, clusters, spec.all_overrides), strict=True))

        def described(decision: str, overrides: list[Override]) -> Json:
            first = overrides[0]
            results = [applied[one.fingerprint] for one in overrides if one.fingerprint in applied]
            problems = [withheld(one.problem, day.newly_private(spec)) for one in results if one.problem]
            members = end_to_end(rows for one in overrides for rows in chosen[id(one)])
            touched = [*clusters.cluster[members].tolist(), *(cluster for one in results for cluster in one.clusters)]
            return {
                "id": decision,
                "action": first.action,
                "golden_ids": id_text(clusters.ids[sorted(set(touched))[:_IDS_SHOWN]]).to_pylist(),
                "state": _state(first, day.day, decision in pending, results),
                "problem": next(iter(problems), None),
                "lapse": next((one.lapse for one in results if one.lapse), None),
                "reason": first.reason,
                "author": first.author,
                "from": str(first.first_day) if first.first_day > dt.date.min else None,
                "decided": first.decided,
                "overrides": [_as_shown(one, private) for one in overrides],
            }

        return [described(*one) for one in reversed(by_id.items())]

    def preview(self, spec: Spec, day: OpenDay, private: set[str]) -> Json:
        found, failing = plan(
            spec, self.store, day.manifest, private, functools.partial(caption, spec, private=private)
        )
        checks = [check.model_dump(include={"asset", "name", "blocking", "message"}) for check in failing]
        return dataclasses.asdict(found) | {"failing_checks": checks}

    def _files_stamp(self, spec: Spec) -> list[object]:
        """Those of its parents too, since a decision there puts its days out of date."""
        return [_stamp(file) for one in (spec, *spec.ancestors) for file in _files_of(one)]


def _files_of(spec: Spec) -> list[Path]:
    names = [
        overrides_file.file_name(spec),
        *(file for source in spec.source_periods for file in source.map_files.values()),
    ]
    return [*filter(None, [spec.file]), *(spec.folder / name for name in names), *spec.model_files]


def _on_items(spec: Spec, day: OpenDay, request: deciding.Request, hidden: set[str]) -> list[Entry]:
    settled = day.pending(spec).settled
    choice = str(request.choice)
    if request.pattern is not None:
        if np.isin(day.pattern(request.pattern).numbers, list(settled)).all():
            raise ConflictError("someone has just decided all these items. Load the page again.")
        return deciding.on_pattern(day.queue, day.day, request.pattern)
    if request.item is not None:
        if request.item >= len(day.queue):
            raise NotFoundError(f"{day.day} has no item {request.item}.")
        if earlier := settled.get(request.item):
            raise ConflictError(
                f"{earlier.author or 'someone'} has just decided this item: {earlier.reason}. Undo that first."
            )
        return deciding.on_items(day.queue, day.day, np.array([request.item]), choice)
    when = str(request.when).strip() or "true"
    numbers = day.items_where(spec, request.kind or "", when=when, hidden=hidden)
    numbers = numbers[~np.isin(numbers, list(settled))]
    if len(numbers) != request.count or not len(numbers):
        raise ConflictError(
            f"{len(numbers):,} open items meet that now, and you expected {request.count:,}. Look again."
        )
    return deciding.on_all_that_meet(day.queue, day.day, numbers, when, choice)


def _state(override: Override, day: dt.date, is_pending: bool, results: list[AppliedOverride]) -> str:
    if override.first_day > day:
        return "later"
    if is_pending:
        return "pending"
    if any(one.problem for one in results):
        return "problem"
    if any(one.lapse for one in results):
        return "doubtful" if any(one.values for one in results) else "lapsed"
    if override.set and results and all(one.clusters and not one.values for one in results):
        return "replaced"
    if results and all(one.has_served for one in results):
        return "served"
    return "ended" if override.last_day < day else "applied"


def _as_shown(override: Override, private: set[str]) -> Json:
    def masked(part: object) -> object:
        if isinstance(part, dict):
            return {key: MASK if key in private and value is not None else value for key, value in part.items()}
        return [masked(one) for one in part] if isinstance(part, list) else part

    signature = {"reason", "author", "decided", "first_day", "last_day"}
    parts = override.model_dump(mode="json", exclude_none=True, exclude=signature)
    if override.when and not private.isdisjoint(override.fields):
        parts["when"] = MASK
    return {key: masked(part) for key, part in parts.items()}


def _stamp(file: Path) -> tuple[int, int, int] | None:
    found = file.stat() if file.exists() else None
    return (found.st_mtime_ns, found.st_size, found.st_ino) if found else None
