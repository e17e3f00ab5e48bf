"""Whether the fields that a spec names exist, and fit what it does with them. Each expression is tried on no rows."""

import dataclasses
import datetime as dt
import functools
import itertools
from collections.abc import Collection, Iterator, Mapping

import pyarrow as pa

from merge_pipeline.columns.arrays import TEXT, is_number, plain_table
from merge_pipeline.columns.widen import column_or_nulls
from merge_pipeline.errors import MergeError
from merge_pipeline.pipeline.parent_days import parent_days
from merge_pipeline.pipeline.snapshots.history import History
from merge_pipeline.pipeline.snapshots.reader import SnapshotReader
from merge_pipeline.records.recipe import hierarchy_columns
from merge_pipeline.records.tables import fields_in
from merge_pipeline.references.golden_source import as_raw
from merge_pipeline.sources.cleaning.clean import clean
from merge_pipeline.sources.reading.headers import assign_fields
from merge_pipeline.sources.reading.raw import RawTable
from merge_pipeline.spec import Source, Spec
from merge_pipeline.spec.consistency import named_fields, require_fields
from merge_pipeline.spec.expressions.computing import as_test, on_pairs, on_rows
from merge_pipeline.spec.references import lookup_of, require_sought
from merge_pipeline.store.store import Store
from merge_pipeline.survivorship.computed import compute, golden_column
from merge_pipeline.survivorship.policies import policies

Types = dict[str, pa.DataType]


def validate_on_files(spec: Spec, store: Store) -> list[str]:
    """Against each source's newest file. Gives the sources that have none, and so leave doubt."""
    types: dict[str, Types] = {source.name: {} for source in spec.sources}
    for source in spec.sources:
        for as_then, raw in _newest_tables(spec, source, store):
            types[source.name] |= types_of_source(spec, as_then, raw)
    unseen = [name for name, fields in types.items() if not fields]
    _require_lookups(spec, store, types)
    if not unseen:
        require_fields(spec, list(dict.fromkeys(name for fields in types.values() for name in fields)))
    try_expressions(spec, types)
    return unseen


def _require_lookups(spec: Spec, store: Store, types: Mapping[str, Types]) -> None:
    """Each source that has a reference must say where it is looked up, and the other spec must have that field."""
    for source, field in (
        (one, field) for one in spec.sources for field in spec.references if field in types[one.name]
    ):
        sought = lookup_of(spec, source, field)
        parent = spec.spec_in(spec.fields[field].refers_to)
        of_sources = [_fields_of_newest(parent, one, store.of_other(spec, parent)) for one in parent.sources]
        if all(of_sources):
            computed = (name for one in parent.sources for name in one.compute)
            require_sought(spec, source, field, sought, [*computed, *itertools.chain(*of_sources)])


def check_fields(spec: Spec, store: Store, seen: Collection[str]) -> None:
    """Look for fields not `seen` in each source's newest file. A source that has none may yet send them."""
    if named_fields(spec) <= set(seen):
        return
    of_sources = [_fields_of_newest(spec, source, store) for source in spec.sources]
    if all(of_sources):
        require_fields(spec, list(dict.fromkeys([*seen, *(name for fields in of_sources for name in fields)])))


def _fields_of_newest(spec: Spec, source: Source, store: Store) -> list[str]:
    try:
        of_tables = [_positions(spec, as_then, raw) for as_then, raw in _newest_tables(spec, source, store)]
    except MergeError:
        return []  # a bad file fails its own day, and no other
    return [name for positions in of_tables for name in (*positions, *source.constants)]


def _positions(spec: Spec, source: Source, raw: RawTable) -> dict[str, int]:
    return assign_fields(spec, source, raw.table.column_names, raw.at_header())


def _newest_tables(spec: Spec, source: Source, store: Store) -> Iterator[tuple[Source, RawTable]]:
    """Each beside the source's settings for its date."""
    if source.golden:
        parent = spec.spec_in(source.golden)
        for day in store.of_other(spec, parent).published_days()[-1:]:
            yield as_raw(source, day, parent_days(spec, store, day)[parent.name].table_for(source))
        return
    history = History(spec, source, store)
    if newest := history.newest():
        reader = SnapshotReader(spec, source.on(newest.date), store.folder, ())
        yield from ((reader.source, raw) for file in history.files_of(newest) for raw in reader.read(file)[1])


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
    for root, depth in map(hierarchy_columns, spec.hierarchies):
        own |= {root: TEXT, depth: pa.int64()}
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
