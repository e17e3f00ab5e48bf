"""A similarity tier: finding the pairs that are worth a look, scoring them, and listing the doubtful ones."""

import functools

import numpy as np

from merge_pipeline.columns import groups, lookup, pairs
from merge_pipeline.columns.arrays import NONE, Floats, Ints
from merge_pipeline.matching.evidence import evidence_table
from merge_pipeline.matching.placement import Placement
from merge_pipeline.matching.separating import separated_members
from merge_pipeline.matching.similar import blocking
from merge_pipeline.matching.similar.candidates import Candidates, version_of
from merge_pipeline.matching.similar.learning import FindPairs, Scored, score_candidates, scorer_for
from merge_pipeline.matching.similar.linkage import Linkage
from merge_pipeline.matching.similar.neighbours import nearest_pairs
from merge_pipeline.matching.similar.rows import ComparedRows
from merge_pipeline.matching.similar.scorer import ByPlace, Scorer
from merge_pipeline.matching.similar.threshold import ThresholdScorer
from merge_pipeline.spec.merge import SimilarTier
from merge_pipeline.spec.review_kinds import CLOSE_RIVAL, NEAR_MISS
from merge_pipeline.steps import Context

ROWS_WORTH_A_CACHE = 5000
_MARGIN_OF_A_THRESHOLD = 0.05
_MARGIN_OF_A_PROBABILITY = 0.25


def match_similar(
    context: Context, placement: Placement, tier: SimilarTier, number: int, scored: Scored | None = None
) -> None:
    """`scored` saves finding and scoring the candidates again, when several taught models are tried."""
    spec = placement.spec
    members = placement.members
    rows = scored.scorer.rows if scored else ComparedRows.of(spec, tier, members, placement.cluster)
    usual_margin = _MARGIN_OF_A_THRESHOLD if tier.threshold else _MARGIN_OF_A_PROBABILITY
    margin = usual_margin if tier.review_margin is None else tier.review_margin
    scorer, left, right, strengths = _candidates(context, placement, tier, number, rows, margin, scored)

    is_separated = np.isin(rows.member, separated_members(spec, members, placement.day))
    is_near = scorer.scores(strengths) >= scorer.scores(np.array(scorer.cut)) - margin
    near = np.flatnonzero(is_near & (strengths > -np.inf) & ~is_separated[left] & ~is_separated[right])
    cluster = placement.cluster[rows.member]
    near = near[cluster[left[near]] != cluster[right[near]]]
    near = near[~placement.clash(cluster[left[near]], cluster[right[near]], number)]
    left = left[near]
    right = right[near]
    strengths = strengths[near]

    joined = Linkage(placement, number, rows.member, scorer).join(left, right, strengths)
    listed = _list_those_left_apart(placement, tier, rows, scorer, left, right, strengths)
    left = np.append(joined[0], left[listed])
    right = np.append(joined[1], right[listed])
    placement.evidence.append(evidence_table(rows.member[left], rows.member[right], scorer.parts(left, right)))


def unique_sources(placement: Placement, rows: ComparedRows) -> Ints:
    """A code for each row of a unique source, and otherwise NONE."""
    if (of_members := placement.vetoes.unique_source) is None:
        return np.full(rows.count, NONE)
    return groups.greatest(rows.row, of_members[rows.member], rows.count, NONE)


def pair_finder(rows: ComparedRows, blocks: list[Ints]) -> FindPairs:
    def rows_in_blocks(apart: Ints) -> tuple[Ints, Ints]:
        left, right = np.sort(rows.row[np.stack(blocking.pairs_in_blocks(blocks, apart[rows.row]))], axis=0)
        return pairs.distinct(left[left != right], right[left != right])

    return rows_in_blocks if blocks else functools.partial(nearest_pairs, rows)


def _candidates(
    context: Context,
    placement: Placement,
    tier: SimilarTier,
    number: int,
    rows: ComparedRows,
    margin: float,
    scored: Scored | None,
) -> tuple[Scorer, Ints, Ints, Floats]:
    """Pairs of places, with their strengths."""
    blocks = blocking.blocks(placement.spec, placement.members, tier, rows.member, placement.review)
    unique = unique_sources(placement, rows)

    if tier.threshold:
        scorer = ThresholdScorer.of(tier, tier.threshold, rows).for_rows(rows.row)
        if blocks:
            return scorer, *blocking.likely_pairs(scorer, blocks, placement.cluster[rows.member], scorer.cut - margin)
        left, right = rows.places(*nearest_pairs(rows, unique))
        return scorer, left, right, scorer.strengths(left, right, scorer.cut - margin)

    frozen = placement.spec.frozen_models.get(number)
    least_score = 0.5 - margin

    def find() -> Candidates:
        all_scored = scored or score_candidates(rows, pair_finder(rows, blocks), unique, tier, frozen)
        return Candidates.of(all_scored, tier, frozen.taught if frozen else None, least_score)

    if rows.count < ROWS_WORTH_A_CACHE:
        found = find()
    else:
        version = version_of(rows, unique, blocks)
        found = Candidates.from_table(context.cached(f"tier{number + 1}", version, lambda: find().as_table()))
    placement.models.append(found.model)

    of_rows = scorer_for(tier, found.model, rows, found.left, found.right)
    by_place = ByPlace.of(of_rows, rows.row, found.left, found.right, found.strengths)
    is_near = of_rows.scores(found.strengths) >= least_score
    left, right = rows.places(found.left[is_near], found.right[is_near])
    if blocks:
        in_a_block = blocking.share_a_block(blocks, left, right)
        left = left[in_a_block]
        right = right[in_a_block]
    return by_place, left, right, by_place.strengths(left, right)


def _list_those_left_apart(
    placement: Placement,
    tier: SimilarTier,
    rows: ComparedRows,
    scorer: Scorer,
    left: Ints,
    right: Ints,
    strengths: Floats,
) -> Ints:
    """Each cluster's best pair with another. Gives the positions of those pairs."""
    best_first = np.lexsort((right, left, -strengths))
    one, other = (placement.cluster[rows.member[side[best_first]]] for side in (left, right))
    first = pairs.first_between(one, other)
    first = first[~placement.are_kept_apart(one[first], other[first])]
    # A cluster's second near miss is not worth a steward's time.
    is_best = lookup.place_among_equals(np.stack([one[first], other[first]], axis=1).ravel()) == 0
    listed = best_first[first[is_best.reshape(-1, 2).any(axis=1)]]
    passes = strengths[listed] >= scorer.cut
    for kind, some in ((CLOSE_RIVAL, listed[passes]), (NEAR_MISS, listed[~passes])):
        item = np.tile(np.arange(len(some)), 2)
        members = rows.member[np.append(left[some], right[some])]
        placement.review.add(kind, tier.label, item, members, scorer.scores(strengths[some]).astype(np.float32)[item])
    return listed
