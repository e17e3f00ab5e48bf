"""A similarity tier: finding the pairs that are worth a look, scoring them, and listing the doubtful ones."""

import numpy as np

from merge_pipeline.columns import lookup, pairs
from merge_pipeline.columns.arrays import Floats, Ints
from merge_pipeline.matching.evidence import evidence_table
from merge_pipeline.matching.placement import Placement
from merge_pipeline.matching.separating import separated_members
from merge_pipeline.matching.similar import blocking
from merge_pipeline.matching.similar.by_text import Rivals
from merge_pipeline.matching.similar.candidates import Candidates, Found, are_near, review_margin, version_of
from merge_pipeline.matching.similar.learning import score_candidates, scorer_for
from merge_pipeline.matching.similar.linkage import Linkage
from merge_pipeline.matching.similar.neighbours import nearest_pairs
from merge_pipeline.matching.similar.rows import ComparedRows
from merge_pipeline.matching.similar.scorer import ByPlace, Scorer
from merge_pipeline.matching.similar.search import Search
from merge_pipeline.matching.similar.threshold import ThresholdScorer
from merge_pipeline.spec.merge import SimilarTier
from merge_pipeline.spec.review_kinds import CLOSE_RIVAL, NEAR_MISS
from merge_pipeline.steps import Context

ROWS_WORTH_A_CACHE = 5000


def match_similar(
    context: Context, placement: Placement, tier: SimilarTier, number: int, found: Found | None = None
) -> None:
    """A shard is handed what has been `found` for it, and so is each taught model that is tried."""
    found = found or _find(context, placement, tier, number)
    rows = found.search.rows
    in_order = rows.place_order(placement.cluster)
    member = rows.member[in_order]
    blocks = [block[in_order] for block in found.search.blocks]
    cluster = placement.cluster[member]
    if found.candidates:
        placement.models.append(found.candidates.model)
        scorer, left, right, strengths = _learned_pairs(tier, rows, blocks, found.candidates)
    else:
        scorer, left, right, strengths = _measured_pairs(found.search, blocks, cluster)

    is_separated = np.isin(member, separated_members(placement.spec, placement.members, placement.day))
    is_near = scorer.scores(strengths) >= scorer.scores(np.array(scorer.cut)) - review_margin(tier)
    near = np.flatnonzero(is_near & (strengths > -np.inf) & ~is_separated[left] & ~is_separated[right])
    near = near[cluster[left[near]] != cluster[right[near]]]
    near = near[~placement.clash(cluster[left[near]], cluster[right[near]], number)]
    left = left[near]
    right = right[near]
    strengths = strengths[near]

    joined = Linkage(placement, number, member, scorer, rows.place_hashes()).join(left, right, strengths)
    listed = _list_those_left_apart(placement, tier, member, scorer, left, right, strengths)
    left = np.append(joined[0], left[listed])
    right = np.append(joined[1], right[listed])
    placement.evidence.append(evidence_table(member[left], member[right], scorer.parts(left, right)))


def _find(context: Context, placement: Placement, tier: SimilarTier, number: int) -> Found:
    search = Search.of(placement.spec, tier, placement.members, placement.review)
    if tier.threshold:
        return Found(search, None)
    frozen = placement.spec.frozen_models.get(number)

    def candidates() -> Candidates:
        return Candidates.of(score_candidates(search, frozen), tier, frozen.taught if frozen else None)

    if search.rows.count < ROWS_WORTH_A_CACHE:
        return Found(search, candidates())
    table = context.cached(f"tier{number + 1}", version_of(search), lambda: candidates().as_table())
    return Found(search, Candidates.from_table(table))


def _measured_pairs(search: Search, blocks: list[Ints], cluster: Ints) -> tuple[Scorer, Ints, Ints, Floats]:
    """Pairs of places, with their strengths, in a tier with a threshold."""
    tier, rows = search.tier, search.rows
    scorer = ThresholdScorer.of(tier, tier.threshold or 1, rows).for_rows(rows.row)
    floor = scorer.cut - review_margin(tier)
    if blocks:
        return scorer, *blocking.likely_pairs(scorer, blocks, cluster, floor)
    left, right = rows.places(*nearest_pairs(rows, search.unique))
    return scorer, left, right, scorer.strengths(left, right, floor)


def _learned_pairs(
    tier: SimilarTier, rows: ComparedRows, blocks: list[Ints], found: Candidates
) -> tuple[Scorer, Ints, Ints, Floats]:
    """The same in a tier that learns."""
    of_rows = scorer_for(tier, found.model, rows, lambda: found.rivals or Rivals.among(rows, found.left, found.right))
    by_place = ByPlace.of(of_rows, rows.row, found.left, found.right, found.strengths)
    is_near = are_near(tier, found.strengths)
    left, right = rows.places(found.left[is_near], found.right[is_near])
    if blocks:
        in_a_block = blocking.share_a_block(blocks, left, right)
        left = left[in_a_block]
        right = right[in_a_block]
    return by_place, left, right, by_place.strengths(left, right)


def _list_those_left_apart(
    placement: Placement,
    tier: SimilarTier,
    member: Ints,
    scorer: Scorer,
    left: Ints,
    right: Ints,
    strengths: Floats,
) -> Ints:
    """Each cluster's best pair with another. Gives the positions of those pairs."""
    best_first = np.lexsort((right, left, -strengths))
    one, other = (placement.cluster[member[side[best_first]]] for side in (left, right))
    first = pairs.first_between(one, other)
    first = first[~placement.are_kept_apart(one[first], other[first])]
    # A cluster's second near miss is not worth a steward's time.
    is_best = lookup.place_among_equals(np.stack([one[first], other[first]], axis=1).ravel()) == 0
    listed = best_first[first[is_best.reshape(-1, 2).any(axis=1)]]
    passes = strengths[listed] >= scorer.cut
    for kind, some in ((CLOSE_RIVAL, listed[passes]), (NEAR_MISS, listed[~passes])):
        item = np.tile(np.arange(len(some)), 2)
        members = member[np.append(left[some], right[some])]
        placement.review.add(kind, tier.label, item, members, scorer.scores(strengths[some]).astype(np.float32)[item])
    return listed
