"""What forbids two groups or clusters to become one: a decisive key that differs, `unique`, or the tier's veto.

A tier's veto is its `unless`. One with an email or a phone also vetoes rows whose names are plainly different.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays, encoding, groups, pairs
from merge_pipeline.columns.arrays import NONE, Ints, Mask
from merge_pipeline.columns.taking import take
from merge_pipeline.fields.names import plainly_differ
from merge_pipeline.matching.exact.key_table import KeyTable, differ
from merge_pipeline.matching.exact.member_keys import MemberKeys
from merge_pipeline.records.tables import LAST_SEEN, MISSING
from merge_pipeline.sources.keys import KeySets
from merge_pipeline.sources.members import Members
from merge_pipeline.sources.strangers import whole_names
from merge_pipeline.spec import Spec
from merge_pipeline.spec.expressions.computing import as_test, on_pairs
from merge_pipeline.spec.expressions.syntax import names_in


class Vetoes:
    def __init__(self, spec: Spec, members: Members) -> None:
        self.spec = spec
        self.unique_source = unique_sources(spec, members)
        names = {name for tier in spec.merge.match_on if tier.unless for name in names_in(tier.unless)}
        self._columns = {name: members.column(LAST_SEEN if name == "last_seen" else name) for name in names}
        self._names = whole_names(spec, members.column) if spec.name_fields else pa.nulls(0)
        for tier in range(len(spec.merge.match_on)):  # a fault of the spec must show on a day without a pair too
            self._by_unless(np.zeros(0, np.int32), np.zeros(0, np.int32), tier)

    def apply_at(self, tier: int | None) -> bool:
        has_a_veto = tier is not None and (self.spec.merge.match_on[tier].unless or self.spec.vetoes_strangers(tier))
        return bool(has_a_veto or self.unique_source is not None)

    def by_unique(self, left: Ints, right: Ints) -> Mask:
        """For pairs of members."""
        if (source := self.unique_source) is None:
            return np.zeros(len(left), bool)
        return (source[left] != NONE) & (source[left] == source[right])

    def by_tier(self, left: Ints, right: Ints, tier: int | None) -> Mask:
        """For pairs of members."""
        is_vetoed = self._by_unless(left, right, tier)
        if tier is not None and self.spec.vetoes_strangers(tier):
            is_vetoed |= plainly_differ(self._names.take(left), self._names.take(right))
        return is_vetoed

    def _by_unless(self, left: Ints, right: Ints, tier: int | None) -> Mask:
        """Either row may be `a`. Where the expression fails there is doubt, and doubt never joins."""
        if tier is None or not (sql := self.spec.merge.match_on[tier].unless):
            return np.zeros(len(left), bool)
        location = ("merge", "match_on", tier, "unless")
        a = np.append(left, right)
        b = np.append(right, left)

        def column(rows: Ints, name: str) -> pa.Array:
            return take(self._columns[name], rows)

        result = on_pairs(self.spec, location, sql, partial(column, a), partial(column, b), len(a))
        is_vetoed = arrays.mask(as_test(self.spec, location, result).values) | result.has_failed
        return is_vetoed[: len(left)] | is_vetoed[len(left) :]


def unique_sources(spec: Spec, members: Members) -> Ints | None:
    """For each member of a unique source's latest snapshot, a number for that source. For the others, NONE."""
    is_unique = np.array([source.unique for source in spec.sources])
    if not is_unique.any():
        return None
    is_counted = is_unique[members.source] & ~arrays.mask(members.column(MISSING))
    return np.where(is_counted, members.source_names.indices.to_numpy(), NONE)


@dataclass(frozen=True)
class Side:
    """Groups or clusters as sets of members, for the questions that one key for each cannot answer."""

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
            clashes[meeting[vetoes.by_unique(left, right) | vetoes.by_tier(left, right, tier)]] = True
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
