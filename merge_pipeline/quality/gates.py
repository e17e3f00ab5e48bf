"""The checks that a spec asks for."""

import datetime as dt
import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import groups
from merge_pipeline.columns.arrays import Ints, Rows, filled, whole
from merge_pipeline.columns.widen import column_or_nulls
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.quality.merged import ClustersSubject, repeated_rows
from merge_pipeline.quality.results import SAMPLE_ROWS, Check, Earlier, Finding, counted
from merge_pipeline.sources import keys
from merge_pipeline.sources.conditions import satisfies
from merge_pipeline.sources.layout import FILE, LAST_SEEN, ROW, fields_in
from merge_pipeline.spec import Spec
from merge_pipeline.spec.checks import Condition, Gate


@dataclass(frozen=True)
class Gated:
    """The golden table, or the rows of a source's latest snapshot."""

    spec: Spec
    day: dt.date
    rows: Rows
    earlier: Earlier | None

    def column(self, field: str) -> pa.Array:
        return whole(column_or_nulls(self.rows, field))


def table_gates(spec: Spec, asset: str) -> list[Check[Gated]]:
    return [
        Check(
            asset,
            name,
            _description(gate),
            functools.partial(_TESTS[gate.kind], gate),
            gate.blocking,
            gate.kind == "freshness",
        )
        for name, gate in _named(spec, asset).items()
        if gate.kind != "match_rate"
    ]


def match_gates(spec: Spec) -> list[Check[ClustersSubject]]:
    """These belong to the clusters asset, whichever table they are listed under."""
    return [
        Check(
            "clusters", f"{name}_{asset}", _description(gate), functools.partial(match_rate, gate, asset), gate.blocking
        )
        for asset in spec.checks
        for name, gate in _named(spec, asset).items()
        if gate.kind == "match_rate"
    ]


def _named(spec: Spec, asset: str) -> dict[str, Gate]:
    named: dict[str, Gate] = {}
    row_id = None if asset == "golden" or spec.source(asset).sends_changes else spec.source(asset).id
    implied = [Gate(unique=(row_id,), name="row_ids_unique")] if row_id else []
    for number, gate in enumerate([*spec.checks.get(asset, ()), *implied], 1):
        name = gate.name or "_".join([gate.kind, *gate.fields]).encode("ascii", "ignore").decode()
        named[f"{name}_{number}" if name in named else name] = gate
    return named


def _description(gate: Gate) -> str:
    return f"`{gate.model_dump_json(exclude_defaults=True, exclude={'name', 'blocking'}).replace('`', '')}`"


def not_null(gate: Gate, table: Gated) -> Finding:
    is_whole = np.logical_and.reduce([filled(table.column(field)) for field in gate.fields])
    return _failing(gate, table, np.flatnonzero(~is_whole), f"without {' or '.join(gate.fields)}")


def unique(gate: Gate, table: Gated) -> Finding:
    is_key = [field in table.spec.merge.match_fields for field in gate.fields]
    columns = [
        keys.comparable(table.column(field), table.spec.field(field)) if key else table.column(field)
        for field, key in zip(gate.fields, is_key, strict=True)
    ]
    return _failing(gate, table, repeated_rows(columns), f"with the {' and '.join(gate.fields)} of an earlier row")


def values_allowed(gate: Gate, table: Gated) -> Finding:
    [field], asked = gate.fields, gate.argument.model_dump(exclude={"field"})
    condition = Condition.model_validate({{"values": "in", "regex": "pattern"}.get(k, k): v for k, v in asked.items()})
    column = table.column(field)
    failing = np.flatnonzero(filled(column) & ~satisfies(table.spec, field, column, condition))
    return _failing(gate, table, failing, f"whose {field} is outside the {gate.kind.replace('_', ' ')}")


def row_count(gate: Gate, table: Gated) -> Finding:
    count, least, most = table.rows.num_rows, gate.argument.min, gate.argument.max
    allowed = f"at least {least:,}" if most is None else f"{least:,} to {most:,}"
    return Finding(least <= count and (most is None or count <= most), f"{counted(count, 'row')}; expected {allowed}.")


def freshness(gate: Gate, table: Gated) -> Finding:
    if not table.rows.num_rows:
        return Finding(False, "No row has been seen.")
    last_seen = table.column(LAST_SEEN if LAST_SEEN in table.rows.schema.names else "last_seen")
    newest = min(pc.max(last_seen.fill_null(table.day)).as_py(), table.day)
    age = (table.day - newest).days
    return Finding(
        age <= gate.argument, f"Last seen on {newest}, {counted(age, 'day')} before; allowed: {gate.argument}."
    )


def row_change(gate: Gate, table: Gated) -> Finding:
    if not table.earlier:
        return _NOTHING_EARLIER
    now, then = table.rows.num_rows, table.earlier.rows
    message = f"{counted(now, 'row')}, against {then:,} on {table.earlier.day}; allowed change: {gate.argument:.0%}."
    return Finding(abs(now - then) <= gate.argument * then + 1e-9, message)


def fill_change(gate: Gate, table: Gated) -> Finding:
    if not table.earlier:
        return _NOTHING_EARLIER
    [field], column = gate.fields, table.column(gate.argument.field)
    now = (len(column) - column.null_count) / max(len(column), 1)
    then = table.earlier.filled.get(field, 0) / max(table.earlier.rows, 1)
    message = (
        f"{field} is {now:.1%} filled, against {then:.1%} on {table.earlier.day}; allowed: {gate.argument.max:.0%}."
    )
    if abs(now - then) <= gate.argument.max + 1e-9:
        return Finding(True, message)
    examples = np.flatnonzero(filled(column) == (now > then))
    return Finding(False, message, len(examples), _shown(table.rows, examples))


def match_rate(gate: Gate, asset: str, subject: ClustersSubject) -> Finding:
    clusters: Clusters = subject.clusters
    members = clusters.members
    is_shared = groups.varies(clusters.cluster, members.source, clusters.count)
    if asset == "golden":
        counted_rows = groups.first(clusters.cluster, np.arange(members.count), clusters.count)
    else:
        counted_rows = np.flatnonzero(members.source == list(members.sources).index(asset))
    alone = counted_rows[~is_shared[clusters.cluster[counted_rows]]]
    rate = 1 - len(alone) / len(counted_rows) if len(counted_rows) else 0
    message = f"{rate:.1%} of {counted(len(counted_rows), 'row')} meet another source; expected {gate.argument:.0%}."
    examples = members.take(np.sort(alone[:SAMPLE_ROWS]))
    shown = {"source": examples.source_names, "row": examples.column(ROW)}
    shown |= {field: examples.column(field) for field in subject.spec.merge.compared_fields}
    return Finding(rate >= gate.argument - 1e-9, message, len(alone), pa.table(shown))


_NOTHING_EARLIER = Finding(True, "No earlier day has this table, so there is nothing to compare with.")
_TESTS: dict[str, Callable[[Gate, Gated], Finding]] = {
    **{test.__name__: test for test in (not_null, unique, row_count, freshness, row_change, fill_change)},
    **dict.fromkeys(["accepted_values", "range", "pattern"], values_allowed),
}


def _failing(gate: Gate, table: Gated, rows: Ints, what: str) -> Finding:
    message = f"{len(rows):,} of {counted(table.rows.num_rows, 'row')} {what}."
    return Finding(
        len(rows) <= gate.tolerate * table.rows.num_rows + 1e-9, message, len(rows), _shown(table.rows, rows)
    )


def _shown(rows: Rows, chosen: Ints) -> pa.Table | None:
    if not len(chosen):
        return None
    table = rows.take(chosen[:SAMPLE_ROWS])
    place = {name: f"({name[1:]})" for name in (FILE, ROW) if name in table.column_names}
    return table.select([*place, *fields_in(table.column_names)]).rename_columns(place)
