"""A spec's tests: these rows, on these days, give these entities."""

import difflib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import pydantic

from merge_pipeline.errors import SpecError, suggest
from merge_pipeline.spec.base import Model, valid_entries
from merge_pipeline.spec.consistency import Faults, named_fields
from merge_pipeline.spec.document import read_document
from merge_pipeline.spec.models import Spec
from merge_pipeline.spec.scalars import Day, Name, snake_case
from merge_pipeline.spec.sources import Source

Row = dict[str, str | None]
Entity = dict[Name, Any]  # A value is text, a list, or for a reference the entity that it leads to.


class CaseDay(Model):
    date: Day | None = None
    rows: dict[str, list[Row]] = {}
    """By source. One that is left out sends no file."""
    entities: list[Entity] | None = None
    """All of the day's, each with the fields that matter."""


class Case(Model):
    name: str
    days: Annotated[list[CaseDay], pydantic.Field(min_length=1)]

    _place: str = pydantic.PrivateAttr("")

    @classmethod
    def expand(cls, written: Any) -> Any:
        """A case of one day may do without `days`."""
        if not isinstance(written, dict) or "days" in written:
            return written
        day = {key: value for key, value in written.items() if key in CaseDay.model_fields}
        return {key: value for key, value in written.items() if key not in day} | {"days": [day]}

    @property
    def place(self) -> str:
        return self._place


def cases_file(spec: Spec, folder: Path) -> Path:
    return folder / f"{spec.name}_tests.yaml"


def fed_sources(spec: Spec) -> dict[str, tuple[Spec, Source]]:
    """Those that a case can give rows to, by how it names them: `crm`, or `accounts.crm` for one of a parent."""
    return {
        f"{one.name}." * (one is not spec) + source.name: (one, source)
        for one in (spec, *spec.ancestors)
        for source in one.sources
        if not source.golden
    }


def load_cases(spec: Spec, path: Path) -> list[Case]:
    document = read_document(path)
    if not (document.data and isinstance(document.data, list)):
        raise SpecError([document.problem((), "should be a list of cases. Start each with a dash.")])
    cases = []
    for i, case in valid_entries(document, Case):
        case._place = f"{path}:{document.lines[i,]}"
        document.problems += [document.problem_at((i, *at), message) for at, message in _faults(spec, case)]
        cases.append(case)
    if document.problems:
        raise SpecError(document.problems)
    return cases


def _faults(spec: Spec, case: Case) -> Faults:
    sources = fed_sources(spec)
    expected = {field for day in case.days for entity in day.entities or () for field in entity}
    for d, day in enumerate(case.days):
        for name in day.rows.keys() - sources.keys():
            yield ("days", d, "rows", name), f"there is no source '{name}' to give rows to. {suggest(name, sources)}"
        for name in day.rows.keys() & sources.keys():
            for cell, meant in _misspelt(*sources[name], day.rows[name], expected):
                yield ("days", d, "rows", name), f"neither the spec nor the case uses '{cell}'. Did you mean '{meant}'?"
    if all(day.entities is None for day in case.days):
        yield (), "this case expects nothing. Add `entities` to one of its days."


def _misspelt(spec: Spec, source: Source, rows: list[Row], expected: set[str]) -> Iterator[tuple[str, str]]:
    """A source may have any column. But one that nothing uses, and that is nearly one that is used, is a slip."""
    columns = [column for one in source.periods for some in one.columns.values() for column in some]
    columns += [*source.ignore, *source.only, source.last_seen or "last_seen"]
    used = {*named_fields(spec), *source.named_fields, *source.fields_read, *source.columns, *map(snake_case, columns)}
    for cell in {cell for row in rows for cell in row if snake_case(cell) not in used | expected}:
        for meant in difflib.get_close_matches(snake_case(cell), used, 1, cutoff=0.8):
            if meant.replace("_", "") != snake_case(cell).replace("_", ""):
                yield cell, meant
