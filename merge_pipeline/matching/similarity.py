"""A similarity tier: joining clusters whose members are alike.

    Katherine   Katharine   0.89    each other's best match, so they are joined
    Katharine   Katharina   0.89    Katharina then scores the mean against both, 0.83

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
from merge_pipeline.matching.separating import separated_members
from merge_pipeline.spec.tiers import SimilarTier

MEMBERS_COMPARED = 20  # of each cluster: its first to arrive


def match_similar(placement: Placement, tier: SimilarTier, number: int) -> None:
    spec, members = placement.spec, placement.members
    scorer = Scorer.of(spec, tier, members)
    threshold = tier.threshold - ROUNDING
    is_eligible = ~groups.among(np.arange(members.count), separated_members(spec, members, placement.day))
    blocks = blocking.blocks(spec, tier, members, is_eligible, placement.review)
    left, right, scores = blocking.likely_pairs(scorer, blocks, placement.cluster, threshold - tier.review_margin)

    is_allowed = ~placement.clash(placement.cluster[left], placement.cluster[right], number)
    left, right, scores = left[is_allowed], right[is_allowed], scores[is_allowed]
    one = placement.cluster[left[scores >= threshold]]
    other = placement.cluster[right[scores >= threshold]]
    while len(one):
        distinct = _distinct_pairs(one, other)
        low, high = np.minimum(one, other)[distinct], np.maximum(one, other)[distinct]
        one, other = _join_best(placement, scorer, low, high, threshold, number)

    best_first = np.argsort(-scores, kind="stable")
    apart = best_first[_distinct_pairs(placement.cluster[left[best_first]], placement.cluster[right[best_first]])]
    passes = scores[apart] >= threshold
    for kind, pairs in (("close_rival", apart[passes]), ("near_miss", apart[~passes])):
        item = np.tile(np.arange(len(pairs)), 2)
        placement.review.add(kind, tier.label, item, np.append(left[pairs], right[pairs]), scores[pairs][item])


def _distinct_pairs(one: Ints, other: Ints) -> Ints:
    """Where each pair of different clusters first stands, in either order."""
    apart = np.flatnonzero(one != other)
    _, first_places = groups.renumber(encoding.combine([np.minimum(one, other)[apart], np.maximum(one, other)[apart]]))
    return apart[first_places]


def _join_best(
    placement: Placement, scorer: Scorer, low: Ints, high: Ints, threshold: float, tier: int
) -> tuple[Ints, Ints]:
    """One round. Gives the pairs that are still in the running."""
    scores = _mean_scores(placement, scorer, low, high)
    stays = (scores >= threshold) & ~placement.clash(low, high, tier)
    low, high, scores = low[stays], high[stays], scores[stays]
    # Ties are broken in a scrambled order, so that many equal rows pair off at once and not one in each round.
    rank = np.argsort(np.lexsort((mix(low.astype(np.uint64), high), -scores)))
    best_rank = groups.least(np.append(low, high), np.tile(rank, 2), placement.cluster_count, len(rank))
    joins = (best_rank[low] == rank) & (best_rank[high] == rank)

    score_of_cluster = np.zeros(placement.cluster_count, np.float32)
    score_of_cluster[high[joins]] = scores[joins]
    has_joined_nothing = np.isin(placement.outcome, (Outcome.FOUNDED, Outcome.AMBIGUOUS, Outcome.KEYLESS))
    joining = np.flatnonzero((score_of_cluster[placement.cluster] > 0) & has_joined_nothing)
    placement.outcome[joining] = Outcome.JOINED
    placement.tier[joining] = tier
    placement.score[joining] = score_of_cluster[placement.cluster[joining]]

    new_number = placement.unite(low[joins], high[joins])
    is_founder = groups.among(placement.cluster, low[joins]) & (placement.outcome == Outcome.KEYLESS)
    placement.outcome[is_founder] = Outcome.FOUNDED
    return new_number[low[~joins]], new_number[high[~joins]]


def _mean_scores(placement: Placement, scorer: Scorer, low: Ints, high: Ints) -> Scores:
    arrivals = placement.keys.arrivals
    members = arrivals[groups.among(placement.cluster, np.append(low, high))[arrivals]]
    order, cluster = groups.sort_by(placement.cluster[members])
    members = members[order]
    sizes = np.bincount(cluster, minlength=placement.cluster_count)
    starts = np.cumsum(sizes) - sizes
    sizes = np.minimum(sizes, MEMBERS_COMPARED)

    pair, offset = groups.spread(sizes[low] * sizes[high])
    ours, theirs = np.divmod(offset, sizes[high][pair])
    scores = scorer.score(members[starts[low][pair] + ours], members[starts[high][pair] + theirs])
    counts = np.bincount(pair, ~np.isnan(scores), len(low))
    return (np.bincount(pair, np.nan_to_num(scores), len(low)) / np.maximum(counts, 1)).astype(np.float32)
