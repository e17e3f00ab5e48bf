"""The pairs of rows that are worth scoring: those that agree on a blocking key."""

import functools
from collections.abc import Iterator

import numpy as np

from merge_pipeline.columns import encoding, groups
from merge_pipeline.columns.arrays import Ints, Mask
from merge_pipeline.matching.review_items import ReviewItems
from merge_pipeline.matching.scoring import Scorer, Scores
from merge_pipeline.members import keys
from merge_pipeline.members.members import Members
from merge_pipeline.spec import Spec
from merge_pipeline.spec.tiers import SimilarTier

_ROWS_AT_ONCE = 20_000  # few enough that their codes and texts stay in the processor's cache
_PAIRS_AT_ONCE = 100_000


def blocks(spec: Spec, tier: SimilarTier, members: Members, eligible: Mask, review: ReviewItems) -> list[Ints]:
    """For each blocking key, each member's block, or -1. An oversized block is reported and left out."""
    codes_of = functools.cache(lambda field: encoding.encode(keys.comparable(members.column(field), spec.field(field))))
    all_codes = []
    for fields in tier.block_on:
        codes = np.where(eligible, encoding.combine([codes_of(field) for field in fields]), -1)
        oversized = np.flatnonzero(groups.tally(codes, groups.size(codes))[codes] > tier.max_block_size)
        review.add("oversized_block", "+".join(fields), codes[oversized], oversized)
        codes[oversized] = -1
        all_codes.append(codes)
    return all_codes


def likely_pairs(scorer: Scorer, all_blocks: list[Ints], cluster: Ints, floor: float) -> tuple[Ints, Ints, Scores]:
    """Members of different clusters that share a block and score at least `floor`. Each pair is scored once."""
    found = [(np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0, np.float32))]
    for number, block in enumerate(all_blocks):
        for rows in _whole_blocks(block):
            local, ours, earlier = scorer.for_rows(rows), cluster[rows], [codes[rows] for codes in all_blocks[:number]]
            for left, right in _pairs(block[rows]):
                is_new = ours[left] != ours[right]
                for codes in earlier:
                    is_new &= (codes[left] != codes[right]) | (codes[left] < 0)
                left, right = left[is_new], right[is_new]
                scores = local.score(left, right, floor)
                good = (scores >= floor) & (scores > 0)
                found.append((rows[left[good]], rows[right[good]], scores[good]))
    left, right, scores = (np.concatenate(column) for column in zip(*found, strict=True))
    return left, right, scores


def _whole_blocks(block: Ints) -> list[Ints]:
    rows = np.flatnonzero(groups.tally(block, groups.size(block))[block] > 1).astype(np.int32)
    order, codes = groups.sort_by(block[rows])
    return np.split(rows[order], np.unique(np.searchsorted(codes, codes[_ROWS_AT_ONCE::_ROWS_AT_ONCE])))


def _pairs(codes: Ints) -> Iterator[tuple[Ints, Ints]]:
    """All pairs within each run of equal codes, a batch at a time."""
    partners = np.searchsorted(codes, codes, side="right") - np.arange(len(codes)) - 1
    cuts = np.flatnonzero(np.diff(np.cumsum(partners) // _PAIRS_AT_ONCE)) + 1
    for firsts in np.split(np.arange(len(codes)), cuts):
        which, offset = groups.spread(partners[firsts])
        yield firsts[which], firsts[which] + offset + 1
