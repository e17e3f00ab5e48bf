"""Where an entity's history crosses another's. An erasure goes by golden id, so it must know of both cases.

    day 1   g1: crm 7 (ann@old), shop (ann@old)       day 1   g1: V3
    day 2   g1: crm 7 (ann@new)   g2: shop (ann@old)  day 2   g1: V4   g2: V3

On the left, erasing g1 leaves a row of Ann's in g2. On the right, erasing g1 would take V3's row with it.
"""

from collections.abc import Sequence

import numpy as np

from merge_pipeline.columns import lookup
from merge_pipeline.errors import MergeError
from merge_pipeline.identity.keyed import Keyed
from merge_pipeline.matching.clusters import id_text, parse_ids
from merge_pipeline.members.layout import ORIGIN
from merge_pipeline.spec import Spec
from merge_pipeline.store.merges import read_clusters
from merge_pipeline.store.store import Store


def other_holders(spec: Spec, store: Store, ids: Sequence[str]) -> list[str]:
    """The other ids that its records have been published under. Refuses if one of `ids` has stood for another."""
    origins = np.zeros(0, np.uint64)
    of_others = []  # each day, beside which of its members are the records of other entities
    keys_later = np.zeros(0, np.uint64)  # the entity's own first-tier keys
    other_origins = other_keys = keys_later  # on the nearest later day that has the entity
    for day in reversed(store.published_days()) if ids else ():
        keyed = Keyed(spec, read_clusters(store.folder, store.require_manifest(day).clusters))
        clusters = keyed.clusters
        members = keyed.members
        id_of = clusters.ids[clusters.cluster]
        origin = members.numbers(ORIGIN)
        key = keyed.of_members(0)
        is_ours = np.isin(id_of, parse_ids(ids))
        # A row that is known only by a lower key may have gone on to describe something else.
        has_id = np.isin(list(members.sources), [source.name for source in spec.sources if source.id])[members.source]
        is_a_record = has_id | (key != 0)
        of_others.append((day, is_a_record & ~is_ours))

        ours = np.flatnonzero(is_ours & (key != 0))
        is_a_stranger = len(ours) and len(keys_later) and not np.isin(origin[is_ours & is_a_record], origins).any()
        lives_on = np.append(other_keys, np.uint64(0))[lookup.index_in(origin[ours], other_origins)] == key[ours]
        if is_a_stranger and lives_on.all() and not np.isin(key[ours], keys_later).any():
            raise MergeError(
                f"on {day}, its id stood for another entity, which has its own id now. Nothing was erased. "
                f"Run every day again, then those up to {day} once more, and then erase."
            )
        origins = np.union1d(origins, origin[is_ours & is_a_record])
        keys_later = np.union1d(keys_later, key[ours])
        if len(ours):
            other_origins = origin[~is_ours]
            other_keys = key[~is_ours]

    others = set()
    for day, is_anothers in of_others:
        clusters = read_clusters(store.folder, store.require_manifest(day).clusters)
        is_shared = is_anothers & (lookup.index_in(clusters.members.origin, origins) >= 0)
        others |= set(id_text(clusters.ids[clusters.cluster[is_shared]]).to_pylist())
    return sorted(others)
