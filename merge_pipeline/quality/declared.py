"""The checks that a spec asks for."""

import datetime as dt
import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import groups
from merge_pipeline.columns.arrays import Ints, Rows, filled, has_column, mask, whole
from merge_pipeline.columns.widen import Column, column_or_nulls
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.quality.merged import ClustersSubject, repeated_rows
from merge_pipeline.quality.results import SAMPLE_ROWS, Check, Finding
from merge_pipeline.records.checks import Earlier
from merge_pipeline.records.tables import FILE, LAST_SEEN, ROW, fields_in
from merge_pipeline.sources import keys
from merge_pipeline.spec import Spec
from merge_pipeline.spec.checks import Condition, DeclaredCheck
from merge_pipeline.spec.conditions import satisfies
from merge_pipeline.spec.expressions.computing import as_test, on_rows
from merge_pipeline.survivorship.computed import golden_column
from merge_pipeline.wording import counted


@dataclass(frozen=True)
class TableSubject:
    """The golden table, or the rows of a source's latest snapshot."""

    spec: Spec
    asset: str
    day: dt.date
    date: dt.date  # of the rows. A source's latest snapshot may be older than the day
    rows: Rows
    earlier: Earlier | None

    def column(self, field: str) -> pa.Array:
        return whole(column_or_nulls(self.rows, field))


def declared_table_checks(spec: Spec, asset: str) -> list[Check[TableSubject]]:
    return [
        Check(
            asset,
            name,
            _description(check),
            functools.partial(_test, check),
            check.blocking,
            check.kind == "freshness",
        )
        for name, check in _named(spec, asset).items()
        if check.kind != "match_rate"
    ]


def declared_match_checks(spec: Spec) -> list[Check[ClustersSubject]]:
    """These belong to the clusters asset, whichever table they are listed under."""
    return [
        Check(
            "clusters",
            f"{name}_{asset}",
            _description(check),
            functools.partial(match_rate, check, asset),
            check.blocking,
        )
        for asset in spec.checks
        for name, check in _named(spec, asset).items()
        if check.kind == "match_rate"
    ]


def _test(check: DeclaredCheck, table: TableSubject) -> Finding:
    date = table.day if check.kind == "freshness" else table.date
    return _not_yet(check) if date < check.first_day else _TESTS[check.kind](check, table)


def _not_yet(check: DeclaredCheck) -> Finding:
    return Finding(True, f"The check applies from {check.first_day}.")


def _named(spec: Spec, asset: str) -> dict[str, DeclaredCheck]:
    named: dict[str, DeclaredCheck] = {}
    row_id = None if asset == "golden" or spec.source(asset).sends_changes else spec.source(asset).id
    implied = [DeclaredCheck(unique=(row_id,), name="row_ids_unique")] if row_id else []
    for number, check in enumerate([*spec.checks.get(asset, ()), *implied], 1):
        name = (
            check.name
            or "_".join([check.kind, *check.fields[: 3 if check.holds else None]]).encode("ascii", "ignore").decode()
        )
        named[f"{name}_{number}" if name in named else name] = check
    return named


def _description(check: DeclaredCheck) -> str:
    fields = " and ".join(_code(field) for field in check.fields)
    asked = check.argument
    tolerated = f" Up to {check.tolerate * 100:g}% of the rows may fail." if check.tolerate else ""
    sentences: dict[str, Callable[[], str]] = {
        "not_null": lambda: f"Every row has {fields}.",
        "unique": lambda: f"No two rows have the same {fields}.",
        "accepted_values": lambda: f"{fields} is one of {', '.join(map(_code, asked.values))}.",
        "range": lambda: f"{fields} is {_bounds(asked.min, asked.max)}.",
        "pattern": lambda: f"{fields} matches {_code(asked.regex)}.",
        "holds": lambda: f"{_code(asked)} is false for no row.",
        "row_count": lambda: f"The number of rows is {_bounds(asked.min or None, asked.max)}.",
        "match_rate": lambda: f"At least {asked * 100:g}% of the rows meet a row of another source.",
        "freshness": lambda: f"Some row was seen no more than {counted(asked, 'day')} before.",
        "row_change": lambda: f"The number of rows moves by at most {asked * 100:g}%.",
        "fill_change": lambda: f"The share of rows that have {fields} moves by at most {asked.max * 100:g} points.",
    }
    since = f" It applies from {check.first_day}." if check.first_day > dt.date.min else ""
    return sentences[check.kind]() + tolerated + since


def _bounds(least: object, most: object) -> str:
    given = [f"at {word} {_code(bound)}" for word, bound in (("least", least), ("most", most)) if bound is not None]
    return " and ".join(given) or "any"


def _code(value: object) -> str:
    """Descriptions are shown as Markdown, where this keeps a value as text."""
    return f"`{' '.join(str(value).replace('`', '').split())}`"


def not_null(check: DeclaredCheck, table: TableSubject) -> Finding:
    is_whole = np.logical_and.reduce([filled(table.column(field)) for field in check.fields])
    return _failing(check, table, np.flatnonzero(~is_whole), f"without {' or '.join(check.fields)}")


def unique(check: DeclaredCheck, table: TableSubject) -> Finding:
    is_key = [field in table.spec.merge.match_fields for field in check.fields]
    columns = [
        keys.comparable(table.column(field), table.spec.field(field)) if key else table.column(field)
        for field, key in zip(check.fields, is_key, strict=True)
    ]
    return _failing(check, table, repeated_rows(columns), f"with the {' and '.join(check.fields)} of an earlier row")


def values_allowed(check: DeclaredCheck, table: TableSubject) -> Finding:
    [field], asked = check.fields, check.argument.model_dump(exclude={"field"})
    condition = Condition.model_validate({{"values": "in", "regex": "pattern"}.get(k, k): v for k, v in asked.items()})
    column = table.column(field)
    failing = np.flatnonzero(filled(column) & ~satisfies(table.spec, field, column, condition))
    return _failing(check, table, failing, f"whose {field} is outside the {check.kind.replace('_', ' ')}")


def holds(check: DeclaredCheck, table: TableSubject) -> Finding:
    """As in SQL's CHECK, a row passes where the result is null. Use not_null to ask for a value."""

    def column_of(name: str) -> Column:
        is_a_sources = name == "last_seen" and has_column(table.rows, LAST_SEEN)
        return (
            table.column(LAST_SEEN).fill_null(table.day) if is_a_sources else golden_column(table.rows, table.day, name)
        )

    spec = table.spec
    location = ("checks", table.asset, spec.checks[table.asset].index(check), "holds")
    result = as_test(spec, location, on_rows(spec, location, check.argument, column_of, table.rows.num_rows))
    failing = np.flatnonzero(mask(pc.invert(result.values)) | result.has_failed)
    return _failing(check, table, failing, f"for which {' '.join(check.argument.split())} does not hold")


def row_count(check: DeclaredCheck, table: TableSubject) -> Finding:
    count = table.rows.num_rows
    least = check.argument.min
    most = check.argument.max
    allowed = f"at least {least:,}" if most is None else f"{least:,} to {most:,}"
    return Finding(least <= count and (most is None or count <= most), f"{counted(count, 'row')}; expected {allowed}.")


def freshness(check: DeclaredCheck, table: TableSubject) -> Finding:
    if not table.rows.num_rows:
        return Finding(False, "No row has been seen.")
    last_seen = table.column(LAST_SEEN if LAST_SEEN in table.rows.schema.names else "last_seen")
    newest = min(pc.max(last_seen.fill_null(table.day)).as_py(), table.day)
    age = (table.day - newest).days
    return Finding(
        age <= check.argument, f"Last seen on {newest}, {counted(age, 'day')} before; allowed: {check.argument}."
    )


def row_change(check: DeclaredCheck, table: TableSubject) -> Finding:
    if not table.earlier:
        return _NOTHING_EARLIER
    now = table.rows.num_rows
    then = table.earlier.rows
    message = f"{counted(now, 'row')}, against {then:,} on {table.earlier.day}; allowed change: {check.argument:.0%}."
    return Finding(abs(now - then) <= check.argument * then + 1e-9, message)


def fill_change(check: DeclaredCheck, table: TableSubject) -> Finding:
    if not table.earlier:
        return _NOTHING_EARLIER
    [field], column = check.fields, table.column(check.argument.field)
    now = (len(column) - column.null_count) / max(len(column), 1)
    then = table.earlier.filled.get(field, 0) / max(table.earlier.rows, 1)
    message = (
        f"{field} is {now:.1%} filled, against {then:.1%} on {table.earlier.day}; allowed: {check.argument.max:.0%}."
    )
    if abs(now - then) <= check.argument.max + 1e-9:
        return Finding(True, message)
    examples = np.flatnonzero(filled(column) == (now > then))
    return Finding(False, message, len(examples), _shown(table.rows, examples))


def match_rate(check: DeclaredCheck, asset: str, subject: ClustersSubject) -> Finding:
    if subject.day < check.first_day:
        return _not_yet(check)
    clusters: Clusters = subject.clusters
    members = clusters.members
    is_shared = groups.varies(clusters.cluster, members.source, clusters.count)
    if asset == "golden":
        counted_rows = groups.first(clusters.cluster, np.arange(members.count), clusters.count)
    else:
        counted_rows = np.flatnonzero(members.source == list(members.sources).index(asset))
    alone = counted_rows[~is_shared[clusters.cluster[counted_rows]]]
    rate = 1 - len(alone) / len(counted_rows) if len(counted_rows) else 0
    message = f"{rate:.1%} of {counted(len(counted_rows), 'row')} meet another source; expected {check.argument:.0%}."
    examples = members.take(np.sort(alone[:SAMPLE_ROWS]))
    shown = {"source": examples.source_names, "row": examples.column(ROW)}
    shown |= {field: examples.column(field) for field in subject.spec.merge.compared_fields}
    return Finding(rate >= check.argument - 1e-9, message, len(alone), pa.table(shown))


_NOTHING_EARLIER = Finding(True, "No earlier day has this table, so there is nothing to compare with.")
_TESTS: dict[str, Callable[[DeclaredCheck, TableSubject], Finding]] = {
    **{test.__name__: test for test in (not_null, unique, holds, row_count, freshness, row_change, fill_change)},
    **dict.fromkeys(["accepted_values", "range", "pattern"], values_allowed),
}


def _failing(check: DeclaredCheck, table: TableSubject, rows: Ints, what: str) -> Finding:
    message = f"{len(rows):,} of {counted(table.rows.num_rows, 'row')} {what}."
    return Finding(
        len(rows) <= check.tolerate * table.rows.num_rows + 1e-9, message, len(rows), _shown(table.rows, rows)
    )


def _shown(rows: Rows, chosen: Ints) -> pa.Table | None:
    if not len(chosen):
        return None
    table = rows.take(chosen[:SAMPLE_ROWS])
    place = {name: f"({name[1:]})" for name in (FILE, ROW) if name in table.column_names}
    return table.select([*place, *fields_in(table.column_names)]).rename_columns(place)
