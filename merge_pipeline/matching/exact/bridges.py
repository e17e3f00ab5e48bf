"""A bridge is a group that joined one cluster, and that a lower tier would have put in another.

    order     -   O1
    listing   V1  -
    dealer    V1  O1     joins the listing by VIN, and shows that the order is the same car

Bridges are listed for review. With `link_bridges`, the two clusters become one where nothing speaks against it.
"""

import numpy as np

from merge_pipeline.columns import groups
from merge_pipeline.columns.arrays import NONE, Ints
from merge_pipeline.columns.loops import loop
from merge_pipeline.matching.exact.key_table import differ
from merge_pipeline.matching.exact.search import Search
from merge_pipeline.matching.exact.wave import Wave
from merge_pipeline.records.clusters import Outcome


def look_for_bridges(wave: Wave, tier: int) -> None:
    """Note the groups that joined a cluster at a higher tier, and have another candidate at this one."""
    if not (has_joined := wave.cluster != NONE).any():
        return
    sought = wave.keys_at(tier, has_joined)
    found = wave.seek(tier, sought) if wave.needs_listed_search(tier) else _count_other_candidates(wave, tier, sought)
    if found and found.candidate_count.any():
        wave.bridges.append(found)


def _count_other_candidates(wave: Wave, tier: int, sought: Ints) -> Search | None:
    cluster_keys = wave.placement.cluster_keys
    holder_count = np.zeros(groups.size(sought, cluster_keys.code[tier]), np.int32)
    _drop_keys_that_no_other_cluster_has(sought, cluster_keys.code[tier], wave.cluster, holder_count)
    if not len(seekers := np.flatnonzero(sought != NONE)):
        return None
    found = wave.seek(tier, sought)
    own = wave.cluster[seekers]
    fits_own = cluster_keys.code[tier][own] == sought[seekers]
    for higher in wave.placement.spec.merge.decisive_tiers(tier):
        fits_own &= ~differ(wave.keys, seekers, cluster_keys, own, higher)
    found.candidate_count[seekers] -= fits_own  # the search counted the group's own cluster too
    return found


def link_bridges(wave: Wave) -> None:
    """Join two clusters if they are bridged to each other alone, and they do not clash."""
    placement = wave.placement
    is_linked_away = np.zeros(placement.cluster_count, bool)
    for found in wave.bridges:
        bridges = np.flatnonzero(found.candidate_count > 0)
        near = wave.cluster[bridges]
        far = _other_candidate(wave, found, bridges)
        pairs, pair = np.unique(np.sort([near, far], axis=0), axis=1, return_inverse=True)
        is_in_one_pair = groups.tally(pairs.ravel(), placement.cluster_count) == 1

        is_sure = (found.candidate_count[bridges] == 1) & (far != NONE) & is_in_one_pair[near] & is_in_one_pair[far]
        is_sure &= ~placement.clash(near, far, found.tier) & ~placement.are_kept_apart(near, far)
        is_sure &= ~is_linked_away[far]  # as it may have been at a higher tier
        # If one bridge between two clusters is in doubt, none of them links the two.
        is_sure &= ~groups.among(pair, pair[~is_sure])
        placement.outcome[wave.members[groups.among(wave.group, bridges[is_sure])]] = Outcome.BRIDGE
        new_number = placement.unite(near[is_sure], far[is_sure])
        is_linked_away |= new_number != np.arange(len(new_number))
        wave.cluster = new_number[wave.cluster]


def _other_candidate(wave: Wave, found: Search, bridges: Ints) -> Ints:
    """Each bridge's last candidate, or else its first, if the last is its own cluster."""
    last = wave.seek(found.tier, found.sought, found.held).last_candidate()[bridges]
    backwards = found.held.part(np.arange(len(found.held.key))[::-1])
    first = wave.seek(found.tier, found.sought, backwards).last_candidate()[bridges]
    return np.where(last == wave.cluster[bridges], first, last)


@loop
def _drop_keys_that_no_other_cluster_has(
    sought: Ints, cluster_key: Ints, own_cluster: Ints, holder_count: Ints
) -> None:
    """Clear each sought key that only the group's own cluster holds, so that few groups need a search."""
    for cluster in range(len(cluster_key)):
        if cluster_key[cluster] != NONE:
            holder_count[cluster_key[cluster]] += 1
    for group in range(len(sought)):
        key = sought[group]
        if key != NONE:
            own_holds_it = cluster_key[own_cluster[group]] == key
            if holder_count[key] - int(own_holds_it) == 0:
                sought[group] = NONE
