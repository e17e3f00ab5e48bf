"""The hashes by which an erased entity's rows are known from then on. cleaning/erased.py reads them."""

import functools
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays, groups, lookup
from merge_pipeline.columns.arrays import Hashes, Ints
from merge_pipeline.columns.widen import column_or_nulls
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.matching.review.items import are_of_kind
from merge_pipeline.records.clusters import Outcome
from merge_pipeline.records.erasures import Erasure, HashedKeys, RowsInDoubt
from merge_pipeline.records.tables import KEY
from merge_pipeline.sources import keys
from merge_pipeline.sources.cleaning.erased import erased_in_rows, secure_hash
from merge_pipeline.sources.keys import all_key_hashes
from merge_pipeline.spec import Spec
from merge_pipeline.spec.review_kinds import AMBIGUOUS
from merge_pipeline.stewardship.erasing.crossings import OwnRecords, is_member, published
from merge_pipeline.store.store import Store

SourceRows = list[tuple[str, pa.Table]]


def erasure_of(spec: Spec, store: Store, own: OwnRecords, rows: SourceRows) -> Erasure:
    """A key that another entity has, or has had, is not remembered: it would shut that one out too."""
    tiers = {tier.fields: hashes_of(spec, tier.fields, rows) for tier in spec.merge.tiers}
    source_ids = {
        source.name: hashes_of(spec, [source.id], [one for one in rows if one[0] == source.name])
        for source in spec.sources
        if source.id
    }
    held = {fields for fields, hashes in tiers.items() if len(hashes)}
    latest = None
    for day, latest in published(store):
        members = latest.members
        is_other = ~own.among(day, latest)
        for fields in held:
            owners, hashes = all_key_hashes(spec, fields, members.column)
            theirs = np.append(hashes[is_other[owners]], members.moves[KEY])
            tiers[fields] = tiers[fields][lookup.index_in(tiers[fields], theirs) < 0]
        for name in source_ids.keys() & members.sources.keys():
            of_source = keys.hashes_in(spec, [str(spec.source(name).id)], members.sources[name])
            theirs = of_source[is_other[members.spans[name]]]
            source_ids[name] = source_ids[name][lookup.index_in(source_ids[name], theirs) < 0]

    by_keys = Erasure(
        golden_ids=own.ids,
        source_ids={
            name: hashed_keys(spec, [str(spec.source(name).id)], hashes)
            for name, hashes in source_ids.items()
            if len(hashes)
        },
        tiers=[hashed_keys(spec, fields, hashes, fields in held) for fields, hashes in tiers.items()],
        contents=[],
        in_doubt=list(_in_doubt(spec, latest, own.ids)) if latest else [],
    )
    unknown = [(source, table.filter(~erased_in_rows(spec, source, table, [by_keys]))) for source, table in rows]
    contents = np.concatenate([keys.content_hashes(table, np.arange(table.num_rows)) for _, table in unknown])
    if latest and len(contents):
        contents = np.setdiff1d(contents, _contents_of_others(latest, own.ids, contents))
    more = {
        "descriptions": _descriptions(spec, store, own, unknown),
        "contents": sorted(set(map(secure_hash, contents.tolist()))),
    }
    return by_keys.model_copy(update=more)


def _descriptions(spec: Spec, store: Store, own: OwnRecords, rows: SourceRows) -> list[HashedKeys]:
    """A row on a shared mailbox is known by that and its name, and one that similarity joined by the tier's fields.

    Its whole content would not do, since that changes with every order.
    """
    if not (spec.name_fields or spec.merge.similar_tiers):
        return []
    compared = list(dict.fromkeys([*spec.merge.compared_fields, *spec.name_fields]))
    by_fields: dict[tuple[str, ...], SourceRows] = {}
    for source, table in rows:
        for row in (table.slice(i, 1) for i in range(table.num_rows)):
            fields = tuple(name for name in compared if keys.hashes_in(spec, [name], row)[0])
            by_fields.setdefault(fields, []).append((source, row))
    found = {fields: hashes_of(spec, fields, some) for fields, some in by_fields.items() if len(fields) > 1}
    for day, clusters in published(store) if found else ():
        is_other = ~own.among(day, clusters)
        for fields, hashes in found.items():
            owners, theirs = all_key_hashes(spec, fields, clusters.members.column)
            found[fields] = hashes[lookup.index_in(hashes, theirs[is_other[owners]]) < 0]
    return [hashed_keys(spec, fields, hashes) for fields, hashes in sorted(found.items()) if len(hashes)]


def _contents_of_others(clusters: Clusters, ids: Sequence[str], contents: Hashes) -> Hashes:
    """A row that has left the entity unchanged is still its own, unless it has joined others or was taken out."""
    tables = map(arrays.read_all, clusters.members.sources.values())
    hashes = np.concatenate([keys.content_hashes(table, np.arange(table.num_rows)) for table in tables])
    is_anothers = (~np.isin(hashes, contents) | Outcome.are_taken_out(clusters.outcome)) & ~is_member(clusters, ids)
    return hashes[groups.among(clusters.cluster, clusters.cluster[is_anothers])]


def hashes_of(spec: Spec, fields: Sequence[str], rows: SourceRows) -> Hashes:
    of_tables = (all_key_hashes(spec, fields, functools.partial(column_or_nulls, table))[1] for _, table in rows)
    hashes = np.concatenate([np.zeros(0, np.uint64), *of_tables])
    return np.unique(hashes[hashes != 0])


def hashed_keys(spec: Spec, fields: Sequence[str], hashes: Hashes, is_held: bool = True) -> HashedKeys:
    settings = {name: spec.field(name).model_dump(mode="json") for name in fields}
    return HashedKeys(fields=settings, is_held=is_held, hashes=sorted(map(secure_hash, set(hashes.tolist()))))


def _in_doubt(spec: Spec, clusters: Clusters, ids: Sequence[str]) -> Iterator[RowsInDoubt]:
    """An ambiguous item has two sides: rows that sought a cluster, and the clusters that they fitted.

    Ann and Bob share a phone, and a row has only that. Where the entity is one of several on its side, the rows of
    the other side are in doubt.
    """
    items = arrays.plain_table(clusters.review_items.filter(are_of_kind(clusters.review_items, [AMBIGUOUS])))
    item, member = (items[name].to_numpy() for name in ("item", "member"))
    is_own = is_member(clusters, ids)[member]
    is_seeker = clusters.outcome[member] == Outcome.AMBIGUOUS
    tiers = {tier.label: tier.fields for tier in spec.merge.tiers}
    for own in np.flatnonzero(is_own):
        is_beside = (item == item[own]) & ~is_own
        is_rival = is_beside & (is_seeker == is_seeker[own])
        if is_rival.any() and (tier := tiers.get(items["on"][own].as_py())):
            in_doubt = groups.among(clusters.cluster, clusters.cluster[member[is_beside & ~is_rival]])
            yield from _named(spec, clusters, np.flatnonzero(in_doubt), tier)


def _named(spec: Spec, clusters: Clusters, members: Ints, tier: Sequence[str]) -> Iterator[RowsInDoubt]:
    chosen = clusters.members.take(members).sources
    for source in (source for source in spec.sources if source.name in chosen):
        rows = arrays.read_all(chosen[source.name])
        for fields in spec.row_keys(source):
            if (hashes := keys.hashes_in(spec, fields, rows)).any():
                yield RowsInDoubt(
                    source=source.name, named_by=hashed_keys(spec, fields, hashes[hashes != 0]), tier=list(tier)
                )
                rows = rows.filter(hashes == 0)
