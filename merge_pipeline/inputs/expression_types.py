"""Whether a spec's expressions fit the types of its columns, without a run. Each is tried on no rows."""

import dataclasses
import datetime as dt
import functools
from collections.abc import Mapping

import pyarrow as pa

from merge_pipeline.cleaning.clean import clean
from merge_pipeline.columns.arrays import TEXT, is_number, plain_table
from merge_pipeline.columns.widen import column_or_nulls
from merge_pipeline.members.layout import fields_in
from merge_pipeline.reading.raw import RawTable
from merge_pipeline.spec import Source, Spec
from merge_pipeline.survivorship.computed import compute, golden_column
from merge_pipeline.survivorship.policies import policies
from merge_pipeline.values.computing import as_test, on_pairs, on_rows

Types = dict[str, pa.DataType]


def types_of_source(spec: Spec, source: Source, raw: RawTable) -> Types:
    """Cleaning tries the source's own expressions, and reads its maps."""
    empty = dataclasses.replace(raw, table=raw.table[:0], numbers=None, not_data={}, errors=())
    rows = plain_table(clean(spec, source, [empty]).rows)
    return {name: rows[name].type for name in fields_in(rows.column_names)}


def try_expressions(spec: Spec, of_sources: Mapping[str, Types]) -> None:
    members = _widened(of_sources)
    seen = {"last_seen": pa.date32()}
    for t, tier in enumerate(spec.merge.match_on):
        if tier.unless:
            location = ("merge", "match_on", t, "unless")
            side = functools.partial(column_or_nulls, _empty(members | seen))
            as_test(spec, location, on_pairs(spec, location, tier.unless, side, side, 0))
    own = dict.fromkeys(spec.golden_columns, pa.date32()) | {"golden_id": TEXT}
    golden, _ = compute(spec, dt.date.min, _empty(_after_rules(spec, members) | own))
    for asset, declared in spec.checks.items():
        rows = golden if asset == "golden" else _empty(of_sources.get(asset, {}) | seen)
        for i, check in enumerate(declared):
            if check.holds:
                location = ("checks", asset, i, "holds")
                column_of = functools.partial(golden_column, rows, dt.date.min)
                as_test(spec, location, on_rows(spec, location, check.holds, column_of, 0))


def _widened(of_sources: Mapping[str, Types]) -> Types:
    """Where sources differ in other than the kind of number, their values decide, so the type is left open."""
    found: dict[str, set[pa.DataType]] = {}
    for types in of_sources.values():
        for name, kind in types.items():
            found.setdefault(name, set()).add(kind)
    return {
        name: next(iter(kinds)) if len(kinds) == 1 else pa.float64() if all(map(is_number, kinds)) else pa.null()
        for name, kinds in found.items()
    }


def _after_rules(spec: Spec, members: Types) -> Types:
    golden = dict(members)
    for policy in policies(spec.merge, list(members)):
        kind = members.get(field := policy.fields[0], pa.null())
        made = {"count": pa.int64(), "mean": pa.float64(), "collect": pa.large_list(kind)}
        golden[field] = made.get(policy.aggregate or "", kind)
    return golden


def _empty(types: Types) -> pa.Table:
    return pa.schema(types).empty_table()
