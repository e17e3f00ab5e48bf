"""Which entity a query means, all the ids that it has had, and its rows."""

import datetime as dt
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays, groups, lookup
from merge_pipeline.columns.arrays import Ints, Mask, plain_table
from merge_pipeline.columns.text import texts
from merge_pipeline.errors import MergeError, suggest
from merge_pipeline.matching.clusters import id_text, parse_ids
from merge_pipeline.matching.selecting import find_members, select
from merge_pipeline.records.clusters import Outcome
from merge_pipeline.records.erasures import Erasure
from merge_pipeline.records.tables import BORN, FILE, ORIGIN, ROW, SNAPSHOT
from merge_pipeline.sources import keys
from merge_pipeline.sources.carrying.inherit import mint_origins
from merge_pipeline.sources.cleaning.erased import erased_in_file, erased_in_rows, secure_hash
from merge_pipeline.sources.members import Members
from merge_pipeline.spec import Spec
from merge_pipeline.spec.overrides import NOT_FIELDS
from merge_pipeline.stewardship.erasing.crossings import is_member, own_records, published
from merge_pipeline.stewardship.erasing.hashes import SourceRows, erasure_of, hashes_of
from merge_pipeline.stewardship.erasing.in_copies import Found, KeptTable, search_copies
from merge_pipeline.store.merges import read_clusters
from merge_pipeline.store.publication import recorded_retirements, resolve
from merge_pipeline.store.store import Store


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
    own = own_records(spec, store, _with_ancestors(store, golden_id) if golden_id else [])
    members, last_day = published_members(store, own.ids)
    members += _left_on_pruned_days(store, own.ids)
    rows = members or _rows_in_copies(spec, store, query)
    if not rows:
        return None

    # Until now, another id under its key has been the same entity, entered again.
    erasure = erasure_of(spec, store, own, rows)
    by_keys = erasure.model_copy(update={"source_ids": {}})
    places = {place for source, table in members for place in _places(source, table)}
    found = search_copies(spec, store, lambda table: _is_its_row(table, [erasure, by_keys], places, rows))
    # Days that were pruned, or never run, may show other keys of it, such as an earlier address.
    wider = erasure_of(spec, store, own, rows + found.cleaned)
    if wider != erasure:
        found = search_copies(spec, store, lambda table: erased_in_file(spec, table.source, table.raw, [wider]))
    ids = sorted({*own.ids, *_pruned_ids(spec, store, wider, rows, found)})
    return Entity(wider.model_copy(update={"golden_ids": ids}), golden_id, last_day, members, found, own.shared_with)


def find_again(spec: Spec, store: Store, erasure: Erasure) -> Entity:
    """What is left of an entity whose erasure was interrupted, or did not reach everything."""
    members, last_day = published_members(store, erasure.golden_ids)
    found = search_copies(spec, store, lambda table: erased_in_file(spec, table.source, table.raw, [erasure]))
    return Entity(erasure, None, last_day, members, found)


def published_members(store: Store, ids: Sequence[str]) -> tuple[SourceRows, dt.date | None]:
    members = []
    last_day = None
    for day, clusters in published(store) if ids else ():
        if len(rows := np.flatnonzero(is_member(clusters, ids))):
            members += _as_tables(clusters.members, rows)
            last_day = day
    return members, last_day


def _left_on_pruned_days(store: Store, ids: Sequence[str]) -> SourceRows:
    """Rows that were split from the entity before the oldest published day. Only their id remembers that now."""
    if not ids:
        return []
    _, oldest = next(published(store))
    is_split_off = np.isin(oldest.memory.split_from, parse_ids(ids))[oldest.cluster]
    was_there = oldest.members.numbers(BORN) < oldest.memory.split_on[oldest.cluster]
    is_its = is_split_off & was_there & ~Outcome.are_taken_out(oldest.outcome)
    return _as_tables(oldest.members, np.flatnonzero(is_its))


def _as_tables(members: Members, chosen: Ints) -> SourceRows:
    tables = members.take(chosen).sources.items() if len(chosen) else ()
    return [(source, plain_table(arrays.read_all(table))) for source, table in tables if table.num_rows]


def _published_id(spec: Spec, store: Store, query: Mapping[str, str]) -> str | None:
    """It need not be on the latest day: a customer who asks to be erased has often been deleted already."""
    ids: set[str] = set()
    fields: dict[str, None] = {}
    for _, clusters in published(store):
        fields |= dict.fromkeys(clusters.members.fields)
        found = find_members(spec, clusters, [query])[0]
        found = found if "golden_id" in query else _not_erased(spec, store, clusters.members, found)
        ids |= set(id_text(clusters.ids[clusters.cluster[found]]).to_pylist())
    for field in query.keys() - {*fields, *NOT_FIELDS} if fields else ():
        raise MergeError(f"there is no field '{field}'. {suggest(field, fields)}")
    entities = sorted({resolve(store, one, store.published_days()[-1])[0] for one in sorted(ids)[:50]})
    if len(entities) > 1:
        raise MergeError(
            f"several entities have that, on one day or another: {', '.join(entities[:10])}. Nothing was erased. "
            "Add another FIELD=VALUE, or erase each by its golden id."
        )
    return entities[0] if entities else None


def _not_erased(spec: Spec, store: Store, members: Members, chosen: Ints) -> Ints:
    """An erased row that is still a member of another entity must not lead to that one."""
    chosen = np.sort(chosen)
    if not len(chosen):
        return chosen
    of_sources = members.take(chosen).sources.items()
    return chosen[~np.concatenate([erased_in_rows(spec, name, rows, store.erasures()) for name, rows in of_sources])]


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


def _is_its_row(
    table: KeptTable, erasures: Sequence[Erasure], places: set[tuple[object, ...]], rows: SourceRows
) -> Mask:
    """A member may have inherited a key, and so differ from its row in the file. That row is known by its place."""
    spec = table.spec
    is_its = erased_in_file(table.spec, table.source, table.raw, erasures)
    here = (table.source.name, str(table.date), table.raw.name)
    for row in (int(str(place[3])) - 1 for place in places if place[:3] == here):
        if row < len(is_its) and not is_its[row]:
            cleaned = table.fields[1].slice(row, 1)
            held = [tier.fields for tier in spec.merge.tiers if keys.hashes_in(spec, tier.fields, cleaned)[0]]
            is_its[row] = bool(held) and keys.hashes_in(spec, held[0], cleaned)[0] in hashes_of(spec, held[0], rows)
    return is_its


def _places(source: str, rows: pa.Table) -> Iterator[tuple[object, ...]]:
    return ((source, *place) for place in zip(*(texts(rows[name]) for name in (SNAPSHOT, FILE, ROW)), strict=True))


def _pruned_ids(spec: Spec, store: Store, erasure: Erasure, rows: SourceRows, found: Found) -> list[str]:
    """The ids that it had on pruned days alone. The store remembers each with its first-tier key and its rows."""
    first_keys = hashes_of(spec, spec.merge.tiers[0].fields, rows + found.cleaned).tolist() if spec.merge.tiers else []
    own_keys = np.array([key for key in first_keys if secure_hash(key) in erasure.tiers[0].hashes], np.uint64)
    origins = [np.zeros(0, np.uint64)]
    for (name, table), date in zip(found.cleaned, found.dates, strict=True):
        as_if_new = arrays.with_columns(table, {BORN: pa.repeat(pa.scalar(date), table.num_rows)})
        origins += [mint_origins(spec, source, as_if_new) for source in spec.sources if source.name == name]

    ids = np.zeros(0, np.uint64)
    for _, clusters in published(store):
        absent = arrays.read_all(clusters.memory.absent)
        if absent.num_rows:
            of_row, first_key = (absent[name].to_numpy() for name in ("id", "first_key"))
            is_its = np.isin(absent[ORIGIN], np.concatenate(origins)) & (first_key == 0)
            ids = np.union1d(ids, np.setdiff1d(of_row[is_its], of_row[~is_its]))
            ids = np.union1d(ids, of_row[np.isin(first_key, own_keys)])
    for _, clusters in published(store) if len(ids) else ():
        ids = ids[~np.isin(ids, clusters.ids)]
    return id_text(ids).to_pylist()
