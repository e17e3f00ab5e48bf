"""Finding the members that a person's query or an override names. Their values compare as keys do.

    {source: crm, cid: 7}                          an id always tells a row, and so does a permanent key
    {source: mail, ssn: 12, name: Uwe, town: Kiel} a key that may be wrong, with values by which to tell the row
    {source: list, name: Uwe, town: Kiel}          no key, so all its values

An override without `seen` names whichever rows have those values. One with `seen` names the rows that had them on that
day, and `Members.followed` says which those are now.
"""

import functools
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays
from merge_pipeline.columns.arrays import Ints, Mask, Rows, end_to_end
from merge_pipeline.columns.lists import flattened
from merge_pipeline.columns.widen import column_or_nulls
from merge_pipeline.errors import MergeError, suggest
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.records.tables import cell_column, others_column
from merge_pipeline.sources import keys
from merge_pipeline.sources.members import Members
from merge_pipeline.spec import Spec
from merge_pipeline.spec.conditions import read_as
from merge_pipeline.spec.overrides import NOT_FIELDS, Override, Selector, values_in
from merge_pipeline.spec.scalars import snake_case


def select(spec: Spec, members: Members, selectors: Sequence[Mapping[str, str | None]]) -> list[Ints]:
    """The members that fit each selector. Each column is searched once, for all of them."""
    wanted: dict[str, dict[str, None]] = {}
    for selector in selectors:
        for field, value in selector.items():
            if value is not None and field not in NOT_FIELDS:
                wanted.setdefault(field, {})[value] = None
    holders = {field: _holders(spec, members, field, list(values)) for field, values in wanted.items()}
    is_filled = functools.cache(lambda field: arrays.filled(members.column(field)))

    def rows_of(selector: Mapping[str, str | None]) -> Ints:
        fields = {field: value for field, value in selector.items() if field not in NOT_FIELDS}
        found = [holders[field][value] for field, value in fields.items() if value is not None]
        rows = functools.reduce(np.intersect1d, found) if found else np.arange(members.count)
        for field in (field for field, value in fields.items() if value is None):
            rows = rows[~is_filled(field)[rows]]
        return rows[members.is_from(selector["source"], rows)] if "source" in selector else rows

    return [rows_of(selector) for selector in selectors]


def rows_with(spec: Spec, rows: Rows, where: Mapping[str, object]) -> Ints:
    """The rows of any table that have these values in these columns. None stands for an empty one."""
    found = np.arange(rows.num_rows)
    table = Members({"": rows})
    for written, value in where.items():
        name = written if written in rows.schema.names else snake_case(written)
        if name not in rows.schema.names:
            raise MergeError(f"there is no column '{written}'. {suggest(written, rows.schema.names)}")
        if value is None:
            found = found[~arrays.filled(rows.column(name))[found]]
        elif pa.types.is_nested(rows.schema.field(name).type):
            lists = arrays.whole(rows.column(name))
            items = rows_with(spec, pa.table({name: lists.flatten()}), {name: value})
            found = np.intersect1d(found, pc.list_parent_indices(lists).to_numpy()[items])
        else:
            found = np.intersect1d(found, _holders(spec, table, name, [str(value)])[str(value)])
    return found


def _holders(spec: Spec, members: Members, field: str, values: list[str]) -> dict[str, Ints]:
    def search(rows: Rows) -> tuple[Ints, Ints, pa.Array]:
        """The source's rows that hold any of the values, and which."""
        column = column_or_nulls(rows, field)
        other_rows, others = flattened(arrays.whole(column_or_nulls(rows, others_column(field))))
        if arrays.has_column(rows, cell_column(field)):  # A reference is found by its golden id, and by its cell.
            other_rows, others = np.arange(rows.num_rows), arrays.whole(rows.column(cell_column(field)))
        typed = read_as(spec, field, arrays.value_type(column.type), [value.strip() for value in values])
        sought = keys.comparable(typed, spec.field(field))

        def place(some: pa.Array) -> pa.Array:
            return pc.index_in(keys.comparable(some, spec.field(field)), sought, skip_nulls=True)

        chunks = [*arrays.chunks_of(column), others]
        found = arrays.whole(pa.chunked_array([arrays.by_distinct(chunk, place) for chunk in chunks], pa.int32()))
        first_alike = arrays.negative_where_null(pc.index_in(sought, sought, skip_nulls=True))
        places = np.flatnonzero(arrays.filled(found))
        is_other = places >= len(column)
        places[is_other] = other_rows[places[is_other] - len(column)]
        return places, found.drop_null().to_numpy(), first_alike

    results = list(zip(members.starts, arrays.in_parallel(search, members.sources.values()), strict=False))
    return {
        value: np.concatenate(
            [start + np.unique(rows[which == first_alike[i]]) for start, (rows, which, first_alike) in results]
        )
        for i, value in enumerate(values)
    }


def named_rows(spec: Spec, members: Members, overrides: Sequence[Override]) -> list[list[Ints]]:
    """For each override, the members of each of `all_selectors`. Any `golden_id` in those is not heeded here."""
    records = [members.followed.get(override.fingerprint) if override.seen else None for override in overrides]
    by_record = iter(members.with_origins([one.found for record in records if record for one in record.named]))
    others = [override for override, record in zip(overrides, records, strict=True) if not (record and record.named)]
    by_values = iter(select(spec, members, [one for other in others if not other.seen for one in other.all_selectors]))
    by_sight = iter(as_seen(spec, members, [one for other in others if other.seen for one in other.all_selectors]))

    def rows_of(override: Override, is_followed: bool) -> list[Ints]:
        found = by_record if is_followed else by_sight if override.seen else by_values
        return [next(found) for _ in override.all_selectors]

    return [rows_of(one, bool(record and record.named)) for one, record in zip(overrides, records, strict=True)]


def as_seen(spec: Spec, members: Members, selectors: Sequence[Selector]) -> list[Ints]:
    """By values alone. A row is still known by its key if no more than half of its values differ."""
    found = select(spec, members, selectors)
    unsure = [i for i, rows in enumerate(found) if not len(rows) and not is_certain(spec, selectors[i])]
    unsure = [i for i in unsure if has_a_key(spec, selectors[i])]
    keys = [_only(selectors[i], [*NOT_FIELDS, *spec.merge.match_fields]) for i in unsure]
    with_key = select(spec, members, keys)
    for i, rows, is_same in zip(
        unsure, with_key, same_values(spec, members, [selectors[i] for i in unsure], with_key), strict=True
    ):
        count = is_same.sum(axis=0)
        found[i] = rows[(count == count.max(initial=0)) & (2 * count >= len(is_same))]
    return found


def same_values(spec: Spec, members: Members, selectors: Sequence[Selector], rows: Sequence[Ints]) -> list[Mask]:
    """For each selector, a line for each of its values, which says of each of its rows whether it has that value."""
    if not selectors:
        return []
    chosen = np.unique(end_to_end(rows))
    values = list(dict.fromkeys(value for selector in selectors for value in values_in(selector)))
    holders = dict(zip(values, select(spec, members.take(chosen), [dict([one]) for one in values]), strict=True))
    return [
        np.array([np.isin(some, chosen[holders[one]]) for one in values_in(selector)], bool)
        for selector, some in zip(selectors, rows, strict=True)
    ]


def is_certain(spec: Spec, selector: Selector) -> bool:
    """Whether it has an id or a permanent key, which tells a row whatever else changes."""
    return bool(certain_fields(spec, selector))


def certain_fields(spec: Spec, selector: Selector) -> set[str]:
    named = {name for name, _ in values_in(selector)}
    sources = (one for one in spec.sources if one.source_column or one.name == selector.get("source"))
    permanent = (tier.fields for number, tier in enumerate(spec.merge.tiers) if spec.is_permanent(number))
    keys = [*((one.id,) for one in sources if one.id), *permanent]
    return {name for fields in keys if named.issuperset(fields) for name in fields} | {"golden_id"} & selector.keys()


def has_a_key(spec: Spec, selector: Selector) -> bool:
    return any(all(selector.get(name) for name in tier.fields) for tier in spec.merge.tiers)


def _only(selector: Mapping[str, str | None], names: Sequence[str]) -> Selector:
    return {name: value for name, value in selector.items() if name in names}


def find_members(spec: Spec, clusters: Clusters, selectors: Sequence[Mapping[str, str | None]]) -> list[Ints]:
    return _with_their_ids(clusters, selectors, select(spec, clusters.members, selectors))


def named_by(spec: Spec, clusters: Clusters, overrides: Sequence[Override]) -> list[list[Ints]]:
    """For each override, the members that each of its selectors chooses."""
    found = zip(overrides, named_rows(spec, clusters.members, overrides), strict=True)
    return [_with_their_ids(clusters, one.selectors, chosen[: len(one.selectors)]) for one, chosen in found]


def _with_their_ids(clusters: Clusters, selectors: Sequence[Mapping[str, str | None]], found: list[Ints]) -> list[Ints]:
    def of_id(rows: Ints, golden_id: str | None) -> Ints:
        return rows[np.isin(clusters.cluster[rows], clusters.with_id(golden_id or ""))]

    pairs = zip(selectors, found, strict=True)
    return [of_id(rows, selector["golden_id"]) if "golden_id" in selector else rows for selector, rows in pairs]
