"""Optional steps of a wave, for groups that the clusters' own keys left unplaced or showed to be bridges."""

import numpy as np

from merge_pipeline.columns import encoding, groups
from merge_pipeline.columns.arrays import Ints, Mask
from merge_pipeline.matching.candidates import Candidates, Side, find_candidates
from merge_pipeline.matching.clusters import Outcome
from merge_pipeline.matching.waves import Wave


def match_aliases(wave: Wave) -> None:
    """Try the unclaimed groups on the keys that any member of a cluster holds."""
    placement, book = wave.placement, wave.book
    for tier, parts in enumerate(book.parts):
        seekers = wave.may_try(wave.arrivals(tier), tier)
        is_wanted = groups.among(parts[0], seekers.key[0]) & (book.tier_codes[tier] >= 0)
        rows = np.flatnonzero(is_wanted[:-1] & (placement.cluster >= 0))
        rows = rows[groups.renumber(encoding.combine([placement.cluster[rows], book.tier_codes[tier][rows]]))[1]]
        aliases = Side(placement.holders, placement.cluster[rows], np.stack([codes[rows] for codes in parts]))
        found = find_candidates(book, seekers, aliases, tier)
        wave.settle(found, _without_clashes(wave, found, found.is_mutual, tier), tier, Outcome.ALIAS)


def _without_clashes(wave: Wave, found: Candidates, joins: Mask, tier: int) -> Mask:
    """Two aliases must not bring two different higher keys into one cluster."""
    chosen = np.flatnonzero(joins)
    cluster, joins = found.clusters.index[found.example[chosen]], joins.copy()
    for higher in wave.book.decisive(tier):
        key = encoding.combine(wave.book.key(wave.holders[:, found.groups.index[chosen]], higher))
        joins[chosen] &= ~groups.varies(cluster, key, wave.placement.count)[cluster]
    return joins


def choose_freshest(wave: Wave) -> None:
    """Of several candidates, take the one whose key was seen last, if there is just one and no other group wants it."""
    for tier, found in wave.unsure:
        seekers, seen = found.groups.where(found.count > 1), _key_last_seen(wave, found.clusters, tier)
        # A group's example is its last candidate. So sort by freshness, with ties one way and then the other.
        places = np.arange(len(seen))
        one, other = (
            _last_candidate(wave, seekers, found.clusters, np.lexsort((ties, seen)), tier) for ties in (places, -places)
        )
        joins = (one >= 0) & (one == other) & (np.append(found.suitors, 0)[one] == 1)
        cluster = found.clusters.index[one[joins]]
        is_alone = groups.tally(cluster, wave.placement.count)[cluster] == 1
        wave.join(seekers.index[joins][is_alone], cluster[is_alone], Outcome.FRESHEST)


def _key_last_seen(wave: Wave, clusters: Side, tier: int) -> Ints:
    placement, book, count = wave.placement, wave.book, len(clusters.index)
    rows = np.flatnonzero(groups.among(placement.cluster, clusters.index))
    held = np.stack([placement.cluster[rows], *(codes[rows] for codes in book.parts[tier])])
    codes = encoding.combine(np.hstack([np.vstack([clusters.index, clusters.key]), held]))
    holds = codes[count:] >= 0
    seen = placement.members.last_seen[book.member[rows[holds]]]
    return groups.greatest(codes[count:][holds], seen, groups.size(codes), np.iinfo(np.int32).min)[codes[:count]]


def _last_candidate(wave: Wave, seekers: Side, clusters: Side, order: Ints, tier: int) -> Ints:
    """For each seeker, the position in `clusters` of the candidate that comes last in `order`, or -1."""
    clusters = Side(clusters.holders, clusters.index[order], clusters.key[:, order])
    found = find_candidates(wave.book, seekers, clusters, tier, prefiltered=True)
    return np.append(order, -1)[found.example]


def link_bridges(wave: Wave) -> None:
    """Join two clusters that a group shows to be the same, if it is one to one and no decisive keys differ."""
    placement = wave.placement
    for tier, found, is_bridge in wave.bridges:
        bridges, places = found.groups.where(is_bridge), np.arange(len(found.clusters.index))
        own = wave.target[bridges.index]
        one, other = (
            np.append(found.clusters.index, -1)[_last_candidate(wave, bridges, found.clusters, o, tier)]
            for o in (places, places[::-1])
        )
        far = np.where(one == own, other, one)
        pairs, which = np.unique(np.sort([own, far], axis=0), axis=1, return_inverse=True)
        is_single = groups.tally(pairs.ravel(), placement.count) == 1
        is_sure = (found.count[is_bridge] == 1) & (far >= 0) & is_single[own] & is_single[far]
        is_sure &= ~wave.book.differ(placement.holders[:, own], placement.holders[:, far])
        is_sure &= ~groups.among(which, which[~is_sure])
        placement.outcome[wave.rows[groups.among(wave.group, bridges.index[is_sure])]] = Outcome.BRIDGE
        wave.target = placement.unite(own[is_sure], far[is_sure])[wave.target]
