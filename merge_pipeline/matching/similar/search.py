"""The rows of a similarity tier, and which pairs of them are worth scoring. No cluster and no override has a say."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from merge_pipeline.columns import encoding, groups, lookup, pairs
from merge_pipeline.columns.arrays import NONE, Ints
from merge_pipeline.matching.review.items import ReviewItems
from merge_pipeline.matching.similar import blocking
from merge_pipeline.matching.similar.neighbours import nearest_pairs, nearest_records
from merge_pipeline.matching.similar.rows import ComparedRows
from merge_pipeline.matching.vetoes import unique_sources
from merge_pipeline.sources.members import Members
from merge_pipeline.spec import Spec
from merge_pipeline.spec.merge import SimilarTier

_PAIRS_LEARNED_FROM = 1_000_000


@dataclass(frozen=True)
class Search:
    """It gives each pair of rows once, with the lower row first."""

    tier: SimilarTier
    rows: ComparedRows
    unique: Ints  # a code for each row of a unique source, and otherwise NONE
    blocks: list[Ints]  # for each of `block_on`, the block of each place, or NONE

    @classmethod
    def of(cls, spec: Spec, tier: SimilarTier, members: Members, review: ReviewItems) -> "Search":
        """`review` is told of the blocks that are too large."""
        rows = ComparedRows.of(spec, tier, members)
        unique = np.full(rows.count, NONE, np.int32)
        if (of_members := unique_sources(spec, members)) is not None:
            unique = groups.greatest(rows.row, of_members[rows.member], rows.count, NONE)
        return cls(tier, rows, unique, blocking.blocks(spec, members, tier, rows, review))

    @cached_property
    def pairs_by_fields(self) -> tuple[Ints, Ints]:
        """Those within a unique source are wanted too, since they show what strangers look like."""
        return self._in_blocks(np.full(self.rows.count, NONE)) if self.blocks else nearest_records(self.rows)

    def pairs_by_text(self) -> tuple[Ints, Ints]:
        apart = self.rows.source if self.rows.has_several_sources else np.full(self.rows.count, NONE)
        return self._in_blocks(apart) if self.blocks else nearest_pairs(self.rows, apart)

    def sample(self) -> tuple[Ints, Ints, int]:
        """Of `pairs_by_fields`: those whose lower row is one in every so many, and how many that is.

        With blocks, they are found without the others, which may be too many for one machine.
        """
        row, blocks = self._entries()
        sizes = [np.bincount(block[block != NONE]) for block in blocks]
        count = sum(int((one * (one - 1)).sum()) // 2 for one in sizes) if blocks else len(self.pairs_by_fields[0])
        stride = -(-count // _PAIRS_LEARNED_FROM) or 1
        if stride == 1 or not blocks:
            left, right = self.pairs_by_fields
        else:
            chosen = np.flatnonzero(row % stride == 0)
            ours, theirs = np.hstack([pairs.with_equal_codes(block[chosen], block) for block in blocks])
            left, right = pairs.distinct(row[chosen[ours]], row[theirs])
        is_chosen = (left % stride == 0) & (left < right)
        return left[is_chosen], right[is_chosen], stride

    def _in_blocks(self, apart: Ints) -> tuple[Ints, Ints]:
        row, blocks = self._entries()
        left, right = np.sort(row[np.stack(blocking.pairs_in_blocks(blocks, apart[row]))], axis=0)
        return pairs.distinct(left[left != right], right[left != right])

    def _entries(self) -> tuple[Ints, list[Ints]]:
        """The places' rows and blocks, without those places that repeat another in both."""
        row = self.rows.row
        twins = np.flatnonzero(np.bincount(row)[row] > 1)
        kinds = encoding.combine([row[twins], *(block[twins] + 1 for block in self.blocks)])
        repeats = twins[lookup.place_among_equals(kinds) > 0]
        return np.delete(row, repeats), [np.delete(block, repeats) for block in self.blocks]
