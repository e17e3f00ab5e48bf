"""`on_ambiguous: freshest`: of several candidates, a group joins the one whose key was seen last.

cluster   V1  O7   seen on March 1
cluster   V2  O7   seen on March 9
group     -   O7   joins the second, if no other group wants that one
"""

import numpy as np

from merge_pipeline.columns import encoding, groups
from merge_pipeline.columns.arrays import NONE, Ints
from merge_pipeline.matching.clusters import Outcome
from merge_pipeline.matching.search import Search
from merge_pipeline.matching.wave import Wave
from merge_pipeline.members.several import KeySets


def choose_freshest(wave: Wave) -> None:
    for found in wave.undecided:
        freshest = _only_freshest(wave, found)
        joins = np.append(found.wanted_by == 1, False)[freshest]
        cluster = np.where(joins, found.held.cluster[freshest], np.int32(NONE))
        # With aliases, two groups may each find one cluster by another key.
        joins &= groups.tally(cluster, wave.placement.cluster_count)[cluster] == 1
        wave.join(joins & ~wave.is_kept_from(joins, cluster), cluster, Outcome.FRESHEST)


def _only_freshest(wave: Wave, found: Search) -> Ints:
    """For each group with several candidates, the freshest as a position in `found.held`, or NONE if there is a tie.

    A search gives each group's last candidate. So it is run twice in order of freshness, with ties one way and then
    the other.
    """
    sought = np.where(found.candidate_count > 1, found.sought, np.int32(NONE))
    last_seen = _key_last_seen(wave, found)
    positions = np.arange(len(last_seen))

    def last_candidate(order: Ints) -> Ints:
        return np.append(order, NONE)[wave.seek(found.tier, sought, found.held.part(order)).last_found]

    one = last_candidate(np.lexsort((positions, last_seen)))
    other = last_candidate(np.lexsort((-positions, last_seen)))
    return np.where(one == other, one, NONE)


def _key_last_seen(wave: Wave, found: Search) -> Ints:
    """For each held key, the last day on which a member of its cluster was seen with it."""
    placement = wave.placement
    held = found.held
    first_keys = KeySets(np.arange(placement.members.count), placement.keys.columns[found.tier])
    keys = placement.keys.several.get(found.tier, first_keys)
    is_held = groups.among(placement.cluster[keys.owner], held.cluster) & (keys.key != NONE)
    members = keys.owner[is_held]
    pairs = encoding.combine(
        [np.append(held.cluster, placement.cluster[members]), np.append(held.key, keys.key[is_held])]
    )
    of_held = pairs[: len(held.key)]
    of_members = pairs[len(held.key) :]
    never = np.iinfo(np.int32).min
    return groups.greatest(of_members, placement.members.last_seen[members], groups.size(pairs), never)[of_held]
