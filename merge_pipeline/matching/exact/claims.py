"""Placing a wave's groups. The first tier at which a group has a candidate *claims* it: no lower tier is tried.

clusters so far     group       outcome
vin von             vin von
V1  O1              V1  O2      joined, at the first tier
-   O3              V2  O3      joined, at the second
V3  O7, V4  O7      -   O7      ambiguous, so it founds a cluster
"""

import numpy as np

from merge_pipeline.columns import groups, pairs
from merge_pipeline.columns.arrays import NONE, Ints, Mask, in_parallel
from merge_pipeline.columns.loops import loop
from merge_pipeline.matching.exact.bridges import look_for_bridges
from merge_pipeline.matching.exact.search import HeldKeys, Search
from merge_pipeline.matching.exact.wave import Wave
from merge_pipeline.matching.review.items import Ambiguity
from merge_pipeline.records.clusters import Outcome
from merge_pipeline.spec.review_kinds import AMBIGUOUS, BRIDGE, VETOED, ReviewKind


def claim_groups(wave: Wave) -> None:
    if not wave.placement.cluster_count:
        return
    for tier in range(len(wave.placement.spec.merge.tiers)):
        look_for_bridges(wave, tier)
        if (sought := unclaimed_keys(wave, tier)).max(initial=NONE) != NONE:
            found = wave.seek(tier, sought)
            claim(wave, found, found.is_one_to_one(), Outcome.JOINED)
            if found.vetoed:
                label = wave.placement.spec.merge.tiers[tier].label
                wave.placement.review.add(VETOED, label, found.vetoed.key, found.vetoed.owner)


def unclaimed_keys(wave: Wave, tier: int) -> Ints:
    """The key of each group that may still be tried on this tier."""
    may_try = wave.claimed_at == NONE
    if not wave.placement.spec.merge.fall_through:  # a group is then tried only at the highest tier that it has
        may_try &= (wave.keys.code[:tier] == NONE).all(axis=0)
    return wave.keys_at(tier, may_try)


def claim(wave: Wave, found: Search, joins: Mask, outcome: Outcome) -> None:
    """The tier claims every group with a candidate. Those that do not join it are ambiguous."""
    candidate = found.last_candidate()
    is_kept_apart = wave.is_kept_from(joins, candidate)
    # A group that is kept apart from its candidate stays free for lower tiers.
    is_claimed = (found.candidate_count > 0) & ~is_kept_apart
    joins = joins & ~is_kept_apart
    np.copyto(wave.claimed_at, np.int8(found.tier), where=is_claimed)
    wave.join(joins, candidate, outcome)
    if (is_ambiguous := is_claimed & ~joins).any():
        wave.outcome[is_ambiguous] = Outcome.AMBIGUOUS
        wave.undecided.append(found)


def close_wave(wave: Wave) -> None:
    """Every group that joined nothing founds a cluster, and each row takes its group's place."""
    placement = wave.placement
    is_founder = wave.cluster == NONE
    for found in wave.undecided:
        placement.ambiguities.append(_add_review_items(wave, AMBIGUOUS, found, is_founder))
    for found in wave.bridges:
        _add_review_items(wave, BRIDGE, found, ~is_founder)

    founders = np.flatnonzero(is_founder)
    wave.cluster[founders] = placement.new_clusters(len(founders))
    placement.cluster_keys.take_on(placement.keys, wave.keys, np.where(is_founder, wave.cluster, np.int32(NONE)))

    tier = np.where(wave.claimed_at != NONE, wave.claimed_at, np.int8(wave.best_tier))
    copies = [(wave.cluster, placement.cluster), (tier, placement.tier), (wave.outcome, placement.outcome)]
    in_parallel(lambda copy: _copy_to_members(wave.members, wave.group, *copy), copies, len(wave.members))


def _add_review_items(wave: Wave, kind: ReviewKind, found: Search, is_listed: Mask) -> Ambiguity:
    """One item for each key, with a row of each listed group and of each cluster that a group could have joined."""
    placement = wave.placement
    listed = np.flatnonzero(is_listed & (found.candidate_count > 0))
    keys = found.topic(found.sought[listed])
    held = found.held.part(found.wanted_by > 0)
    held = HeldKeys(*pairs.distinct(found.topic(held.key), held.cluster))
    held = held.part(groups.among(held.key, keys))
    group_rows = wave.keys.example_rows(placement.keys, listed, found.tier)
    cluster_rows = placement.cluster_keys.example_rows(placement.keys, held.cluster, found.tier)
    item, _ = groups.renumber(np.append(keys, held.key))
    placement.review.add(kind, placement.spec.merge.tiers[found.tier].label, item, np.append(group_rows, cluster_rows))
    return Ambiguity(found.tier, item[: len(keys)], group_rows, item[len(keys) :], cluster_rows)


@loop
def _copy_to_members(members: Ints, group: Ints, of_groups: Ints, of_members: Ints) -> None:
    for row in range(len(members)):
        of_members[members[row]] = of_groups[group[row]]
