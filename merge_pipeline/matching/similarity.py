"""A similarity tier: joining clusters whose members are alike.

In each round, every two clusters that are each other's best match are joined. Two clusters score the mean of all
pairs of their members, so that a chain of weak matches does not snowball.
"""

import numpy as np

from merge_pipeline.columns import encoding, groups
from merge_pipeline.columns.arrays import Ints
from merge_pipeline.columns.hashing import mix
from merge_pipeline.matching import blocking
from merge_pipeline.matching.clusters import Outcome
from merge_pipeline.matching.placement import Placement
from merge_pipeline.matching.scoring import ROUNDING, Scorer, Scores
from merge_pipeline.spec.tiers import SimilarTier

MEMBERS_COMPARED = 20  # of each cluster: its first


def match_similar(placement: Placement, tier: SimilarTier, number: int, excluded: Ints) -> None:
    placement.place_keyless()
    spec, members, book = placement.spec, placement.members, placement.book
    scorer, threshold = Scorer.of(spec, tier, members), tier.threshold - ROUNDING
    blocks = blocking.blocks(spec, tier, members, ~groups.among(np.arange(members.count), excluded), placement.doubts)
    left, right, scores = blocking.likely_pairs(
        scorer, blocks, placement.cluster[book.arrival], threshold - tier.review_margin
    )

    def clusters_of(rows: Ints) -> Ints:
        return placement.cluster[book.arrival[rows]]

    is_allowed = ~book.differ(placement.holders[:, clusters_of(left)], placement.holders[:, clusters_of(right)])
    left, right, scores = left[is_allowed], right[is_allowed], scores[is_allowed]
    one, other = clusters_of(left[scores >= threshold]), clusters_of(right[scores >= threshold])
    while len(one):
        one, other = _join_best(placement, scorer, *_distinct(one, other)[:2], threshold, number)

    best_first = np.argsort(-scores, kind="stable")
    listed = best_first[_distinct(clusters_of(left[best_first]), clusters_of(right[best_first]))[2]]
    for kind, pairs in (
        ("close_rival", listed[scores[listed] >= threshold]),
        ("near_miss", listed[scores[listed] < threshold]),
    ):
        item = np.tile(np.arange(len(pairs)), 2)
        placement.doubts.add(kind, tier.label, item, np.concatenate([left[pairs], right[pairs]]), scores[pairs][item])


def _distinct(one: Ints, other: Ints) -> tuple[Ints, Ints, Ints]:
    """Each pair of different clusters once, lower first, and where it first stood."""
    apart = np.flatnonzero(one != other)
    low, high = np.minimum(one, other), np.maximum(one, other)
    kept = apart[groups.renumber(encoding.combine([low[apart], high[apart]]))[1]]
    return low[kept], high[kept], kept


def _join_best(
    placement: Placement, scorer: Scorer, low: Ints, high: Ints, threshold: float, tier: int
) -> tuple[Ints, Ints]:
    """One round. Gives the pairs that are still in the running."""
    scores = _mean_scores(placement, scorer, low, high)
    stays = (scores >= threshold) & ~placement.book.differ(placement.holders[:, low], placement.holders[:, high])
    low, high, scores = low[stays], high[stays], scores[stays]
    # Ties are broken in a scrambled order, so that many equal rows pair off at once and not one in each round.
    rank = np.argsort(np.lexsort((mix(low.astype(np.uint64), high), -scores)))
    best = groups.least(np.concatenate([low, high]), np.tile(rank, 2), placement.count, len(rank))
    joins = (best[low] == rank) & (best[high] == rank)
    score_of = np.zeros(placement.count, np.float32)
    score_of[high[joins]] = scores[joins]
    is_own = np.isin(placement.outcome, (Outcome.FOUNDED, Outcome.AMBIGUOUS, Outcome.KEYLESS))
    rows = np.flatnonzero((score_of[placement.cluster] > 0) & is_own)
    placement.outcome[rows], placement.tier[rows], placement.score[rows] = (
        Outcome.JOINED,
        tier,
        score_of[placement.cluster[rows]],
    )
    label = placement.unite(low[joins], high[joins])
    founders = groups.among(placement.cluster, low[joins]) & (placement.outcome == Outcome.KEYLESS)
    placement.outcome[founders] = Outcome.FOUNDED
    return label[low[~joins]], label[high[~joins]]


def _mean_scores(placement: Placement, scorer: Scorer, low: Ints, high: Ints) -> Scores:
    rows = np.flatnonzero(groups.among(placement.cluster, np.concatenate([low, high])))
    order, cluster = groups.sort_by(placement.cluster[rows])
    members, sizes = placement.book.member[rows[order]], np.bincount(cluster, minlength=placement.count)
    starts, sizes = np.cumsum(sizes) - sizes, np.minimum(sizes, MEMBERS_COMPARED)
    pair, offset = groups.spread(sizes[low] * sizes[high])
    ours, theirs = np.divmod(offset, sizes[high][pair])
    scores = scorer.score(members[starts[low][pair] + ours], members[starts[high][pair] + theirs])
    counts = np.bincount(pair, ~np.isnan(scores), len(low))
    return (np.bincount(pair, np.nan_to_num(scores), len(low)) / np.maximum(counts, 1)).astype(np.float32)
