"""`match_aliases`: a group that no cluster's own key claimed is tried on the keys that any member holds.

cluster   cik 17, ticker GOOGL     its own key
          cik 17, ticker GOOG      an alias
group     ticker GOOG              joins by the alias
"""

import numpy as np

from merge_pipeline.columns import encoding, groups
from merge_pipeline.columns.arrays import NONE, Ints, Mask
from merge_pipeline.matching.claims import claim, unclaimed_keys
from merge_pipeline.matching.clusters import Outcome
from merge_pipeline.matching.placement import Placement
from merge_pipeline.matching.search import HeldKeys, Search
from merge_pipeline.matching.wave import Wave


def match_aliases(wave: Wave) -> None:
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
