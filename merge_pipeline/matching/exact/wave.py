"""A wave is a source's rows that have the same best tier. Those with the same key at that tier are one group."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import encoding, groups, pairs
from merge_pipeline.columns.arrays import NONE, TEXT, Ints, Mask, both
from merge_pipeline.columns.taking import take_numbers
from merge_pipeline.columns.text import as_text
from merge_pipeline.errors import MergeError
from merge_pipeline.matching.exact.key_table import KeyTable
from merge_pipeline.matching.exact.listed_search import listed_search
from merge_pipeline.matching.exact.search import HeldKeys, Search, search
from merge_pipeline.matching.placement import Placement
from merge_pipeline.matching.vetoes import Side
from merge_pipeline.records.clusters import Outcome
from merge_pipeline.sources import keys
from merge_pipeline.sources.keys import KeySets
from merge_pipeline.spec.review_kinds import VETOED


class Wave:
    def __init__(self, placement: Placement, best_tier: int, members: Ints, group: Ints, group_keys: KeyTable) -> None:
        self.placement = placement
        self.best_tier = best_tier
        self.members = members
        self.group = group  # for each of `members`

        # For each group:
        self.keys = group_keys
        self.claimed_at = np.full(group_keys.count, NONE, np.int8)
        self.cluster: Ints = np.full(group_keys.count, NONE, np.int32)
        self.outcome = np.full(group_keys.count, Outcome.FOUNDED, np.int8)

        self.undecided: list[Search] = []  # those that left a group ambiguous
        self.bridges: list[Search] = []  # those in which a group that had joined a cluster fitted another

    def needs_listed_search(self, tier: int) -> bool:
        """Counting is not enough where a key has several values, or where a veto must see each pair."""
        return any(other <= tier for other in self.placement.keys.several) or self.placement.vetoes.apply_at(tier)

    def seek(self, tier: int, sought: Ints, held: HeldKeys | None = None) -> Search:
        """The candidates of each group that seeks a key. By default, among the clusters' own keys."""
        placement = self.placement
        cluster_keys = placement.cluster_keys
        decisive_tiers = placement.spec.merge.decisive_tiers(tier)
        if not self.needs_listed_search(tier):
            held = held or HeldKeys.own(cluster_keys, tier, sought)
            return search(tier, decisive_tiers, sought, self.keys, held, cluster_keys)
        group = np.full(placement.members.count, NONE, np.int32)
        cluster = placement.cluster.copy()
        group[self.members] = self.group
        cluster[self.members] = self.cluster[self.group]
        ours = Side(placement.keys, self.keys, group)
        theirs = Side(placement.keys, cluster_keys, cluster)
        return listed_search(tier, decisive_tiers, sought, ours, self.cluster, held, theirs, placement.vetoes)

    def keys_at(self, tier: int, is_chosen: Mask) -> Ints:
        """Each chosen group's key, and NONE for the others."""
        return np.where(is_chosen, self.keys.code[tier], np.int32(NONE))

    def is_kept_from(self, joins: Mask, cluster: Ints) -> Mask:
        """For each group that `joins` a cluster, whether a `keep_apart` forbids that."""
        if not self.placement.kept_apart:
            return np.zeros(len(joins), bool)
        would_be_in = self.placement.cluster.copy()
        would_be_in[self.members] = np.where(joins, cluster, self.cluster)[self.group]
        is_together = groups.among(self.members, self.placement.kept_apart.together_in(would_be_in))
        return joins & groups.marked(self.group[is_together], len(joins))

    def join(self, joins: Mask, cluster: Ints, outcome: Outcome) -> None:
        """Clusters take on keys at once, so that a lower tier cannot bring a second, different one into them."""
        target = np.where(joins, cluster, np.int32(NONE))
        np.copyto(self.cluster, target, where=joins)
        np.copyto(self.outcome, np.int8(outcome), where=joins)
        self.placement.cluster_keys.take_on(self.placement.keys, self.keys, target)


def group_wave(placement: Placement, source: int, best_tier: int) -> Wave:
    """Groups are numbered by their keys, as clusters roughly are, so that look-ups run through memory in sequence."""
    arrivals = placement.keys.arrivals
    span = placement.keys.waves[source, best_tier]
    key = _key_to_group_by(placement, best_tier, arrivals[span])
    arrival_number, sorted_key = groups.sort_by(key, np.arange(span.start, span.stop, dtype=np.int32))
    group, members = both(
        lambda: groups.renumber(sorted_key)[0], lambda: take_numbers(arrivals, arrival_number), len(key)
    )
    _refuse_crowded_key(placement, best_tier, members, group)

    if placement.vetoes.apply_at(best_tier) or placement.kept_apart:
        group = _split_by_vetoes(placement, best_tier, members, group)
    group_keys = KeyTable.without_keys(placement.keys, groups.size(group))
    group_keys.take_on_rows(placement.keys, members, arrival_number, group)
    return Wave(placement, best_tier, members, group, group_keys)


def _key_to_group_by(placement: Placement, tier: int, members: Ints) -> Ints:
    """Of rows with several keys, those that share any are one group."""
    if not (several := placement.keys.several.get(tier)):
        return take_numbers(placement.keys.columns[tier], members)
    position, entry = pairs.with_equal_codes(members, several.owner)
    return KeySets(position, several.key[entry]).shared(len(members))


def _split_by_vetoes(placement: Placement, tier: int, members: Ints, group: Ints) -> Ints:
    """Rows stay together if the same rows of their group veto them. So one that would fit both sides joins neither.

    code  lat    vetoed by   group
    AAA   26.7   row 2       0
    AAA   26.8   row 2       0
    AAA   57.6   rows 0, 1   1
    AAA   -      none        2
    """
    left, right = pairs.within_groups(group)
    is_vetoed = placement.vetoes.by_unique(members[left], members[right])
    is_vetoed |= placement.kept_apart.between(np.arange(placement.members.count), members[left], members[right])
    by_tier = placement.vetoes.by_tier(members[left], members[right], tier) & ~is_vetoed
    listed = groups.among(group, group[left[by_tier]])
    placement.review.add(VETOED, placement.spec.merge.tiers[tier].label, group[listed], members[listed])
    left = left[is_vetoed | by_tier]
    right = right[is_vetoed | by_tier]
    if not len(left):
        return group
    row = np.append(left, right)
    vetoing = np.append(right, left)
    in_order = np.argsort(vetoing, kind="stable")
    vetoed_by = encoding.lists(row[in_order], as_text(pa.array(vetoing[in_order])), len(members))
    return pairs.numbered(group, encoding.encode(pc.binary_join(vetoed_by, pa.scalar(" ", TEXT))))[0]


def _refuse_crowded_key(placement: Placement, tier: int, members: Ints, group: Ints) -> None:
    """`group` is in rising order."""
    spec = placement.spec
    limit = spec.merge.max_rows_per_key
    # A group is over the limit if a row and the one that many places later are both in it.
    if not (group[limit:] == group[:-limit]).any():
        return
    sizes = np.bincount(group)
    example = placement.members.take(members[group == sizes.argmax()][:1])
    fields = spec.merge.tiers[tier].fields
    key = keys.describe(fields, lambda name: keys.masked(spec, name, example.column(name)))[0]
    raise MergeError(
        f"source '{example.source_names[0]}' has {sizes.max():,} rows with the key "
        f"{key}, and the limit is {limit:,}. If it is a placeholder, list "
        f"it in fields.{fields[0]}.placeholders or .null_values. If it is real, raise merge.max_rows_per_key."
    )
