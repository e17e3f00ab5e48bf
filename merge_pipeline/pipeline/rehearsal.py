"""Running a test case through the real pipeline, in a temporary store.

The case's rows are saved as dated files, and a copy of the spec reads those in place of its own files, queries and
assets. The copy has no checks and no overrides, since those are about the real rows, and it publishes nowhere.
"""

import csv
import datetime as dt
import json
import re
import tempfile
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import Any

from merge_pipeline.errors import MergeError
from merge_pipeline.pipeline.day import build_day
from merge_pipeline.pipeline.run import open_run
from merge_pipeline.records.recipe import GOLDEN_ID
from merge_pipeline.sources.reading.headers import mapped_columns, squash
from merge_pipeline.sources.reading.read import format_of
from merge_pipeline.spec import Source, Spec
from merge_pipeline.spec.cases import Case, CaseDay, Row, fed_sources
from merge_pipeline.spec.consistency import named_fields
from merge_pipeline.spec.models import EngineSettings
from merge_pipeline.spec.sources import EarlierSettings, Field, ReferenceSettings
from merge_pipeline.store.store import Store

Snapshots = dict[dt.date, list[Row]]
# Where a source's rows are, and how its files are laid out.
_OF_THE_REAL_FILES = (
    "path",
    "query",
    "url",
    "asset",
    "format",
    "encoding",
    "sheet",
    "records",
    "quotes",
    "header_row",
    "row_names",
    "footer_rows",
    "required",
)
_NUMBER_OR_FLAG = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?|true|false")


def rehearse(spec: Spec, case: Case) -> Generator[tuple[CaseDay, dt.date, Store], None, None]:
    """Each day, once it is published."""
    days = dict(zip(_dates(spec, case), case.days, strict=True))
    with tempfile.TemporaryDirectory() as folder:
        rows = {
            (one.name, source.name): {date: day.rows[name] for date, day in days.items() if name in day.rows}
            for name, (one, source) in fed_sources(spec).items()
        }
        stand_in = _stand_in(spec, rows, Path(folder), min(days))
        store = Store(f"{folder}/store", spec.name)
        for date, day in days.items():
            try:
                with open_run(stand_in, store, date) as run:
                    build_day(run).commit()
            except MergeError as error:
                raise MergeError(f"{date} failed: {error}".replace(f"{Path(folder).as_posix()}/", "")) from None
            yield day, date, store


def _dates(spec: Spec, case: Case) -> list[dt.date]:
    """A day without a date follows the one before it. The first is one on which the spec's present settings hold."""
    specs = (spec, *spec.ancestors)
    earliest = max([spec.start_date, *(day for one in specs for source in one.sources for day in source.before)])
    dates = [case.days[0].date or min(earliest, spec.today() - dt.timedelta(len(case.days)))]
    for day in case.days[1:]:
        dates.append(day.date or dates[-1] + dt.timedelta(1))
        if dates[-1] <= dates[-2]:
            raise MergeError(f"{dates[-1]} comes after {dates[-2]} in this case. Put the days in order.")
    return dates


def _stand_in(spec: Spec, rows: dict[tuple[str, str], Snapshots], folder: Path, first_day: dt.date) -> Spec:
    for file in {file for _, file in spec.parent_files() if not _has_rows(spec.spec_in(file), rows)}:
        spec = _without_parent(spec, file)
    parents = {file: _stand_in(spec.spec_in(file), rows, folder, first_day) for _, file in spec.parent_files()}
    fed = [source for source in spec.sources if not source.golden]
    sources = {source.name: source for source in spec.sources}
    for source in fed:
        snapshots = rows[spec.name, source.name]
        source = _with_idle_references(spec, source, snapshots)
        spare = _spare_columns(spec, source, is_first=source is fed[0])
        sources[source.name] = _saved(source, snapshots, spare, folder / "rows" / spec.name / source.name)
    settings = {"sources": tuple(sources.values()), "start_date": first_day, "end_date": None, "checks": {}}
    settings |= {"engine": EngineSettings(), "publish": None, "retain": None}
    return spec.model_copy(update=settings).without_overrides().with_parents(parents)


def _has_rows(spec: Spec, rows: dict[tuple[str, str], Snapshots]) -> bool:
    return any(rows[one.name, source.name] for one, source in fed_sources(spec).values())


def _without_parent(spec: Spec, file: str) -> Spec:
    """A day without rows cannot be built. So a reference to a spec that the case is silent on stays plain text."""
    plain = {name: Field() for name in spec.references if spec.fields[name].refers_to == file}
    sources = (
        one.model_copy(update={"references": {k: v for k, v in one.references.items() if k not in plain}})
        for one in spec.sources
        if one.golden != file
    )
    return spec.model_copy(update={"fields": spec.fields | plain, "sources": tuple(sources)})


def _with_idle_references(spec: Spec, source: Source, snapshots: Snapshots) -> Source:
    """A source may get a spare column for a reference that it never has. That must still say what its cells hold."""
    given = {squash(name) for rows in snapshots.values() for row in rows for name in row}
    idle = (
        name
        for name in spec.references
        if squash(name) not in given and name not in (*source.columns, *source.compute, *source.constants)
    )
    return source.model_copy(
        update={"references": dict.fromkeys(idle, ReferenceSettings(by=GOLDEN_ID)) | source.references}
    )


def _spare_columns(spec: Spec, source: Source, is_first: bool) -> list[str]:
    """A case gives only the values that matter to it. But every field that the spec names must be in some file."""
    fields = named_fields(spec) if is_first else spec.merge.compared_fields
    made = {*source.compute, *source.constants, *spec.compute, *spec.golden_columns, *spec.hierarchy_columns}
    return sorted(set(fields) - made)


def _saved(source: Source, snapshots: Snapshots, spare: Sequence[str], folder: Path) -> Source:
    """Saves the files, and gives the source that reads them."""
    is_text = bool(source.path) and format_of(source, re.sub(r"\.(gz|bz2|xz|zst|zip)$", "", source.path or "")) == "csv"
    folder.mkdir(parents=True, exist_ok=True)
    for date, rows in snapshots.items():
        then = source.on(date)
        given = [_as_header(then, name) for some in snapshots.values() for row in some for name in row]
        needed = [*then.named_fields, *(name for name in then.fields_read if name not in then.compute), *spare]
        needed = [_as_header(then, name) for name in needed if name not in then.constants]
        needed += [*then.only, *(column for _, column in mapped_columns(then))]
        headers = {squash(header): header for header in [*given, *needed]}
        table = [{headers[squash(_as_header(then, name))]: value for name, value in row.items()} for row in rows]
        if is_text:
            _write_csv(folder / str(date), list(headers.values()), table, then.separator or ",")
        else:
            _write_json(folder / str(date), list(headers.values()), table)
    settings: dict[str, Any] = {key: Source.model_fields[key].default for key in _OF_THE_REAL_FILES}
    settings |= {"path": f"{folder.as_posix()}/{{date}}", "format": "csv" if is_text else "jsonl"}
    settings |= {"header_row": 1, "separator": source.separator or ","} if is_text else {}
    settings |= {"before": {day: _without_layout(earlier) for day, earlier in source.before.items()}}
    return source.model_copy(update=settings | {"only": (*source.only, *spare) if source.only else ()})


def _as_header(source: Source, name: str) -> str:
    """A row may name a field in place of the column that holds it."""
    mapped = mapped_columns(source)
    if any(squash(name) == squash(column) for _, column in mapped):
        return name
    return next((column for field, column in mapped if field == name), name)


def _without_layout(earlier: EarlierSettings) -> EarlierSettings:
    kept = earlier.model_fields_set - set(_OF_THE_REAL_FILES)
    return EarlierSettings.model_construct(kept, **{key: getattr(earlier, key) for key in kept})


def _write_csv(path: Path, headers: list[str], rows: list[Row], separator: str) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, headers, delimiter=separator)
        writer.writeheader()
        writer.writerows(rows)


def _write_json(path: Path, headers: list[str], rows: list[Row]) -> None:
    """For a source whose values have types, such as a query. What is written as a number is one."""

    def cell(header: str, value: str | None) -> str:
        return f"{json.dumps(header)}: {value if _NUMBER_OR_FLAG.fullmatch(value or '') else json.dumps(value)}"

    lines = (", ".join(cell(header, row.get(header)) for header in headers) for row in rows)
    path.write_text("".join(f"{{{line}}}\n" for line in lines))
