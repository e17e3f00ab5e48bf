"""A similarity tier on Dask.

1. One worker encodes the compared fields, and learns the weights from a sample of the pairs.
2. It cuts the blocks into pieces. Any worker finds and scores the pairs of a piece, and keeps the likely ones.
3. Those pairs connect rows just as shared keys do, so rows that could be joined go to one shard.
4. Each shard gets its rows and pairs, and clusters them as the embedded engine would.

Pieces and shards are excerpts, so they score a pair exactly as the whole day does.
"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from dask.sizeof import sizeof

from merge_pipeline.columns import groups, lookup, pairs
from merge_pipeline.columns.arrays import NONE, Floats, Ints
from merge_pipeline.fields.tokens import Lists
from merge_pipeline.matching.review.items import ReviewItems
from merge_pipeline.matching.similar.by_text import Rivals
from merge_pipeline.matching.similar.candidates import Candidates, Found, are_near, review_margin
from merge_pipeline.matching.similar.excerpt import DayCounts, Excerpt
from merge_pipeline.matching.similar.learning import Scored, by_the_better_method, field_scorer, field_weights
from merge_pipeline.matching.similar.search import Search
from merge_pipeline.matching.similar.taught import OUT_OF_REACH
from merge_pipeline.matching.similar.threshold import ThresholdScorer
from merge_pipeline.pipeline.engines.sharded.components import Links
from merge_pipeline.pipeline.engines.sharded.workers import Future, Workers
from merge_pipeline.sources.members import Members
from merge_pipeline.spec import Spec
from merge_pipeline.spec.weights import FieldWeights, TierModel

ScoredPairs = tuple[Ints, Ints, Floats]


class ShardedTier:
    """All that it has are futures, so no row passes through the run's own process."""

    def __init__(self, workers: Workers, spec: Spec, members: Members, number: int) -> None:
        self._workers = workers
        self._day = workers.start(_prepare_tier, spec, members, number)
        count = workers.result(workers.start(_count_pieces, self._day))
        scored = [workers.start(_score_piece, workers.start(_cut_piece, self._day, n)) for n in range(count)]
        self._likely = workers.finish(_gather_pairs, self._day, scored)
        self.links = workers.finish(_link_rows, self._day, self._likely)
        self.oversized = workers.finish(_list_oversized, self._day)

    def for_shards(self, component: Future, shard_of: Future, count: int) -> list[Future]:
        """What was `Found` for each."""
        split = self._workers.finish(_split_by_shard, self._day, self._likely, self.links, component, shard_of, count)
        return [self._workers.finish(_cut_for_shard, self._day, self._likely, split, n) for n in range(count)]


@dataclass(frozen=True)
class WholeDay:
    search: Search
    oversized: pa.Table  # review items
    frozen: TierModel | None
    weights: FieldWeights | None  # none, with a threshold or for titles
    counts: DayCounts
    pieces: list[tuple[int, Ints]]  # for each, the number of its blocking key, and its places


@dataclass(frozen=True)
class Piece:
    search: Search
    day_row: Ints  # for each of its rows
    weights: FieldWeights | None
    is_taught: bool


@dataclass(frozen=True)
class Likely:
    """The pairs of rows that may be joined or listed."""

    left: Ints
    right: Ints
    candidates: Candidates | None  # the same pairs. A shard finds those of a threshold again
    counts: DayCounts | None = None  # for titles, which need more of them


@dataclass(frozen=True)
class Split:
    places: Lists  # for each shard
    pairs: Lists
    position: Ints  # for each member, in its shard


def _prepare_tier(spec: Spec, members: Members, number: int) -> WholeDay:
    tier = spec.merge.similar_tiers[number - len(spec.merge.tiers)]
    review = ReviewItems()
    search = Search.of(spec, tier, members, review)
    frozen = spec.frozen_models.get(number)
    weights = None if tier.threshold else field_weights(search, frozen)
    pieces = [
        (key, places)
        for key, block in enumerate(search.blocks if weights or tier.threshold else ())
        for places in _whole_blocks(block, spec.engine.shard_rows)
    ]
    counts = DayCounts.of(search.rows, frozen)
    return WholeDay(_without_working(search), review.table(), frozen, weights, counts, pieces)


def _without_working(search: Search) -> Search:
    """A copy has none of what learning derived from the values, which takes more memory than they do."""
    fields = [dataclasses.replace(one, values=dataclasses.replace(one.values)) for one in search.rows.fields]
    return dataclasses.replace(search, rows=dataclasses.replace(search.rows, fields=fields))


def _whole_blocks(block: Ints, most_pairs: int) -> list[Ints]:
    """The places of some blocks at a time. Those that are alone in theirs are left out."""
    sizes = groups.tally(block, groups.size(block))
    paired = np.flatnonzero(sizes[block] > 1)
    piece = np.cumsum(sizes * sizes * (sizes > 1) // 2) // most_pairs
    places, piece = groups.sort_by(piece[block[paired]], paired)
    return np.split(places, np.flatnonzero(np.diff(piece)) + 1) if len(places) else []


def _count_pieces(day: WholeDay) -> int:
    return len(day.pieces)


def _list_oversized(day: WholeDay) -> pa.Table:
    return day.oversized


def _excerpt(search: Search, places: Ints, blocks: Sequence[Ints], counts: DayCounts) -> tuple[Search, Ints]:
    """And the day's row for each of its own."""
    day_row = np.unique(search.rows.row[places])
    own_blocks = [np.unique(np.append(NONE, block[places]), return_inverse=True)[1][1:] - 1 for block in blocks]
    rows = Excerpt.of_places(search.rows, places, counts)
    return Search(search.tier, rows, search.unique[day_row], [one.astype(np.int32) for one in own_blocks]), day_row


def _cut_piece(day: WholeDay, number: int) -> Piece:
    key, places = day.pieces[number]
    search, day_row = _excerpt(day.search, places, [day.search.blocks[key]], day.counts)
    return Piece(search, day_row, day.weights, bool(day.frozen and day.frozen.taught))


def _score_piece(piece: Piece) -> ScoredPairs:
    tier, rows = piece.search.tier, piece.search.rows
    left, right = piece.search.pairs_by_fields
    if piece.weights:
        strengths = field_scorer(tier, rows, piece.weights).strengths(left, right)
        is_kept = are_near(tier, strengths) | (piece.is_taught & (strengths > OUT_OF_REACH))
    else:
        scorer = ThresholdScorer.of(tier, tier.threshold or 1, rows)
        strengths = scorer.strengths(left, right, floor := scorer.cut - review_margin(tier))
        is_kept = (strengths >= floor) & (strengths > 0)
    return piece.day_row[left[is_kept]], piece.day_row[right[is_kept]], strengths[is_kept]


def _gather_pairs(day: WholeDay, scored: Sequence[ScoredPairs]) -> Likely:
    """A pair of titles is judged beside all its rivals, so those are scored here."""
    search, tier = day.search, day.search.tier
    none = (np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0))
    left, right, strengths = (np.concatenate(column) for column in zip(none, *scored, strict=True))
    _, once = pairs.numbered(left, right)  # two rows may share several blocks
    if tier.threshold:
        return Likely(left[once], right[once], None)
    scorer = field_scorer(tier, search.rows, day.weights) if day.weights else None
    by_fields = Scored(scorer, left[once], right[once], strengths[once]) if scorer else None
    found = Candidates.of(
        by_the_better_method(search, day.frozen, by_fields), tier, day.frozen.taught if day.frozen else None
    )
    if not found.model.by_text:
        return Likely(found.left, found.right, found)
    rivals = Rivals.among(search.rows, found.left, found.right)
    near = are_near(tier, found.strengths)
    found = Candidates(found.model, found.left[near], found.right[near], found.strengths[near], rivals)
    return Likely(found.left, found.right, found, DayCounts.of(search.rows, found.model))


def _link_rows(day: WholeDay, likely: Likely) -> Links:
    """A row's members stay together, unless none of them is in a block, as where all its fields are empty."""
    rows = day.search.rows
    is_in_a_block = np.logical_or.reduce([block != NONE for block in day.search.blocks])
    twins = np.flatnonzero((rows.row[1:] == rows.row[:-1]) & groups.among(rows.row[1:], rows.row[is_in_a_block]))
    ours = np.append(rows.first_place[likely.left], twins)
    theirs = np.append(rows.first_place[likely.right], twins + 1)
    return rows.member[ours], rows.member[theirs]


def _split_by_shard(day: WholeDay, likely: Likely, links: Links, component: Ints, shard_of: Ints, count: int) -> Split:
    """The tier has nothing to do in a component without a link of its own, so those rows are left out."""
    rows = day.search.rows
    places = np.flatnonzero(groups.among(component[rows.member], component[links[0]]))
    of_pairs = shard_of[rows.member[rows.first_place[likely.left]]]
    return Split(
        Lists.of(shard_of[rows.member[places]], places, count),
        Lists.of(of_pairs, np.arange(len(of_pairs)), count),
        lookup.place_among_equals(shard_of),
    )


def _cut_for_shard(day: WholeDay, likely: Likely, split: Split, shard: int) -> Found:
    search, day_row = _excerpt(day.search, split.places[shard], day.search.blocks, likely.counts or day.counts)
    rows = dataclasses.replace(search.rows, member=split.position[search.rows.member])
    search = dataclasses.replace(search, rows=rows)
    if not (found := likely.candidates):
        return Found(search, None)
    own = split.pairs[shard]
    left, right = np.searchsorted(day_row, [found.left[own], found.right[own]]).astype(np.int32)
    rivals = found.rivals.within(day_row) if found.rivals else None
    return Found(search, Candidates(found.model, left, right, found.strengths[own], rivals))


@sizeof.register((WholeDay, Piece, Found))
def _bytes_in(holder: WholeDay | Piece | Found) -> int:
    """Roughly. Dask would take them for tiny, and copy a whole day to any worker that is idle."""
    rows = holder.search.rows
    of_values = sum(3 * field.values.texts.nbytes for field in rows.fields)
    return int(of_values + 4 * len(rows.row) * (5 + 2 * len(rows.fields) + len(holder.search.blocks)))
