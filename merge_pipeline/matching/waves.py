"""Folding members into clusters, one wave at a time."""

import datetime as dt
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from merge_pipeline.columns import groups
from merge_pipeline.columns.arrays import Ints, Mask
from merge_pipeline.errors import MergeError
from merge_pipeline.matching import ids, review
from merge_pipeline.matching.candidates import Candidates, Side, find_candidates, side
from merge_pipeline.matching.clusters import Clusters, Outcome
from merge_pipeline.matching.keybook import KeyBook
from merge_pipeline.sources import keys
from merge_pipeline.sources.members import Members
from merge_pipeline.spec import Spec


class Matcher:
    """Its arrays are in order of arrival."""

    def __init__(self, spec: Spec, members: Members, day: dt.date) -> None:
        self.spec, self.members, self.day = spec, members, day
        self.book = KeyBook(spec, members)
        self.waves = [(name, tier) for name in members.sources for tier in range(len(self.book.tiers))]
        self.placed = 0
        self.cluster = np.full(members.count, -1, np.int32)
        self.tier = np.full(members.count, -1, np.int8)
        self.outcome = np.full(members.count, Outcome.KEYLESS, np.int8)
        self.holders = self.book.holders(self.cluster[:0], self.cluster[:0], 0)
        self.doubts = review.Doubts(self.book)

    def place(self, source: str, tier: int) -> dict[str, int]:
        """Place this wave, and any before it that is still waiting. Gives its rows by outcome."""
        while self.placed <= self.waves.index((source, tier)):
            self._place_wave(*divmod(self.placed, len(self.book.tiers)))
            self.placed += 1
        counts = np.bincount(self.outcome[self.book.wave(list(self.members.sources).index(source), tier)])
        return {Outcome(outcome).name.lower(): int(count) for outcome, count in enumerate(counts) if count}

    def finish(self) -> Clusters:
        """The clusters, with newly minted ids."""
        self.place(*self.waves[-1])
        keyless = np.flatnonzero(self.cluster < 0)
        self.cluster[keyless] = self.holders.shape[1] + np.arange(len(keyless))
        with ThreadPoolExecutor(1) as background:
            doubts = background.submit(self.doubts.finish, self.members, self.cluster, self.holders, self.day)
            cluster, tier, outcome = (self._in_member_order(one) for one in (self.cluster, self.tier, self.outcome))
            cluster = groups.renumber(cluster)[0]
            minted = ids.mint(self.members, cluster)
        return Clusters(self.members, cluster, tier, outcome, doubts.result(), minted)

    def _in_member_order(self, values: Ints) -> Ints:
        ordered = np.empty_like(values)
        ordered[self.book.member] = values
        return ordered

    def _place_wave(self, source: int, wave: int) -> None:
        rows = self.book.wave(source, wave)
        if not len(rows):
            return
        # Codes and clusters are both numbered roughly by first appearance, so in this order look-ups run in sequence.
        order, codes = groups.sort_by(self.book.tier_codes[wave][rows])
        rows, group = rows[0] + order, np.cumsum(np.diff(codes, prepend=codes[0]) > 0, dtype=np.int32)
        self._refuse_crowded_key(rows, group, wave)
        holders = self.book.holders(rows, group, int(group[-1]) + 1)
        target, claimed_at = self._claim(holders)

        founders = np.flatnonzero(target < 0)
        outcome = np.where(target >= 0, Outcome.JOINED, np.where(claimed_at >= 0, Outcome.AMBIGUOUS, Outcome.FOUNDED))
        target[founders] = self.holders.shape[1] + np.arange(len(founders))
        self.holders = np.hstack([self.holders, holders[:, founders]])
        self.cluster[rows] = target[group]
        self.tier[rows] = np.where(claimed_at >= 0, claimed_at, np.int8(wave))[group]
        self.outcome[rows] = outcome.astype(np.int8)[group]

    def _claim(self, holders: Ints) -> tuple[Ints, Ints]:
        """For each group, the cluster that it joins and the tier that claims it, or -1."""
        target, claimed_at = np.full(holders.shape[1], -1, np.int32), np.full(holders.shape[1], -1, np.int8)
        tried = np.zeros(holders.shape[1], bool)
        for tier in range(len(self.book.tiers) if self.holders.size else 0):
            arrivals = side(self.book, holders, tier)
            has_tier = arrivals.key[0] >= 0
            if not has_tier.any():
                continue
            clusters = side(self.book, self.holders, tier)
            self._note_bridges(arrivals.where(has_tier & (target >= 0)), target, clusters, tier)
            may_try = claimed_at < 0 if self.spec.merge.fall_through else ~tried
            tried |= has_tier
            found = find_candidates(self.book, arrivals.where(has_tier & may_try), clusters, tier)
            joins = (found.count == 1) & (np.append(found.suitors, 0)[found.example] == 1)
            self._note("ambiguous", tier, found, (found.count > 0) & ~joins)
            claimed_at[found.groups.index[found.count > 0]] = tier
            joiners, joined = found.groups.index[joins], found.clusters.index[found.example[joins]]
            target[joiners] = joined
            # At once, so that a lower tier cannot bring a second, different key into the same cluster.
            for ours, theirs in zip(self.holders, holders, strict=True):
                ours[joined] = np.minimum(ours[joined], theirs[joiners])
        return target, claimed_at

    def _note_bridges(self, joined: Side, target: Ints, clusters: Side, tier: int) -> None:
        """Groups that a higher tier has placed, and that this tier would have put elsewhere."""
        if not len(joined.index):
            return
        code, held = joined.key[0], clusters.key[0]
        held_elsewhere = groups.tally(held, groups.size(code, held))[code] > (held[target[joined.index]] == code)
        found = find_candidates(self.book, joined.where(held_elsewhere), clusters, tier)
        own = self.holders[:, target[found.groups.index]]
        fits_own = (self.book.key(own, tier) == found.groups.key).all(axis=0)
        for higher in range(tier):
            ours, theirs = self.book.key(joined.holders[:, found.groups.index], higher), self.book.key(own, higher)
            fits_own &= (ours[0] < 0) | (theirs[0] < 0) | (ours == theirs).all(axis=0)
        self._note("bridge", tier, found, found.count > fits_own)

    def _note(self, kind: str, tier: int, found: Candidates, doubtful: Mask) -> None:
        if doubtful.any():
            self.doubts.add_rivals(kind, tier, found.groups.where(doubtful), found.clusters.where(found.suitors > 0))

    def _refuse_crowded_key(self, rows: Ints, group: Ints, tier: int) -> None:
        sizes, limit = np.bincount(group), self.spec.merge.max_rows_per_key
        if sizes.max() > limit:
            example = self.members.take(self.book.member[rows[group == sizes.argmax()][:1]])
            fields = self.book.tiers[tier].fields
            raise MergeError(
                f"source '{example.source_names()[0]}' has {sizes.max():,} rows with the key "
                f"{keys.describe(fields, example.column)[0]}, and the limit is {limit:,}. If it is a placeholder, list "
                f"it in fields.{fields[0]}.placeholders or .null_values. If it is real, raise merge.max_rows_per_key."
            )
