"""A group's candidates at one tier: the clusters with its key that differ at no higher, decisive tier.

    group            clusters
    vin  von         vin  von
    V2   O7          V1   O7     no candidate: both have a VIN, and they differ
                     -    O7     a candidate

Pairs are counted and never listed, so a key that 100,000 rows share costs no more than 100,000 keys. To that end, each
side is sorted into classes by which higher tiers it has. Between two classes, it is fixed which tiers both have, and
being a candidate is plain equality on those.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from merge_pipeline.columns import encoding, groups
from merge_pipeline.columns.arrays import NONE, Ints, Mask, as_int32
from merge_pipeline.columns.loops import loop
from merge_pipeline.columns.taking import take_flags, take_numbers
from merge_pipeline.matching.exact.key_table import KeyTable
from merge_pipeline.sources.keys import KeySets


@dataclass(frozen=True)
class HeldKeys:
    """Keys that groups may find, each beside the cluster that holds it."""

    key: Ints
    cluster: Ints

    @classmethod
    def own(cls, clusters: KeyTable, tier: int, sought: Ints) -> "HeldKeys":
        """The clusters' own keys, as far as they are sought."""
        holders = np.flatnonzero(groups.among(clusters.code[tier], sought)).astype(np.int32)
        return cls(take_numbers(clusters.code[tier], holders), holders)

    def part(self, chosen: Ints | Mask) -> "HeldKeys":
        return HeldKeys(self.key[chosen], self.cluster[chosen])


@dataclass(frozen=True)
class Search:
    tier: int
    held: HeldKeys
    wanted_by: Ints  # for each held key, how many groups have its cluster as a candidate
    # For each group:
    sought: Ints  # its key, or NONE if it did not search
    candidate_count: Ints
    last_found: Ints  # the highest position in `held` of its candidates, or NONE
    # Only from listed_search.py:
    topics: Ints | None = None  # for each key, its review item. Keys by which one group found candidates share one
    vetoed: KeySets | None = None  # the members that `unless` kept apart

    def topic(self, keys: Ints) -> Ints:
        """What one review item is about."""
        return keys if self.topics is None else self.topics[keys]

    def last_candidate(self) -> Ints:
        return take_numbers(self.held.cluster, self.last_found, NONE)

    def has_no_rival(self) -> Mask:
        """For each group, whether no other group wants its last candidate."""
        return take_flags(self.wanted_by == 1, self.last_found)

    def is_one_to_one(self) -> Mask:
        """For each group, whether it and a cluster are each other's only candidate."""
        return (self.candidate_count == 1) & self.has_no_rival()


def search(
    tier: int, decisive_tiers: Sequence[int], sought: Ints, group_keys: KeyTable, held: HeldKeys, cluster_keys: KeyTable
) -> Search:
    found = Search(
        tier,
        held,
        wanted_by=np.zeros(len(held.key), np.int32),
        sought=sought,
        candidate_count=np.zeros(len(sought), np.int32),
        last_found=np.full(len(sought), NONE, np.int32),
    )
    seekers = np.flatnonzero(groups.among(sought, held.key)).astype(np.int32)
    group_classes = by_tiers_held(group_keys, seekers, decisive_tiers)
    cluster_classes = by_tiers_held(cluster_keys, held.cluster, decisive_tiers)
    for (we_have, seeker_places), (they_have, held_places) in itertools.product(group_classes, cluster_classes):
        # A group and a cluster get one code if they agree on this tier, and on each higher one that both have.
        our_groups = take_numbers(seekers, seeker_places)
        compared = [np.append(take_numbers(sought, our_groups), take_numbers(held.key, held_places))]
        for higher in we_have & they_have:
            their_keys = cluster_keys.code[higher][held.cluster[held_places]]
            compared.append(np.append(group_keys.code[higher][our_groups], their_keys))
        codes = as_int32(encoding.combine(compared))
        our_codes, their_codes = np.split(codes, [len(our_groups)])
        by_code = np.zeros((groups.size(codes), 3), np.int32)
        _count_equal_codes(
            our_codes,
            their_codes,
            our_groups,
            held_places,
            by_code,
            found.candidate_count,
            found.last_found,
            found.wanted_by,
        )
    return found


def by_tiers_held(keys: KeyTable, chosen: Ints, decisive_tiers: Sequence[int]) -> list[tuple[set[int], Ints]]:
    """Each set of higher tiers that occurs, with the positions in `chosen` of those that have just that set."""
    found: list[tuple[set[int], Ints]] = [(set(), np.arange(len(chosen), dtype=np.int32))]
    for tier in decisive_tiers:
        has_tier = keys.code[tier].take(chosen) != NONE
        with_it = [(tiers | {tier}, some[has_tier[some]]) for tiers, some in found]
        without_it = [(tiers, some[~has_tier[some]]) for tiers, some in found]
        found = [(tiers, some) for tiers, some in with_it + without_it if len(some)]
    return found


_GROUPS, _CLUSTERS, _LAST_HELD = range(3)  # what is noted of each code


@loop
def _count_equal_codes(
    our_codes: Ints,
    their_codes: Ints,
    our_groups: Ints,
    their_places: Ints,
    by_code: Ints,
    candidate_count: Ints,
    last_found: Ints,
    wanted_by: Ints,
) -> None:
    for i in range(len(their_codes)):
        by_code[their_codes[i], _CLUSTERS] += 1
        by_code[their_codes[i], _LAST_HELD] = their_places[i]
    for i in range(len(our_codes)):
        code = our_codes[i]
        group = our_groups[i]
        by_code[code, _GROUPS] += 1
        if by_code[code, _CLUSTERS]:
            candidate_count[group] += by_code[code, _CLUSTERS]
            last_found[group] = max(last_found[group], by_code[code, _LAST_HELD])
    for i in range(len(their_codes)):
        wanted_by[their_places[i]] += by_code[their_codes[i], _GROUPS]
