"""How a day of a test case differs from the entities that the case expects, and why."""

import contextlib
import datetime as dt
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from functools import cached_property
from typing import Any

import numpy as np

from merge_pipeline.columns.arrays import plain_table
from merge_pipeline.errors import MergeError, suggest
from merge_pipeline.pipeline.rehearsal import rehearse
from merge_pipeline.records.recipe import hierarchy_columns
from merge_pipeline.spec import Spec
from merge_pipeline.spec.cases import Case, Entity
from merge_pipeline.spec.document import inline
from merge_pipeline.spec.review_kinds import REVIEW_KINDS
from merge_pipeline.store.explain import Json, explain_clusters
from merge_pipeline.store.publication import Publication
from merge_pipeline.store.sentences import reference_in_words
from merge_pipeline.store.store import Store
from merge_pipeline.wording import listed


def differences(spec: Spec, case: Case) -> list[str]:
    """Of the case's first day that has any."""
    ids: dict[str, str] = {}
    try:
        with contextlib.closing(rehearse(spec, case)) as days:
            for day, date, store in days:
                if day.entities is not None and (found := list(Outcome(spec, store, date, ids).compare(day.entities))):
                    return [f"On {date}:", *found]
    except MergeError as error:
        return str(error).splitlines()
    return []


@dataclass
class Outcome:
    """What a spec published on one day of a case."""

    spec: Spec
    store: Store
    date: dt.date
    ids: dict[str, str]  # by the names that the case has given them, as in `golden_id: the old car`

    @cached_property
    def publication(self) -> Publication:
        return Publication.open(self.store, self.date)

    @cached_property
    def rows(self) -> list[Json]:
        return plain_table(self.publication.arrow("golden")).to_pylist()

    @cached_property
    def explained(self) -> list[Json]:
        return explain_clusters(self.spec, self.publication.merged, self.date, np.arange(len(self.rows)))

    def compare(self, expected: Sequence[Entity]) -> Iterator[str]:
        wrong = [[self._wrong_fields(entity, row) for row in self.rows] for entity in expected]
        partners = _partners(wrong)
        if len(expected) != len(self.rows):
            yield f"The number of entities is {len(self.rows)}, and the case expects {len(expected)}."
            yield from (line for entity in self.explained for line in _how_it_was_matched(entity))
        for e, r in partners.items():
            if wrong[e][r]:
                yield f"The entity that is nearest to {inline(expected[e])} differs:"
                yield from (line for field in wrong[e][r] for line in self._difference(r, field, expected[e][field]))
            elif "golden_id" in expected[e]:
                name, golden_id = str(expected[e]["golden_id"]), self.rows[r]["golden_id"]
                if self.ids.setdefault(name, golden_id) != golden_id:
                    yield f"Two entities have the golden_id '{name}' in the case."
        yield from (f"No entity is left for {inline(one)}." for e, one in enumerate(expected) if e not in partners)

    def _wrong_fields(self, expected: Entity, row: Json) -> list[str]:
        for field in expected.keys() - row.keys():
            raise MergeError(f"the golden table of {self.spec.name} has no field '{field}'. {suggest(field, row)}")
        return [field for field, value in expected.items() if not self._fits(field, value, row[field])]

    def _fits(self, field: str, expected: Any, value: Any) -> bool:
        if field == "golden_id":
            return self.ids[str(expected)] == value if str(expected) in self.ids else value not in self.ids.values()
        if isinstance(expected, dict):
            if "golden_id" in expected:
                raise MergeError(f"name the entity that {field} leads to by one of its fields, and not by golden_id.")
            target = self._target_of(field)
            return any(row["golden_id"] == value and not target._wrong_fields(expected, row) for row in target.rows)
        return _is_same(expected, value)

    def _target_of(self, field: str) -> "Outcome":
        if field in (name for one in self.spec.hierarchies for name in (one, hierarchy_columns(one)[0])):
            return self
        if field not in self.spec.references:
            raise MergeError(f"the case expects a mapping for {field}, which only a reference can have.")
        parent = self.spec.spec_in(self.spec.fields[field].refers_to)
        return Outcome(parent, self.store.of_other(self.spec, parent), self.date, self.ids)

    def _difference(self, r: int, field: str, expected: Any) -> Iterator[str]:
        value, entity = self.rows[r][field], self.explained[r]
        if field == "golden_id":
            found = next((f"that of '{name}'" for name, one in self.ids.items() if one == value), "a new one")
            wanted = f"that of '{expected}'" if str(expected) in self.ids else "a new one"
            yield f"  golden_id is {found}, and the case expects {wanted}."
            yield from (f"  {line}" for line in _how_it_was_matched(entity))
            return
        if isinstance(expected, dict):
            targets = (row for row in self._target_of(field).rows if row["golden_id"] == value)
            value = next(({name: _as_text(row[name]) for name in expected} for row in targets), None)
        yield f"  {field} is {_shown(value)}, and the case expects {_shown(expected)}."
        if field in self.spec.references and isinstance(expected, str):
            yield f"    To expect an entity, give some of its fields, as in `{field}: {{name: ...}}`."
        yield from (f"    {sentence}" for sentence in self._why(entity, field))

    def _why(self, entity: Json, field: str) -> Iterator[str]:
        if about := entity["fields"].get(field):
            yield (
                f"It is computed as {about['expression']}" if about["expression"] else about["why"] or "No row has one."
            )
        for member in (member for member in entity["members"] if field in member["references"]):
            yield f"In {member['name']}, {reference_in_words(member['references'][field])}."
        for reject in self.publication.arrow("rejects").to_pylist() if field not in self.spec.references else ():
            if reject["field"] == field:
                yield f"'{reject['value']}' in {reject['source']} row {reject['row']} was rejected: {reject['reason']}."


def _partners(wrong: Sequence[Sequence[list[str]]]) -> dict[int, int]:
    """For each expected entity, a row of its own. `wrong` has the fields on which each differs from each row.

    A case may expect {city: Leeds} and {city: Leeds, name: Ann}. If the first has taken Ann's row, it is asked to find
    another. Those that fit no row then get the nearest that is left.
    """
    takers: dict[int, int] = {}  # by row

    def take_a_row(e: int, asked: set[int]) -> bool:
        for r in (r for r, fields in enumerate(wrong[e]) if not fields and r not in asked):
            asked.add(r)
            if r not in takers or take_a_row(takers[r], asked):
                takers[r] = e
                return True
        return False

    for e in [e for e in range(len(wrong)) if not take_a_row(e, set())]:
        if left := [r for r in range(len(wrong[e])) if r not in takers]:
            takers[min(left, key=[len(fields) for fields in wrong[e]].__getitem__)] = e
    return dict(sorted((e, r) for r, e in takers.items()))


def _is_same(expected: Any, value: Any) -> bool:
    """A case has only text. Numbers and times may be spelt in any way, but all else must be exact."""
    if isinstance(expected, list):
        return (
            len(expected) == len(value or ())
            and isinstance(value or [], list)
            and all(map(_is_same, expected, value or ()))
        )
    if expected and isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        with contextlib.suppress(InvalidOperation):
            return Decimal(expected) == Decimal(str(value))
    if expected and isinstance(value, dt.datetime):
        with contextlib.suppress(ValueError):
            moment = dt.datetime.fromisoformat(expected)
            return moment.replace(tzinfo=moment.tzinfo or value.tzinfo) == value
    return (expected or None) == _as_text(value)


def _as_text(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_as_text, value))
    return str(value).lower() if isinstance(value, bool) else value if value is None else str(value)


def _shown(value: Any) -> str:
    if isinstance(value, dict | list):
        return inline(value if isinstance(value, dict) else _as_text(value))
    return _as_text(value) or "empty"


def _how_it_was_matched(entity: Json) -> Iterator[str]:
    rows = (member["name"] + f" ({member['key']})" * bool(member["key"]) for member in entity["members"])
    yield f"  One entity has {listed(rows)}."
    for item in entity["review"]:
        yield f"    On {item['on']}: {REVIEW_KINDS[item['kind']].meaning}"
