"""Running a chain of rules. What became of each member is one byte, its verdict, and that is all lineage needs.

price   last_seen   verdict under `latest`
-       March 9     EMPTY
700     March 1     FIRST_RULE, since that rule dropped it
650     March 9     WON
640     March 9     REMAINS, but it is later in member order
"""

from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from merge_pipeline.columns.arrays import NONE, Ints
from merge_pipeline.columns.loops import loop
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.spec import Rule
from merge_pipeline.survivorship.candidates import Candidates
from merge_pipeline.survivorship.rules import Scores, ordinal

Verdicts = NDArray[np.uint8]  # for each place in `Clusters.by_cluster`

# In the order in which members drop out, so that a cluster's highest losing verdict is the one that decided.
EMPTY = 0
STALE = 1
FIRST_RULE = 2  # plus the rule's place in the chain
REMAINS = 254
WON = 255


def narrow(
    verdicts: Verdicts,
    rules: Sequence[Rule],
    known: Mapping[str, Callable[..., Scores]],
    as_candidates: Callable[[Ints], Candidates],
    filters: Collection[str] = (),
) -> None:
    """Each rule drops the remaining members that another of their cluster outscores.

    Rules named in `filters` give truth values, and may drop them all.
    """
    for number, rule in enumerate(rules):
        candidates = as_candidates(remaining(verdicts))
        if not len(candidates):
            break
        arguments = [] if rule.argument is None else [rule.argument]
        scores = ordinal(known[rule.name](candidates, *arguments))
        least_to_stay = 1 if rule.name in filters else int(np.iinfo(scores.dtype).min)
        _drop_outscored(candidates.places, candidates.cluster, scores, least_to_stay, verdicts, FIRST_RULE + number)


def remaining(verdicts: Verdicts) -> Ints:
    return np.flatnonzero(verdicts == REMAINS)


def choose_first(verdicts: Verdicts, clusters: Clusters) -> Ints:
    """The first remaining member of each cluster wins. Gives the same as `winners`."""
    winner = np.full(clusters.count + 1, NONE, np.int32)
    _let_first_win(verdicts, clusters.by_cluster.cluster, clusters.by_cluster.member, winner)
    return winner[:-1]


def winners(verdicts: Verdicts, clusters: Clusters) -> Ints:
    """For each cluster, the member that won, or NONE."""
    winner = np.full(clusters.count + 1, NONE, np.int32)
    _list_winners(verdicts, clusters.by_cluster.cluster, clusters.by_cluster.member, winner)
    return winner[:-1]


@loop
def _drop_outscored(
    places: Ints, cluster: Ints, scores: Ints, least_to_stay: int, verdicts: Verdicts, verdict: int
) -> None:
    start = 0
    while start < len(places):
        stop = start
        best = least_to_stay
        while stop < len(places) and cluster[stop] == cluster[start]:
            best = max(best, scores[stop])
            stop += 1
        for candidate in range(start, stop):
            verdicts[places[candidate]] = REMAINS if scores[candidate] == best else verdict
        start = stop


@loop
def _let_first_win(verdicts: Verdicts, cluster: Ints, member: Ints, winner: Ints) -> None:
    """Losers are written to a spare last entry, which is quicker than a branch that cannot be predicted."""
    spare = np.uint32(len(winner) - 1)
    last_decided = NONE
    for place in range(len(verdicts)):
        remains = verdicts[place] == REMAINS
        wins = remains & (cluster[place] != last_decided)
        verdicts[place] += wins * (WON - REMAINS)  # which turns REMAINS into WON without a branch
        winner[np.uint32(cluster[place]) if wins else spare] = member[place]
        last_decided = cluster[place] if remains else last_decided


@loop
def _list_winners(verdicts: Verdicts, cluster: Ints, member: Ints, winner: Ints) -> None:
    spare = len(winner) - 1
    for place in range(len(verdicts)):
        winner[cluster[place] if verdicts[place] == WON else spare] = member[place]
