"""`block_on`: the pairs of rows that agree on a blocking key."""

from collections.abc import Iterator

import numpy as np

from merge_pipeline.columns import encoding, groups
from merge_pipeline.columns.arrays import NONE, Floats, Ints, Mask
from merge_pipeline.fields.types.coordinates import Point
from merge_pipeline.matching.review.items import ReviewItems
from merge_pipeline.matching.similar.rows import ComparedRows
from merge_pipeline.matching.similar.threshold import ThresholdScorer
from merge_pipeline.sources import keys
from merge_pipeline.sources.members import Members
from merge_pipeline.spec import Spec
from merge_pipeline.spec.merge import SimilarTier
from merge_pipeline.spec.review_kinds import OVERSIZED_BLOCK

_ROWS_AT_ONCE = 20_000  # few enough that their codes and texts stay in the processor's cache
_PAIRS_AT_ONCE = 100_000


def blocks(spec: Spec, members: Members, tier: SimilarTier, rows: ComparedRows, review: ReviewItems) -> list[Ints]:
    """For each blocking key, the block of each place, or NONE. An oversized one is reported and left out."""
    chosen = rows.member
    compared = {field.name: field for field in rows.fields if not isinstance(field.kind, Point)}

    def codes_of(field: str) -> Ints:
        if field in compared:
            return compared[field].codes[rows.row]
        return keys.field_codes(spec, [field], lambda name: members.column(name).take(chosen), len(chosen))[field]

    all_codes = []
    for fields in tier.block_on:
        codes = encoding.combine([codes_of(field) for field in fields]).copy()
        oversized = np.flatnonzero(groups.tally(codes, groups.size(codes))[codes] > tier.max_block_size)
        review.add(OVERSIZED_BLOCK, "+".join(fields), codes[oversized], chosen[oversized])
        codes[oversized] = NONE
        all_codes.append(codes)
    return all_codes


def share_a_block(all_blocks: list[Ints], left: Ints, right: Ints) -> Mask:
    return np.logical_or.reduce([(block[left] == block[right]) & (block[left] != NONE) for block in all_blocks])


def pairs_in_blocks(all_blocks: list[Ints], apart: Ints) -> tuple[Ints, Ints]:
    """Rows with the same code in `apart` are never a pair, unless that is NONE."""
    found = [np.zeros((2, 0), np.int32)]
    for rows, batches in _batches(all_blocks, apart):
        found += [rows[np.stack(batch)] for batch in batches]
    left, right = np.hstack(found)
    return left, right


def likely_pairs(
    scorer: ThresholdScorer, all_blocks: list[Ints], apart: Ints, floor: float
) -> tuple[Ints, Ints, Floats]:
    """Only those that score at least `floor` are kept, so large blocks need little memory."""
    found: list[tuple[Ints, Ints, Floats]] = [(np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0))]
    for rows, batches in _batches(all_blocks, apart):
        local = scorer.for_rows(rows)
        for left, right in batches:
            scores = local.strengths(left, right, floor)
            good = (scores >= floor) & (scores > 0)
            found.append((rows[left[good]], rows[right[good]], scores[good]))
    left, right, scores = (np.concatenate(column) for column in zip(*found, strict=True))
    return left, right, scores


def _batches(all_blocks: list[Ints], apart: Ints) -> Iterator[tuple[Ints, Iterator[tuple[Ints, Ints]]]]:
    """Some whole blocks' rows at a time, with their pairs as positions among them. Each pair comes once."""
    for number, block in enumerate(all_blocks):
        rows = np.flatnonzero(groups.tally(block, groups.size(block))[block] > 1).astype(np.int32)
        order, codes = groups.sort_by(block[rows])
        for some in np.split(rows[order], np.unique(np.searchsorted(codes, codes[_ROWS_AT_ONCE::_ROWS_AT_ONCE]))):
            yield some, _pairs(block[some], [codes[some] for codes in (apart, *all_blocks[:number])])


def _pairs(codes: Ints, excluding: list[Ints]) -> Iterator[tuple[Ints, Ints]]:
    """All pairs within each run of equal codes, except those that share a code in any of `excluding`."""
    partners = np.searchsorted(codes, codes, side="right") - np.arange(len(codes)) - 1
    cuts = np.flatnonzero(np.diff(np.cumsum(partners) // _PAIRS_AT_ONCE)) + 1
    for firsts in np.split(np.arange(len(codes)), cuts):
        which, offset = groups.spread(partners[firsts])
        left = firsts[which]
        right = firsts[which] + offset + 1
        is_new = np.logical_and.reduce([(other[left] != other[right]) | (other[left] == NONE) for other in excluding])
        yield left[is_new], right[is_new]
