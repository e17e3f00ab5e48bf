"""Taking one record through the matcher's own steps, among the few published members that it could meet.

A run applies links and take-outs after the tiers, so a tier sees other clusters than the published ones:

    member   email   published       at the tiers
    crm 1    a@x     g1              0
    crm 2    b@x     g1, by a link   1                a record with b@x joins this, and then the link makes it g1
    shop 1   a@x     g2, taken out   0
"""

import numpy as np

from merge_pipeline.columns import encoding, groups, lookup, pairs
from merge_pipeline.columns.arrays import NONE, Ints, Mask
from merge_pipeline.errors import MergeError
from merge_pipeline.matching.clusters import id_text
from merge_pipeline.matching.evidence import evidence_table, weighed_pairs
from merge_pipeline.matching.linking import link, take_out
from merge_pipeline.matching.matcher import Matching, source_steps, start_matching
from merge_pipeline.matching.placement import Placement
from merge_pipeline.matching.review.finding import finish_review
from merge_pipeline.matching.separating import separated_members
from merge_pipeline.matching.similar.by_text import Rivals
from merge_pipeline.matching.similar.learning import scorer_for
from merge_pipeline.matching.similar.linkage import MEMBERS_COMPARED, Linkage
from merge_pipeline.matching.similar.rows import ComparedRows
from merge_pipeline.matching.similar.scorer import ByPlace
from merge_pipeline.records.clusters import Outcome
from merge_pipeline.sources.members import Members
from merge_pipeline.spec.merge import SimilarTier
from merge_pipeline.spec.review_kinds import BRIDGE, CLOSE_RIVAL, NEAR_MISS
from merge_pipeline.steps import Context
from merge_pipeline.stewardship.match_index import MatchIndex
from merge_pipeline.store.explain import Json

_NEW: Json = {"outcome": "new", "golden_id": None, "tier": None, "score": None, "bits": None}
_CANDIDATES_SHOWN = 5


def by_keys(context: Context, index: MatchIndex, record: Members) -> Json:
    """The context's spec has the record's source as its last."""
    spec = context.spec
    if not len(near := index.sharing_a_key(record)):
        return _NEW | {"candidates": []}
    outcome = index.outcome[near]
    was_moved = Outcome.are_linked(outcome) | Outcome.are_taken_out(outcome) | (index.score[near] > 0)
    placement = _put_back(context, index, near, record, was_moved)
    _place(context, placement, len(spec.sources) - 1)
    placement.place_keyless()
    is_ambiguous = placement.outcome[-1] == Outcome.AMBIGUOUS
    take_out(placement)
    link(placement)

    def candidate(golden_id: str, tier: str | None, why: str) -> Json:
        return {"golden_id": golden_id, "tier": tier, "why": why, "score": None, "bits": None}

    joined = _golden_ids(index, near[placement.cluster[:-1] == placement.cluster[-1]])
    said = "joins" if joined else "ambiguous" if is_ambiguous else "new"
    label = spec.merge.tiers[placement.tier[-1]].label if said != "new" and placement.tier[-1] != NONE else None
    candidates = {other: candidate(other, label, BRIDGE.name) for other in joined[1:]}
    items = finish_review(placement).to_pylist()
    about_it = {one["item"] for one in items if one["member"] == len(near)}
    for one in (one for one in items if one["item"] in about_it and one["member"] < len(near)):
        [other] = _golden_ids(index, near[[one["member"]]])
        if other not in joined:
            candidates.setdefault(other, candidate(other, one["on"], one["kind"]))
    entity = {"outcome": said, "golden_id": next(iter(joined), None), "tier": label}
    return _NEW | entity | {"candidates": list(candidates.values())}


def by_similarity(context: Context, index: MatchIndex, record: Members, tier: SimilarTier, number: int) -> Json:
    spec = context.spec
    model = next((one for one in index.models if set(one.similar) == set(tier.fields)), None)
    if not (tier.threshold or model):
        raise MergeError(f"{context.day} was built without the tier {tier.label}. Run it again first.")
    of_tier = index.of_tier(number, model)
    as_compared = ComparedRows.of(spec, tier, record)
    if not len(near := index.members_of(of_tier.nearest_clusters(record, as_compared, index.cluster))):
        return _NEW | {"candidates": []}
    placement = _put_back(context, index, near, record, Outcome.are_linked(index.outcome[near]))
    placement.place_alone(np.flatnonzero(placement.keys.arrivals == len(near)))
    rows = of_tier.excerpt(near, placement.members, as_compared)
    # A row that is taken out leaves the record behind.
    is_out = np.append(Outcome.are_taken_out(index.outcome[near]), True)
    is_out[separated_members(spec, placement.members, context.day)] = True

    # For each of the excerpt's places:
    member = rows.member
    own = np.full(len(member), member.argmax())
    cluster = placement.cluster[member]
    compared = np.flatnonzero(~is_out[member] & (lookup.place_among_equals(cluster) < MEMBERS_COMPARED))

    ours, theirs = rows.row[own[compared]], rows.row[compared]
    of_rows = scorer_for(tier, model, rows, lambda: Rivals.among(rows, *pairs.distinct(ours, theirs)))
    strengths = of_rows.strengths(ours, theirs)
    scorer = ByPlace.of(of_rows, rows.row, ours, theirs, strengths)
    # The best row of each cluster stands for it.
    best = compared[np.argsort(-strengths, kind="stable")]
    best = np.sort(best[lookup.place_among_equals(cluster[best]) == 0])

    rule = Linkage(placement, number, member, scorer, rows.place_hashes())
    rule.remember(own[compared], compared, strengths)
    linkage = rule.between(cluster[own[best]], cluster[best])
    passing = np.flatnonzero(linkage >= scorer.cut)
    joined = passing[rule.each_others_best(own[best[passing]], best[passing], linkage[passing])].tolist()

    best_first = np.argsort(-linkage, kind="stable")
    best_first = best_first[lookup.place_among_equals(index.cluster[near[member[best[best_first]]]]) == 0]
    others = [i for i in best_first[:_CANDIDATES_SHOWN].tolist() if linkage[i] > -np.inf and i not in joined]
    shown = best[joined + others]
    weighed = weighed_pairs(evidence_table(own[shown], shown, scorer.parts(own[shown], shown)))
    bits = {pair["members"][1]: pair["bits"] for pair in weighed}

    def candidate(i: int) -> Json:
        return {
            "golden_id": _golden_ids(index, near[member[best[[i]]]])[0],
            "tier": tier.label,
            "why": (CLOSE_RIVAL if i in passing else NEAR_MISS).name,
            "score": round(float(scorer.scores(linkage[i])), 4),
            "bits": bits.get(best[i]),
        }

    entity = candidate(joined[0]) if joined else {}
    outcome = "joins" if joined else "ambiguous" if len(passing) else "new"
    return {
        "outcome": outcome,
        **{key: entity.get(key) for key in ("golden_id", "tier", "score", "bits")},
        "candidates": list(map(candidate, others)),
    }


def _put_back(context: Context, index: MatchIndex, near: Ints, record: Members, was_moved: Mask) -> Placement:
    """The near members in their clusters, and after them the record, which has none yet.

    The clusters of those that were moved after the exact tiers are put back as those tiers left them.
    """
    few = index.take(near)
    members = Members(few.sources | record.sources, few.moves, few.followed)
    placement = start_matching(context, members).placement
    cluster = groups.renumber(index.cluster[near])[0]
    if was_moved.any():
        cluster = _at_the_tiers(context, placement, cluster, was_moved, Outcome.are_taken_out(index.outcome[near]))
        placement = Placement(context.spec, members, context.day, placement.keys)
    placement.put_back(cluster)
    return placement


def _at_the_tiers(context: Context, placement: Placement, published: Ints, was_moved: Mask, is_out: Mask) -> Ints:
    """The tiers are taken again. They lack the day's other rows, so they may only part what is published as one."""
    for source in range(len(context.spec.sources) - 1):
        _place(context, placement, source)
    placement.place_keyless()
    again = placement.cluster[:-1]
    part = np.where(groups.among(published, published[was_moved]), again + 1, 0)
    cluster = encoding.combine([published, part])
    # A row that was taken out goes back to those that it left.
    staying = np.flatnonzero(~is_out)
    mate = groups.first(again[staying], staying, groups.size(again))[again]
    return groups.renumber(np.where(is_out & was_moved & (mate != NONE), cluster[mate], cluster))[0]


def _place(context: Context, placement: Placement, source: int) -> None:
    matching = Matching(placement)
    for step in source_steps(context.spec, source):
        matching = step.work(context, matching)


def _golden_ids(index: MatchIndex, members: Ints) -> list[str]:
    return list(dict.fromkeys(id_text(index.ids[index.cluster[members]]).to_pylist()))
