"""Two options that place a group which the tiers alone would not."""

import numpy as np

from merge_pipeline.columns import encoding, groups
from merge_pipeline.columns.arrays import NONE, Ints, Mask
from merge_pipeline.matching.exact.claims import claim, unclaimed_keys
from merge_pipeline.matching.exact.search import HeldKeys, Search
from merge_pipeline.matching.exact.wave import Wave
from merge_pipeline.matching.placement import Placement
from merge_pipeline.records.clusters import Outcome
from merge_pipeline.sources.keys import KeySets


def match_aliases(wave: Wave) -> None:
    """A group that no cluster's own key claimed is tried on the keys that any member holds.

    cluster   cik 17, ticker GOOGL     its own key
              cik 17, ticker GOOG      an alias
    group     ticker GOOG              joins by the alias
    """
    for tier in range(len(wave.placement.spec.merge.tiers)):
        sought = unclaimed_keys(wave, tier)
        found = wave.seek(tier, sought, _keys_of_members(wave.placement, tier, sought))
        claim(wave, found, _one_to_one_without_clashes(wave, found), Outcome.ALIAS)


def _keys_of_members(placement: Placement, tier: int, sought: Ints) -> HeldKeys:
    """Each sought key once for each cluster in which a member holds it."""
    key = placement.keys.columns[tier]
    holders = np.flatnonzero(groups.among(key, sought) & (placement.cluster != NONE))
    _, distinct = groups.renumber(encoding.combine([placement.cluster[holders], key[holders]]))
    return HeldKeys(key[holders[distinct]], placement.cluster[holders[distinct]])


def _one_to_one_without_clashes(wave: Wave, found: Search) -> Mask:
    """Two aliases must not bring two different higher keys into one cluster."""
    joins = found.is_one_to_one()
    joining = np.flatnonzero(joins)
    cluster = found.last_candidate()[joining]
    for higher in wave.placement.spec.merge.decisive_tiers(found.tier):
        has_clash = groups.varies(cluster, wave.keys.code[higher][joining], wave.placement.cluster_count)
        joins[joining] &= ~has_clash[cluster]
    return joins


def choose_freshest(wave: Wave) -> None:
    """`on_ambiguous: freshest`: of several candidates, a group joins the one whose key was seen last.

    cluster   V1  O7   seen on March 1
    cluster   V2  O7   seen on March 9
    group     -   O7   joins the second, if no other group wants that one
    """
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
