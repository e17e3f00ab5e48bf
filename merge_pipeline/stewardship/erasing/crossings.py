"""Where an entity's history crosses another's. An erasure goes by golden id, so it must know of each case.

    day 1   g1: crm 7              day 1   g1: crm 7, crm 8      day 1   g1: crm 7, shop (ann@old)
    day 2   g2: crm 7              day 2   g1: crm 8, g2: crm 7  day 2   g1: crm 7, g2: shop (ann@old)

A *record* is a row that has an id or a first-tier key. It belongs to the entity that it is in on its last day.

Erase g2 on the left, and g1 goes too, since it never had anything else. In the middle, day 1 must be run again without
crm 7, since g1 stays. Erase g1 on the right, and g2 stays. It may be Ann's, or a stranger's whom a typo had joined to
her, so whoever erases must say.
"""

import datetime as dt
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import groups, lookup
from merge_pipeline.columns.arrays import Hashes, Ints, Mask
from merge_pipeline.errors import MergeError
from merge_pipeline.identity.keyed import Keyed
from merge_pipeline.matching.clusters import Clusters, id_text, parse_id, parse_ids
from merge_pipeline.records.erasures import Erasure
from merge_pipeline.records.tables import KEY
from merge_pipeline.sources.cleaning.erased import erased_in_rows
from merge_pipeline.spec import Spec
from merge_pipeline.store.merges import read_clusters
from merge_pipeline.store.store import Store

_NO_HASHES = np.zeros(0, np.uint64)


@dataclass(frozen=True)
class OwnRecords:
    ids: list[str]  # the entity's, with those that stood for nothing but its records
    elsewhere: dict[dt.date, Ints] = field(default_factory=dict)  # its records that are members of other entities
    shared_with: list[str] = field(default_factory=list)  # the ids that rows of its own have gone on to

    def among(self, day: dt.date, clusters: Clusters) -> Mask:
        """For each of the day's members."""
        is_own = is_member(clusters, self.ids)
        is_own[self.elsewhere.get(day, [])] = True
        return is_own


def published(store: Store, backwards: bool = False) -> Iterator[tuple[dt.date, Clusters]]:
    """With the cells of their references, since an erased row must be known in its file."""
    for day in store.published_days()[:: -1 if backwards else 1]:
        yield day, read_clusters(store.folder, store.require_manifest(day).clusters.as_written())


def is_member(clusters: Clusters, ids: Sequence[str]) -> Mask:
    return np.isin(clusters.ids, parse_ids(ids))[clusters.cluster]


def own_records(spec: Spec, store: Store, ids: Sequence[str]) -> OwnRecords:
    if not ids:
        return OwnRecords([])
    origins, keys, last_keys = _held_by(spec, store, ids)
    undecided = origins
    own = _NO_HASHES
    elsewhere: dict[dt.date, Ints] = {}
    seems_its: dict[dt.date, Hashes] = {}  # the other ids that have nothing but its records, or are it by their key
    shared_with: set[str] = set()
    for day, clusters in published(store, backwards=True):
        keyed = Keyed(spec, clusters)
        origin = keyed.members.origin
        key = keyed.of_members(0)
        is_ours = is_member(clusters, ids)
        own = np.append(own, origin[is_ours & np.isin(origin, undecided)])
        undecided = undecided[lookup.index_in(undecided, origin) < 0]
        last_keys = last_keys[lookup.index_in(last_keys, keyed.members.moves[KEY].to_numpy()) < 0]

        # An order that had another car's VIN was that car's, and a contact who had another email was still herself.
        is_same = np.isin(origin, own) & (np.isin(key, keys) | (keyed.has_id & (not spec.is_permanent(0))))
        elsewhere[day] = np.flatnonzero(is_same & ~is_ours)
        is_only_its = ~groups.marked(clusters.cluster[~is_same], clusters.count)
        has_its_key = groups.marked(clusters.cluster[np.isin(key, last_keys) & ~is_ours.any()], clusters.count)
        seems_its[day] = clusters.ids[is_only_its | has_its_key]
        is_shared = np.isin(origin, origins) & (keyed.has_id | (key != 0))
        shared_with |= set(id_text(clusters.ids[clusters.cluster[is_shared]]).to_pylist())

    former = np.concatenate(list(seems_its.values()))
    for day, clusters in published(store):
        former = former[np.isin(former, seems_its[day]) | ~np.isin(former, clusters.ids)]
    all_ids = sorted({*ids, *id_text(former).to_pylist()})
    return OwnRecords(all_ids, elsewhere, sorted(shared_with.difference(all_ids)))


def _held_by(spec: Spec, store: Store, ids: Sequence[str]) -> tuple[Hashes, Hashes, Hashes]:
    """The origins of the records that the ids have had, their first-tier keys, and those keys on their last day.

    It refuses if one of the ids has stood for another entity, as g1 has here:

        day 1   g1: V3
        day 2   g1: V4   g2: V3
    """
    origins = keys = last_keys = _NO_HASHES
    other_origins = other_keys = _NO_HASHES  # on the nearest later day that has the entity
    for day, clusters in published(store, backwards=True):
        keyed = Keyed(spec, clusters)
        origin = keyed.members.origin
        key = keyed.of_members(0)
        is_ours = is_member(clusters, ids)
        # A row that is known only by a lower key may have gone on to describe something else.
        records = origin[is_ours & (keyed.has_id | (key != 0))]

        ours = np.flatnonzero(is_ours & (key != 0))
        is_a_stranger = len(ours) and len(keys) and not np.isin(records, origins).any()
        lives_on = np.append(other_keys, np.uint64(0))[lookup.index_in(origin[ours], other_origins)] == key[ours]
        if is_a_stranger and lives_on.all() and not np.isin(key[ours], keys).any():
            raise MergeError(
                f"on {day}, its id stood for another entity, which has its own id now. Nothing was erased. "
                f"Run every day again, then those up to {day} once more, and then erase."
            )
        origins = np.union1d(origins, records)
        keys = np.union1d(keys, key[ours])
        if len(ours):
            last_keys = last_keys if len(last_keys) else key[ours]
            other_origins = origin[~is_ours]
            other_keys = key[~is_ours]
    return origins, keys, last_keys


def still_published(store: Store, ids: set[str]) -> set[str]:
    sought = np.array([parse_id(one) or 0 for one in ids], np.uint64)
    of_days = (id_text(sought[np.isin(sought, clusters.ids)]).to_pylist() for _, clusters in published(store) if ids)
    return set().union(*of_days)


def ids_with_its_keys(spec: Spec, erasure: Erasure, golden_rows: pa.Table) -> list[str]:
    by_keys = erasure.model_copy(update={"contents": []})
    return golden_rows["golden_id"].filter(erased_in_rows(spec, "", golden_rows, [by_keys])).to_pylist()
