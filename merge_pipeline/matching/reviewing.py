"""The review items that show only in the finished clusters. The waves and the similarity tiers list the others."""

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays, encoding, groups
from merge_pipeline.columns.arrays import NONE
from merge_pipeline.columns.taking import take_flags
from merge_pipeline.matching.clusters import Outcome
from merge_pipeline.matching.placement import Placement
from merge_pipeline.members.layout import CORRECTED, SNAPSHOT

DAYS_A_MOVE_IS_LISTED = 30


def finish_review(placement: Placement) -> pa.Table:
    placement.review.drop_settled(placement.cluster)
    _add_conflicts(placement)
    _add_disagreements(placement)
    _add_corrected_keys(placement)
    _add_moved_keys(placement)
    return placement.review.table()


def _add_conflicts(placement: Placement) -> None:
    """A lower key that clusters share although a higher one differs."""
    merge = placement.spec.merge
    cluster = placement.cluster
    for tier in range(1, len(merge.tiers)):
        several = placement.keys.several.get(tier)
        key = several.key if several else placement.keys.columns[tier]
        key_count = groups.size(key)
        is_in_several_clusters = groups.varies(key, cluster[several.owner] if several else cluster, key_count)
        shared = np.flatnonzero(take_flags(is_in_several_clusters, key))
        key = key[shared]
        members = several.owner[shared] if several else shared
        is_conflict = np.zeros(key_count, bool)
        for higher in merge.decisive_tiers(tier):
            is_conflict |= groups.varies(key, placement.cluster_keys.code[higher][cluster[members]], key_count)
        placement.review.add("conflict", merge.tiers[tier].label, key[is_conflict[key]], members[is_conflict[key]])


def _add_disagreements(placement: Placement) -> None:
    """Members of one cluster that differ on a decisive match field, unless a steward linked them."""
    merge = placement.spec.merge
    cluster = placement.cluster
    linked = cluster[Outcome.are_linked(placement.outcome)]
    for field in dict.fromkeys(field for tier in merge.tiers if tier.decisive for field in tier.fields):
        codes = placement.keys.by_field[field]
        disagrees = groups.varies(cluster, codes, placement.cluster_count)
        disagrees[linked] = False
        if disagrees.any():
            members = np.flatnonzero(take_flags(disagrees, cluster) & (codes != NONE))
            placement.review.add("key_disagreement", field, cluster[members], members)


def _add_corrected_keys(placement: Placement) -> None:
    tiers = placement.spec.merge.tiers
    members = placement.members
    if tiers and members.stored_types(CORRECTED):
        is_of_the_day = members.numbers(SNAPSHOT) == arrays.day_number(placement.day)
        corrected = np.flatnonzero(arrays.filled(members.column(CORRECTED)) & is_of_the_day)
        placement.review.add("key_corrected", tiers[0].label, corrected, corrected)


def _add_moved_keys(placement: Placement) -> None:
    for tier, moved in placement.keys.moved.items():
        is_recent = arrays.day_number(placement.day) - moved.last_moved < DAYS_A_MOVE_IS_LISTED
        label = placement.spec.merge.tiers[tier].label
        placement.review.add("key_moved", label, encoding.encode(moved.key[is_recent]), moved.members[is_recent])
