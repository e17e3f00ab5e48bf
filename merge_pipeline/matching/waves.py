"""Placing one wave: a source's rows that have the same best tier."""

import dataclasses

import numpy as np

from merge_pipeline.columns import groups
from merge_pipeline.columns.arrays import Ints, Mask
from merge_pipeline.errors import MergeError
from merge_pipeline.matching.candidates import Candidates, Side, find_candidates, side
from merge_pipeline.matching.clusters import Outcome
from merge_pipeline.matching.placement import Placement
from merge_pipeline.sources import keys


class Wave:
    def __init__(self, placement: Placement, source: int, tier: int) -> None:
        self.placement, self.book, self.tier = placement, placement.book, tier
        rows = self.book.wave(source, tier)
        # Codes and clusters are both numbered roughly by first appearance, so in this order look-ups run in sequence.
        order, codes = groups.sort_by(self.book.tier_codes[tier][rows])
        self.rows, self.group = rows[:1] + order, np.cumsum(np.diff(codes, prepend=codes[:1]) > 0, dtype=np.int32)
        self._refuse_crowded_key()
        count = groups.size(self.group[-1:])
        self.holders = self.book.holders(self.rows, self.group, count)
        # For each group:
        self.target: Ints = np.full(count, -1, np.int32)
        self.claimed_at = np.full(count, -1, np.int8)
        self.outcome = np.full(count, Outcome.FOUNDED, np.int8)
        # For each tier, the groups that may be ambiguous or bridges there:
        self.unsure: list[tuple[int, Candidates]] = []
        self.bridges: list[tuple[int, Candidates, Mask]] = []

    def arrivals(self, tier: int) -> Side:
        """The groups that have the tier."""
        everyone = side(self.book, self.holders, tier)
        return everyone.where(everyone.key[0] >= 0)

    def may_try(self, arrivals: Side, tier: int) -> Side:
        is_free = self.claimed_at[arrivals.index] < 0
        for higher in range(0 if self.placement.spec.merge.fall_through else tier):
            is_free &= self.book.key(self.holders[:, arrivals.index], higher)[0] < 0
        return arrivals.where(is_free)

    def claim(self) -> None:
        for tier in range(len(self.book.tiers) if self.placement.count else 0):
            if len((arrivals := self.arrivals(tier)).index):
                clusters = side(self.book, self.placement.holders, tier)
                self._look_for_bridges(arrivals.where(self.target[arrivals.index] >= 0), clusters, tier)
                found = find_candidates(self.book, self.may_try(arrivals, tier), clusters, tier)
                self.settle(found, found.is_mutual, tier, Outcome.JOINED)

    def settle(self, found: Candidates, joins: Mask, tier: int, outcome: Outcome) -> None:
        """The tier claims every group with a candidate. Those that do not join are ambiguous."""
        claimed = found.groups.index[found.count > 0]
        self.claimed_at[claimed], self.outcome[claimed] = tier, Outcome.AMBIGUOUS
        self.join(found.groups.index[joins], found.clusters.index[found.example[joins]], outcome)
        if np.count_nonzero(joins) < len(claimed):
            self.unsure.append((tier, found))

    def join(self, joiners: Ints, clusters: Ints, outcome: Outcome) -> None:
        """Clusters take on keys at once, so that a lower tier cannot bring a second, different one into them."""
        self.target[joiners], self.outcome[joiners] = clusters, outcome
        for ours, theirs in zip(self.placement.holders, self.holders, strict=True):
            np.minimum.at(ours, clusters, theirs[joiners])

    def close(self) -> None:
        """Every group that joined nothing founds a cluster."""
        placement = self.placement
        for tier, found in self.unsure:
            self._note("ambiguous", tier, found, (found.count > 0) & (self.target[found.groups.index] < 0))
        for tier, found, is_bridge in self.bridges:
            self._note("bridge", tier, found, is_bridge)
        founders = np.flatnonzero(self.target < 0)
        self.target[founders] = placement.found(self.holders[:, founders])
        placement.cluster[self.rows] = self.target[self.group]
        placement.tier[self.rows] = np.where(self.claimed_at >= 0, self.claimed_at, np.int8(self.tier))[self.group]
        placement.outcome[self.rows] = self.outcome[self.group]

    def _look_for_bridges(self, joined: Side, clusters: Side, tier: int) -> None:
        """Groups that a higher tier has placed, and that this tier would have put elsewhere."""
        if not len(joined.index):
            return
        code, held = joined.key[0], clusters.key[0]
        is_held_elsewhere = groups.tally(held, groups.size(code, held))[code] > (
            held[self.target[joined.index]] == code
        )
        found = find_candidates(self.book, joined.where(is_held_elsewhere), clusters, tier)
        ours, own = self.holders[:, found.groups.index], self.placement.holders[:, self.target[found.groups.index]]
        fits_own = (self.book.key(own, tier) == found.groups.key).all(axis=0) & ~self.book.differ(ours, own, tier)
        if (is_bridge := found.count > fits_own).any():
            self.bridges.append((tier, dataclasses.replace(found, count=found.count - fits_own), is_bridge))

    def _note(self, kind: str, tier: int, found: Candidates, doubtful: Mask) -> None:
        if doubtful.any():
            self.placement.doubts.add_rivals(
                kind, tier, found.groups.where(doubtful), found.clusters.where(found.suitors > 0)
            )

    def _refuse_crowded_key(self) -> None:
        sizes, limit = np.bincount(self.group), self.placement.spec.merge.max_rows_per_key
        if sizes.max(initial=0) > limit:
            example = self.placement.members.take(self.book.member[self.rows[self.group == sizes.argmax()][:1]])
            spec, fields = self.placement.spec, self.book.tiers[self.tier].fields
            key = keys.describe(fields, lambda name: keys.masked(spec, name, example.column(name)))[0]
            raise MergeError(
                f"source '{example.source_names[0]}' has {sizes.max():,} rows with the key "
                f"{key}, and the limit is {limit:,}. If it is a placeholder, list "
                f"it in fields.{fields[0]}.placeholders or .null_values. If it is real, raise merge.max_rows_per_key."
            )
