"""Which clusters a group could join at one tier.

Pairs are counted and never listed: a key that 100,000 rows share costs no more than 100,000 keys.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from merge_pipeline.columns import encoding, groups
from merge_pipeline.columns.arrays import Ints, Mask
from merge_pipeline.matching.keybook import KeyBook


@dataclass(frozen=True)
class Side:
    """Groups or clusters, each with its key at the tier."""

    holders: Ints
    index: Ints
    key: Ints

    def where(self, keep: Mask) -> "Side":
        chosen = np.flatnonzero(keep)
        return self if len(chosen) == len(keep) else Side(self.holders, self.index[chosen], self.key[:, chosen])

    def sharing_a_key_with(self, other: "Side") -> "Side":
        shared = [groups.among(mine, theirs) for mine, theirs in zip(self.key, other.key, strict=True)]
        return self.where(np.logical_and.reduce(shared))


@dataclass(frozen=True)
class Candidates:
    groups: Side
    clusters: Side
    count: Ints  # for each group
    example: Ints  # for each group, the last of its candidates, as a position in `clusters`
    suitors: Ints  # for each cluster, how many groups have it as a candidate

    @property
    def is_mutual(self) -> Mask:
        """For each group, whether it and a cluster are each other's only candidate."""
        return (self.count == 1) & (np.append(self.suitors, 0)[self.example] == 1)


def side(book: KeyBook, holders: Ints, tier: int) -> Side:
    return Side(holders, np.arange(holders.shape[1], dtype=np.int32), book.key(holders, tier))


def find_candidates(book: KeyBook, seekers: Side, clusters: Side, tier: int, prefiltered: bool = False) -> Candidates:
    """Clusters with the same key, except those that differ from the group at a higher, decisive tier that both have."""
    if not prefiltered:
        clusters = clusters.sharing_a_key_with(seekers)
        seekers = seekers.sharing_a_key_with(clusters)
    found = Candidates(
        seekers,
        clusters,
        count=np.zeros(len(seekers.index), np.int32),
        example=np.full(len(seekers.index), -1, np.int32),
        suitors=np.zeros(len(clusters.index), np.int32),
    )
    ours, theirs = (_higher_keys(book, one, tier) for one in (seekers, clusters))
    # Once it is fixed which higher tiers each side has, fitting is plain equality on the tiers that both have.
    for (we_have, we), (they_have, they) in itertools.product(
        _by_tiers_held(ours, len(seekers.index)), _by_tiers_held(theirs, len(clusters.index))
    ):
        compared = [(seekers.key, clusters.key), *((ours[higher], theirs[higher]) for higher in we_have & they_have)]
        codes = encoding.combine(np.vstack([np.hstack([left[:, we], right[:, they]]) for left, right in compared]))
        our_codes, their_codes, size = codes[: len(we)], codes[len(we) :], groups.size(codes)
        found.count[we] += groups.tally(their_codes, size)[our_codes]
        found.suitors[they] += groups.tally(our_codes, size)[their_codes]
        found.example[we] = np.maximum(found.example[we], groups.greatest(their_codes, they, size, -1)[our_codes])
    return found


def _higher_keys(book: KeyBook, one: Side, tier: int) -> dict[int, Ints]:
    return {higher: book.key(one.holders[:, one.index], higher) for higher in book.decisive(tier)}


def _by_tiers_held(keys: dict[int, Ints], count: int) -> list[tuple[set[int], Ints]]:
    bits = np.zeros(count, np.int32)
    for tier, key in keys.items():
        bits |= (key[0] >= 0).astype(np.int32) << tier
    return [
        ({tier for tier in keys if held >> tier & 1}, np.flatnonzero(bits == held).astype(np.int32))
        for held in (np.unique(bits) if keys else [0])
    ]
