"""Which entity a query means, all the ids that it has had, and the hashes by which to know its rows."""

import datetime as dt
import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from merge_pipeline.cleaning.erased import Erasure, SealedKeys, erased_in_file, erased_in_rows, seal
from merge_pipeline.columns import arrays, groups, lookup
from merge_pipeline.columns.arrays import Hashes, Mask, plain_table
from merge_pipeline.columns.text import texts
from merge_pipeline.columns.widen import column_or_nulls
from merge_pipeline.erasing.in_copies import Found, KeptTable, search_copies
from merge_pipeline.erasing.other_holders import other_holders
from merge_pipeline.errors import MergeError, suggest
from merge_pipeline.matching.clusters import Clusters, id_text, parse_ids
from merge_pipeline.matching.overrides import find_members
from merge_pipeline.members import keys
from merge_pipeline.members.layout import FILE, ORIGIN, ROW, SNAPSHOT
from merge_pipeline.members.members import Members
from merge_pipeline.members.moves import KEY
from merge_pipeline.members.selection import select
from merge_pipeline.members.several import all_key_hashes
from merge_pipeline.publications.resolve import recorded_retirements, resolve
from merge_pipeline.spec import Spec
from merge_pipeline.spec.overrides import NOT_FIELDS
from merge_pipeline.store.merges import read_clusters
from merge_pipeline.store.store import Store

SourceRows = list[tuple[str, pa.Table]]


@dataclass(frozen=True)
class Entity:
    erasure: Erasure
    golden_id: str | None  # none, if it is on no published day
    last_day: dt.date | None  # the last published day that has it
    members: SourceRows  # of all its days
    in_copies: Found
    shared_with: Sequence[str] = ()  # the ids of other entities that its records were part of on some day


def find_entity(spec: Spec, store: Store, query: Mapping[str, str]) -> Entity | None:
    golden_id = _published_id(spec, store, query)
    ids = _with_ancestors(store, golden_id) if golden_id else []
    shared_with = other_holders(spec, store, ids)
    members, last_day = published_members(store, ids)
    rows = members or _rows_in_copies(spec, store, query)
    if not rows:
        return None

    erasure = _erasure(spec, store, ids, rows)
    places = {place for source, table in members for place in _places(source, table)}
    found = search_copies(spec, store, lambda table: _is_its_row(table, erasure, places, rows))
    # Days that were pruned, or never run, may show other keys of it, such as an earlier address.
    wider = _erasure(spec, store, ids, rows + found.cleaned)
    if wider != erasure:
        found = search_copies(spec, store, lambda table: erased_in_file(spec, table.source, table.raw, [wider]))
    return Entity(wider, golden_id, last_day, members, found, shared_with)


def find_again(spec: Spec, store: Store, erasure: Erasure) -> Entity:
    """What is left of an entity whose erasure was interrupted."""
    members, last_day = published_members(store, erasure.golden_ids)
    found = search_copies(spec, store, lambda table: erased_in_file(spec, table.source, table.raw, [erasure]))
    return Entity(erasure, None, last_day, members, found)


def published_members(store: Store, ids: Sequence[str]) -> tuple[SourceRows, dt.date | None]:
    members = []
    last_day = None
    for day, clusters in _published(store) if ids else ():
        if len(rows := np.flatnonzero(is_member(clusters, ids))):
            tables = clusters.members.take(rows).sources.items()
            members += [(source, plain_table(arrays.read_all(table))) for source, table in tables if table.num_rows]
            last_day = day
    return members, last_day


def is_member(clusters: Clusters, ids: Sequence[str]) -> Mask:
    return np.isin(clusters.ids, parse_ids(ids))[clusters.cluster]


def _published(store: Store) -> Iterator[tuple[dt.date, Clusters]]:
    for day in store.published_days():
        yield day, read_clusters(store.folder, store.require_manifest(day).clusters)


def _published_id(spec: Spec, store: Store, query: Mapping[str, str]) -> str | None:
    """It need not be on the latest day: a customer who asks to be erased has often been deleted already."""
    ids: set[str] = set()
    fields: dict[str, None] = {}
    for _, clusters in _published(store):
        fields |= dict.fromkeys(clusters.members.fields)
        ids |= set(id_text(clusters.ids[clusters.cluster[find_members(spec, clusters, [query])[0]]]).to_pylist())
    for field in query.keys() - {*fields, *NOT_FIELDS} if fields else ():
        raise MergeError(f"there is no field '{field}'. {suggest(field, fields)}")
    entities = sorted({resolve(store, one, store.published_days()[-1])[0] for one in sorted(ids)[:50]})
    if len(entities) > 1:
        raise MergeError(
            f"several entities have that, on one day or another: {', '.join(entities[:10])}. Nothing was erased. "
            "Add another FIELD=VALUE, or erase each by its golden id."
        )
    return entities[0] if entities else None


def _with_ancestors(store: Store, golden_id: str) -> list[str]:
    """The id, and those that were merged into it."""
    last_day = store.published_days()[-1]
    ids = {golden_id}
    others: set[str] = set()
    origins = np.zeros(0, np.uint64)
    for day in reversed(store.published_days()):
        clusters = read_clusters(store.folder, store.require_manifest(day).clusters)
        of_members = clusters.members.numbers(ORIGIN)
        related = id_text(clusters.ids[clusters.cluster[lookup.index_in(of_members, origins) >= 0]]).to_pylist()
        for candidate in set(related) - ids - others:
            (ids if resolve(store, candidate, last_day)[0] == golden_id else others).add(candidate)
        origins = np.union1d(origins, of_members[is_member(clusters, list(ids))])
    for table in recorded_retirements(store, last_day):
        merged = table["id"].filter(np.isin(table["survivor"].fill_null(0).to_numpy(), parse_ids(ids)))
        for candidate in set(id_text(merged.to_numpy()).to_pylist()) - ids - others:
            (ids if resolve(store, candidate, last_day)[0] == golden_id else others).add(candidate)
    return sorted(ids)


def _rows_in_copies(spec: Spec, store: Store, query: Mapping[str, str]) -> SourceRows:
    """For an entity that is on no published day, since its days were pruned or a filter leaves it out."""

    def has_the_values(table: KeptTable) -> Mask:
        rows = select(spec, Members({table.source.name: table.fields[1]}), [query])[0]
        return groups.among(np.arange(table.raw.table.num_rows), rows)

    rows = [] if "golden_id" in query else search_copies(spec, store, has_the_values).cleaned
    for tier in spec.merge.tiers[:1]:
        if len({one for _, table in rows for one in keys.hashes_in(spec, tier.fields, table).tolist()} - {0}) > 1:
            raise MergeError(f"rows with several {tier.label} have that. Nothing was erased. Add another FIELD=VALUE.")
    return rows


def _is_its_row(table: KeptTable, erasure: Erasure, places: set[tuple[object, ...]], rows: SourceRows) -> Mask:
    """A member may have inherited a key, and so differ from its row in the file. That row is known by its place."""
    spec = table.spec
    is_its = erased_in_file(table.spec, table.source, table.raw, [erasure])
    here = (table.source.name, str(table.date), table.raw.name)
    for row in (int(str(place[3])) - 1 for place in places if place[:3] == here):
        if row < len(is_its) and not is_its[row]:
            cleaned = table.fields[1].slice(row, 1)
            held = [tier.fields for tier in spec.merge.tiers if keys.hashes_in(spec, tier.fields, cleaned)[0]]
            is_its[row] = bool(held) and keys.hashes_in(spec, held[0], cleaned)[0] in _hashes(spec, held[0], rows)
    return is_its


def _places(source: str, rows: pa.Table) -> Iterator[tuple[object, ...]]:
    return ((source, *place) for place in zip(*(texts(rows[name]) for name in (SNAPSHOT, FILE, ROW)), strict=True))


def _erasure(spec: Spec, store: Store, ids: Sequence[str], rows: SourceRows) -> Erasure:
    """A key that another entity has, or has had, is not remembered: it would shut that one out too."""
    tiers = {tier.fields: _hashes(spec, tier.fields, rows) for tier in spec.merge.tiers}
    source_ids = {
        source.name: _hashes(spec, [source.id], [one for one in rows if one[0] == source.name])
        for source in spec.sources
        if source.id
    }
    held = {fields for fields, hashes in tiers.items() if len(hashes)}
    remembered: set[str] = set()
    for _, clusters in _published(store):
        members = clusters.members
        is_other = ~is_member(clusters, ids)
        for fields in held:
            owners, hashes = all_key_hashes(spec, fields, members.column)
            theirs = np.append(hashes[is_other[owners]], members.moves[KEY])
            tiers[fields] = tiers[fields][lookup.index_in(tiers[fields], theirs) < 0]
        for name in source_ids.keys() & members.sources.keys():
            theirs = keys.hashes_in(spec, [str(spec.source(name).id)], members.sources[name])[
                is_other[members.spans[name]]
            ]
            source_ids[name] = source_ids[name][lookup.index_in(source_ids[name], theirs) < 0]
        absent = arrays.read_all(clusters.memory.absent)
        for first_keys in list(tiers.values())[:1]:
            gone = absent["id"].to_numpy()[np.isin(absent["first_key"], first_keys)]
            remembered |= set(id_text(gone).to_pylist())

    def sealed(fields: Sequence[str], hashes: Hashes, is_held: bool = True) -> SealedKeys:
        seals = sorted(map(seal, hashes.tolist()))
        return SealedKeys(fields={name: spec.field(name) for name in fields}, is_held=is_held, seals=seals)

    by_keys = Erasure(
        golden_ids=sorted({*ids, *remembered}),
        source_ids={name: sealed([str(spec.source(name).id)], own) for name, own in source_ids.items() if len(own)},
        tiers=[sealed(fields, hashes, fields in held) for fields, hashes in tiers.items()],
        contents=[],
    )
    unknown = ((table, np.flatnonzero(~erased_in_rows(spec, source, table, [by_keys]))) for source, table in rows)
    contents = {seal(one) for table, chosen in unknown for one in keys.content_hashes(table, chosen).tolist()}
    return by_keys.model_copy(update={"contents": sorted(contents)})


def _hashes(spec: Spec, fields: Sequence[str], rows: SourceRows) -> Hashes:
    of_tables = (all_key_hashes(spec, fields, functools.partial(column_or_nulls, table))[1] for _, table in rows)
    hashes = np.concatenate([np.zeros(0, np.uint64), *of_tables])
    return np.unique(hashes[hashes != 0])
