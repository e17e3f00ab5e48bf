"""The review items that show only in the finished clusters. The waves and the similarity tiers list the others."""

import dataclasses
import datetime as dt

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays, encoding, groups, lookup
from merge_pipeline.columns.arrays import NONE
from merge_pipeline.columns.taking import take_flags
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.matching.placement import Placement
from merge_pipeline.matching.review.items import ReviewItems, combine_items
from merge_pipeline.matching.review.suspects import with_suspects
from merge_pipeline.records.clusters import Outcome
from merge_pipeline.spec import Spec
from merge_pipeline.spec.review_kinds import CONFLICT, KEY_DISAGREEMENT, KEY_MOVED, REVIEW_KINDS, WEAK_MATCH, Matched

DAYS_A_MOVE_IS_LISTED = 30
SURE = 0.9  # the probability from which a join is not listed


def finish_review(placement: Placement) -> pa.Table:
    placement.review.drop_settled(placement.cluster)
    _add_conflicts(placement)
    _add_disagreements(placement)
    _add_moved_keys(placement)
    _add_weak_matches(placement)
    return placement.review.table()


def with_found_items(spec: Spec, clusters: Clusters, day: dt.date) -> Clusters:
    """With the kinds that need the members' other fields. A shard has only their keys, so this comes after matching."""
    matched = Matched(day, [tier.label for tier in spec.merge.tiers], clusters.cluster, clusters.members.column)
    review = ReviewItems()
    for kind in REVIEW_KINDS.values():
        for found in kind.find(matched) if kind.find else ():
            review.add(kind, found.on, found.item, found.members)
    if (items := review.table()).num_rows:
        clusters = dataclasses.replace(clusters, review_items=combine_items([clusters.review_items, items]))
    return with_suspects(spec, clusters)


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
        placement.review.add(CONFLICT, merge.tiers[tier].label, key[is_conflict[key]], members[is_conflict[key]])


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
            placement.review.add(KEY_DISAGREEMENT, field, cluster[members], members)


def _add_moved_keys(placement: Placement) -> None:
    for tier, moved in placement.keys.moved.items():
        is_recent = arrays.day_number(placement.day) - moved.last_moved < DAYS_A_MOVE_IS_LISTED
        label = placement.spec.merge.tiers[tier].label
        placement.review.add(KEY_MOVED, label, encoding.encode(moved.key[is_recent]), moved.members[is_recent])


def _add_weak_matches(placement: Placement) -> None:
    """An item has all of a cluster's members, and the probability of its weakest join."""
    merge = placement.spec.merge
    cluster = placement.cluster
    learning = [n for n, tier in enumerate(merge.similar_tiers, len(merge.tiers)) if not tier.threshold]
    if not learning:
        return
    weak = np.flatnonzero((placement.score > 0) & (placement.score < SURE) & np.isin(placement.tier, learning))
    weak = weak[np.argsort(placement.score[weak], kind="stable")]
    weak = weak[lookup.place_among_equals(cluster[weak]) == 0]
    for tier in learning:
        weakest = weak[placement.tier[weak] == tier]
        item = lookup.index_in(cluster, cluster[weakest])
        members = np.flatnonzero(item != NONE)
        scores = placement.score[weakest][item[members]]
        placement.review.add(WEAK_MATCH, merge.match_on[tier].label, item[members], members, scores)
