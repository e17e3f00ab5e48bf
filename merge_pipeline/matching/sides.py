"""Groups or clusters as sets of members, for the questions that one key for each cannot answer."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from merge_pipeline.columns import encoding, groups, pairs
from merge_pipeline.columns.arrays import NONE, Ints, Mask
from merge_pipeline.matching.key_table import KeyTable, differ
from merge_pipeline.matching.member_keys import MemberKeys
from merge_pipeline.matching.vetoes import Vetoes
from merge_pipeline.members.several import KeySets


@dataclass(frozen=True)
class Side:
    member_keys: MemberKeys
    keys: KeyTable
    owner: Ints  # for each member, its group or cluster, or NONE

    def key_sets(self, tier: int, chosen: Ints) -> KeySets:
        """The owners are positions in `chosen`. Where a field has several values, every member's keys count."""
        own = self.keys.code[tier][chosen]
        holders = np.flatnonzero(own != NONE)
        if not (of_members := self.member_keys.several.get(tier)):
            return KeySets(holders, own[holders])
        position, entry = pairs.with_equal_codes(chosen, self.owner[of_members.owner])
        return KeySets(*pairs.distinct(np.append(holders, position), np.append(own[holders], of_members.key[entry])))


@dataclass(frozen=True)
class Meetings:
    """Pairs of a group or cluster on one side and one on the other."""

    one: Side
    these: Ints
    other: Side
    those: Ints

    def clash(self, decisive_tiers: Iterable[int], vetoes: Vetoes, tier: int | None) -> Mask:
        """Whether they may not become one at this tier."""
        clashes = self.differ(decisive_tiers)
        if vetoes.apply_at(tier):
            meeting, left, right = self.member_pairs()
            clashes[meeting[vetoes.by_unique(left, right) | vetoes.by_unless(left, right, tier)]] = True
        return clashes

    def differ(self, tiers: Iterable[int]) -> Mask:
        """Whether both have one of the tiers, and share no key at it."""
        differs = np.zeros(len(self.these), bool)
        for tier in tiers:
            is_apart = differ(self.one.keys, self.these, self.other.keys, self.those, tier)
            if tier in self.one.member_keys.several:
                ours = self.one.key_sets(tier, self.these)
                theirs = self.other.key_sets(tier, self.those)
                codes = encoding.combine([np.append(ours.owner, theirs.owner), np.append(ours.key, theirs.key)])
                is_apart[ours.owner[groups.among(codes[: len(ours.key)], codes[len(ours.key) :])]] = False
            differs |= is_apart
        return differs

    def member_pairs(self) -> tuple[Ints, Ints, Ints]:
        """Each member of the one beside each of the other, after the position of their meeting."""
        meeting, left = pairs.with_equal_codes(self.these, self.one.owner)
        again, right = pairs.with_equal_codes(self.those[meeting], self.other.owner)
        return meeting[again], left[again], right
