"""Running a chain of rules. What became of each member is one byte, its verdict, and that is all lineage needs."""

from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from merge_pipeline.columns import groups
from merge_pipeline.columns.arrays import Ints
from merge_pipeline.spec import Rule
from merge_pipeline.survivorship.candidates import Candidates
from merge_pipeline.survivorship.rules import Scores, ordinal

Verdicts = NDArray[np.uint8]  # by seat

# In the order in which members drop out, so that a cluster's highest losing verdict is the one that decided.
EMPTY = 0
STALE = 1
FIRST_RULE = 2  # plus the rule's place in the chain
LATER_IN_ORDER = 254
WON = LATER_IN_ORDER + 1


def narrow(
    candidates: Candidates,
    rules: Sequence[Rule],
    known: Mapping[str, Callable[..., Scores]],
    verdicts: Verdicts,
    filters: Collection[str] = (),
) -> Candidates:
    """Rules named in `filters` give truth values, and may remove every candidate."""
    for place, rule in enumerate(rules):
        if not len(candidates):
            break
        arguments = [] if rule.argument is None else [rule.argument]
        scores = ordinal(known[rule.name](candidates, *arguments))
        floor = 1 if rule.name in filters else np.iinfo(scores.dtype).min
        best = groups.greatest(candidates.cluster, scores, candidates.clusters.count, floor)
        stays = scores == best[candidates.cluster]
        verdicts[candidates.seats[~stays]] = FIRST_RULE + place
        candidates = candidates.where(stays)
    return candidates


def choose_first(candidates: Candidates, verdicts: Verdicts) -> Ints:
    """Each cluster's first remaining candidate, as a member, or -1."""
    is_first = np.diff(candidates.cluster, prepend=np.int32(-1)) > 0
    verdicts[candidates.seats] = is_first + np.uint8(LATER_IN_ORDER)
    chosen, winners = candidates.where(is_first), np.full(candidates.clusters.count, -1, np.int32)
    winners[chosen.cluster] = chosen.rows
    return winners
