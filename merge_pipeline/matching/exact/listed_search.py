"""The search for candidates where each pair must be looked at: for keys with several values, and for vetoes.

    group                 clusters
    ida@work, ida@home    ida@home              a candidate, since a value is shared
    AAA at 57.6           AAA at 26.7           none, with `unless: abs(a.lat - b.lat) > 1`

It gives what search.py gives, but lists the pairs that search.py only counts. Two groups that find one cluster by
different values are no rivals, unless they clash with each other.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from merge_pipeline.columns import encoding, groups, pairs
from merge_pipeline.columns.arrays import NONE, Ints, Mask
from merge_pipeline.matching.exact.search import HeldKeys, Search, by_tiers_held
from merge_pipeline.matching.vetoes import Meetings, Side, Vetoes
from merge_pipeline.sources.keys import KeySets


def listed_search(
    tier: int,
    decisive_tiers: Sequence[int],
    sought: Ints,
    wave: Side,
    home: Ints,
    held: HeldKeys | None,
    clusters: Side,
    vetoes: Vetoes,
) -> Search:
    """`home` has the cluster that each group has joined so far, which is no candidate."""
    seekers = np.flatnonzero(sought != NONE)
    wanted = wave.key_sets(tier, seekers)
    wanted = KeySets(seekers[wanted.owner], wanted.key)
    if not held:
        own = clusters.key_sets(tier, np.arange(clusters.keys.count))
        held = HeldKeys(own.key, own.owner).part(groups.among(own.key, wanted.key))
    group, place = _fitting(decisive_tiers, wanted, wave, held, clusters)
    is_other = held.cluster[place] != home[group]
    group = group[is_other]
    place = place[is_other]
    meeting, first = pairs.numbered(group, held.cluster[place])
    meetings = Meetings(wave, group[first], clusters, held.cluster[place[first]])
    is_vetoed, to_review = _vetoed(meetings, held.key[place[first]], vetoes, tier)
    candidate_count = np.bincount(meetings.these[~is_vetoed], minlength=len(sought)).astype(np.int32)
    group = group[~is_vetoed[meeting]]
    place = place[~is_vetoed[meeting]]

    wanted_by = np.bincount(place, minlength=len(held.key)).astype(np.int32)
    has_rival = groups.among(np.arange(len(sought)), group[wanted_by[place] > 1])
    is_sure = (candidate_count[group] == 1) & ~has_rival[group]
    joining, cluster = pairs.distinct(group[is_sure], held.cluster[place[is_sure]])
    left, right = (joining[side] for side in pairs.within_groups(cluster))
    clashes = Meetings(wave, left, wave, right).clash(decisive_tiers, vetoes, tier)
    has_rival[np.append(left[clashes], right[clashes])] = True
    wanted_by[place[has_rival[group] & (wanted_by[place] == 1)]] = 2

    last_found = groups.greatest(group, place.astype(np.int32), len(sought), NONE)
    found_by = np.where(last_found != NONE, np.append(held.key, NONE)[last_found], sought).astype(np.int32)
    topics = KeySets(group, held.key[place]).connected()
    return Search(tier, held, wanted_by, found_by, candidate_count, last_found, topics, to_review)


def _fitting(
    decisive_tiers: Sequence[int], wanted: KeySets, wave: Side, held: HeldKeys, clusters: Side
) -> tuple[Ints, Ints]:
    """Each group beside the place of each held key that it shares, where the two share a key at every higher tier
    that both have."""
    found: list[tuple[Ints, Ints]] = [(np.zeros(0, np.int64), np.zeros(0, np.int64))]
    for (we_have, ours), (they_have, theirs) in itertools.product(
        by_tiers_held(wave.keys, wanted.owner, decisive_tiers),
        by_tiers_held(clusters.keys, held.cluster, decisive_tiers),
    ):
        codes = np.append(wanted.key[ours], held.key[theirs])
        for higher in we_have & they_have:
            our_keys = wave.key_sets(higher, wanted.owner[ours])
            their_keys = clusters.key_sets(higher, held.cluster[theirs])
            so_far = codes[np.append(our_keys.owner, len(ours) + their_keys.owner)]
            codes = encoding.combine([so_far, np.append(our_keys.key, their_keys.key)])
            ours = ours[our_keys.owner]
            theirs = theirs[their_keys.owner]
        left, right = pairs.with_equal_codes(codes[: len(ours)], codes[len(ours) :])
        found.append((wanted.owner[ours[left]], theirs[right]))
    return pairs.distinct(*map(np.concatenate, zip(*found, strict=True)))


def _vetoed(meetings: Meetings, key: Ints, vetoes: Vetoes, tier: int) -> tuple[Mask, KeySets | None]:
    """Which meetings are vetoed, and the members that the tier kept apart, each beside the key that they share."""
    is_vetoed = np.zeros(len(key), bool)
    if not vetoes.apply_at(tier):
        return is_vetoed, None
    meeting, left, right = meetings.member_pairs()
    is_vetoed[meeting[vetoes.by_unique(left, right)]] = True
    by_tier = vetoes.by_tier(left, right, tier) & ~is_vetoed[meeting]
    is_vetoed[meeting[by_tier]] = True
    members = np.append(left[by_tier], right[by_tier])
    return is_vetoed, KeySets(*pairs.distinct(members, np.tile(key[meeting[by_tier]], 2)))
