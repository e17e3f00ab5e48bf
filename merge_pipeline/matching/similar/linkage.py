"""Average linkage: joining clusters whose members are alike.

    Katherine   Katharine   0.89    each other's best match, so they are joined
    Katharine   Katharina   0.85    Katharina then scores the mean against both, 0.81

In each round, every two clusters that are each other's best match are joined. Two clusters score the mean of all
pairs of their members, so that a chain of weak matches does not snowball.
"""

import numpy as np

from merge_pipeline.columns import groups, lookup, pairs
from merge_pipeline.columns.arrays import NONE, Floats, Hashes, Ints, Mask
from merge_pipeline.columns.taking import take_numbers
from merge_pipeline.matching.placement import Placement
from merge_pipeline.matching.similar.scorer import Scorer
from merge_pipeline.records.clusters import Outcome

MEMBERS_COMPARED = 20  # of each cluster
DECIMALS_COMPARED = 5  # of strengths, so that rounding breaks no tie


class Linkage:
    """The rule by which a similarity tier joins. A day's run and `match_record` both use it."""

    def __init__(self, placement: Placement, tier: int, member: Ints, scorer: Scorer, hashes: Hashes) -> None:
        """For each of the scorer's rows, `member` has the placement's member, and `hashes` a number to break ties."""
        self.placement = placement
        self.tier = tier
        self.member = member
        self.scorer = scorer
        self._hashes = hashes
        self._scored_pairs = np.zeros(0, np.uint64)
        self._strengths: Floats = np.zeros(0)

    def remember(self, left: Ints, right: Ints, strengths: Floats) -> None:
        """Pairs of rows that have been scored already."""
        self._scored_pairs = pairs.unordered(left, right)
        self._strengths = strengths

    def join(self, left: Ints, right: Ints, strengths: Floats) -> tuple[Ints, Ints]:
        """From scored pairs of rows. Gives, for each join that was made, its most alike pair."""
        self.remember(left, right, strengths)
        best_first = np.lexsort((right, left, -strengths))
        best_first = best_first[strengths[best_first] >= self.scorer.cut]
        left = left[best_first]
        right = right[best_first]
        joined = [np.zeros((2, 0), np.int32)]
        while len(left):
            one, other = (self.placement.cluster[self.member[side]] for side in (left, right))
            distinct = pairs.first_between(one, other)
            left = left[distinct]
            right = right[distinct]
            one = one[distinct]
            other = other[distinct]
            linkage = self.between(one, other)
            stays = linkage >= self.scorer.cut
            left = left[stays]
            right = right[stays]
            one = one[stays]
            other = other[stays]
            linkage = linkage[stays]
            joins = self.each_others_best(left, right, linkage)
            if not joins.any():
                break
            is_kept_apart = joins & self.placement.are_kept_apart(one, other)
            joins &= ~is_kept_apart
            self._unite(
                np.minimum(one, other)[joins], np.maximum(one, other)[joins], self.scorer.scores(linkage[joins])
            )
            joined.append(np.stack([left[joins], right[joins]]))
            left = left[~is_kept_apart]
            right = right[~is_kept_apart]
        left, right = np.hstack(joined)
        return left, right

    def between(self, one: Ints, other: Ints) -> Floats:
        """For pairs of clusters. Those that clash have no strength at all."""
        cluster = take_numbers(self.placement.cluster, self.member)
        compared = np.flatnonzero(groups.among(cluster, np.append(one, other)))
        compared = compared[lookup.place_among_equals(cluster[compared]) < MEMBERS_COMPARED]
        meeting, left = pairs.with_equal_codes(one, cluster[compared])
        again, right = pairs.with_equal_codes(other[meeting], cluster[compared])
        linkage = self.scorer.linkage(self._of_rows(compared[left[again]], compared[right]), meeting[again], len(one))
        return np.where(self.placement.clash(one, other, self.tier), -np.inf, linkage)

    def _of_rows(self, left: Ints, right: Ints) -> Floats:
        """Most pairs come up again in every round, so each is scored once."""
        place = lookup.index_in(sought := pairs.unordered(left, right), self._scored_pairs).copy()
        if len(new := np.flatnonzero(place == NONE)):
            place[new] = len(self._scored_pairs) + np.arange(len(new))
            self._scored_pairs = np.append(self._scored_pairs, sought[new])
            self._strengths = np.append(self._strengths, self.scorer.strengths(left[new], right[new]))
        return self._strengths[place]

    def each_others_best(self, left: Ints, right: Ints, linkage: Floats) -> Mask:
        """Which pairs of clusters are joined now. Each is given by its best two rows, and has passed the cut."""
        one, other = (self.placement.cluster[self.member[side]] for side in (left, right))
        linkage = linkage.round(DECIMALS_COMPARED)
        # Ties are broken in a scrambled order, so that many equal rows pair off at once and not one in each round.
        rank = np.argsort(np.lexsort((self._hashes[left] + self._hashes[right], -linkage)))
        is_open = ~self._in_doubt(one, other, linkage, rank)
        ends = np.append(one[is_open], other[is_open])
        count = self.placement.cluster_count
        best_rank = groups.least(ends, np.tile(rank[is_open], 2), count, len(rank))
        return (best_rank[one] == rank) & (best_rank[other] == rank)

    def _in_doubt(self, one: Ints, other: Ints, linkage: Floats, rank: Ints) -> Mask:
        """A cluster whose best matches tie, and are no match for each other, joins none of them, nor a worse one."""
        cluster = np.append(one, other)
        partner = np.append(other, one)
        linkage = np.tile(linkage, 2)
        best = groups.argmin(cluster, np.tile(rank, 2), self.placement.cluster_count)[cluster]
        ties = np.flatnonzero((linkage == linkage[best]) & (partner != partner[best]))
        if not len(ties):
            return np.zeros(len(one), bool)
        are_strangers = self.between(partner[ties], partner[best[ties]]) < self.scorer.cut
        in_doubt = cluster[ties[are_strangers]]
        return groups.among(one, in_doubt) | groups.among(other, in_doubt)

    def _unite(self, low: Ints, high: Ints, scores: Floats) -> None:
        placement = self.placement
        score_of_cluster = np.zeros(placement.cluster_count, np.float32)
        score_of_cluster[high] = scores
        has_joined_nothing = np.isin(placement.outcome, (Outcome.FOUNDED, Outcome.AMBIGUOUS, Outcome.KEYLESS))
        joining = np.flatnonzero((score_of_cluster[placement.cluster] > 0) & has_joined_nothing)
        placement.outcome[joining] = Outcome.JOINED
        placement.tier[joining] = self.tier
        placement.score[joining] = score_of_cluster[placement.cluster[joining]]
        placement.unite(low, high)
        is_founder = groups.among(placement.cluster, low) & (placement.outcome == Outcome.KEYLESS)
        placement.outcome[is_founder] = Outcome.FOUNDED
