"""Which entity a record would join, if it came from one more source, last in priority.

The published clusters that it could meet are put back as they are, and the record takes the matcher's own steps.
"""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from merge_pipeline.carrying.apply import undated_state
from merge_pipeline.cleaning.clean import clean
from merge_pipeline.columns import groups, lookup
from merge_pipeline.columns.arrays import NONE, Floats, Ints, Mask, end_to_end, read_all, with_columns
from merge_pipeline.columns.frames import from_values
from merge_pipeline.columns.widen import column_or_nulls
from merge_pipeline.errors import MergeError, suggest
from merge_pipeline.matching.average_linkage import DECIMALS_COMPARED, MEMBERS_COMPARED
from merge_pipeline.matching.clusters import Clusters, Outcome, id_text
from merge_pipeline.matching.evidence import evidence_table, weighed_pairs
from merge_pipeline.matching.matcher import Matching, start_matching, wave_steps
from merge_pipeline.matching.placement import Placement
from merge_pipeline.matching.reviewing import finish_review
from merge_pipeline.members.layout import LAST_SEEN, fields_in
from merge_pipeline.members.members import Members
from merge_pipeline.members.selection import select
from merge_pipeline.members.several import all_values
from merge_pipeline.publications.explain import Json
from merge_pipeline.publications.publication import Publication
from merge_pipeline.reading.raw import RawTable
from merge_pipeline.similarity.learning import scorer_for
from merge_pipeline.similarity.rows import ComparedRows
from merge_pipeline.spec import Source, Spec
from merge_pipeline.spec.tiers import SimilarTier

_RECORD = "the record"  # as a source's name, which no real one can have
_NEAREST = 20
_CANDIDATES_SHOWN = 5


def would_join(spec: Spec, publication: Publication, record: Mapping[str, Any], source: str | None) -> Json:
    clusters = publication.merged.clusters
    spec, row, rejects = _cleaned(spec, publication, record, source)
    answer: Json = {"date": str(publication.day), "rejects": rejects}
    near = _sharing_a_key(spec, clusters, row)
    placement = _put_back(spec, publication, near, row)
    matching = Matching(placement)
    for tier in range(len(spec.merge.tiers)):
        for step in wave_steps(spec, len(spec.sources) - 1, tier):
            matching = step.take(matching)
    result = _by_keys(spec, clusters, near, placement)
    for number, similar in enumerate(spec.merge.similar_tiers, len(spec.merge.tiers)):
        if result["outcome"] == "new":
            so_far = result["candidates"]
            result = _decided(_similar_entities(spec, publication, similar, number, row))
            result["candidates"] = so_far + result["candidates"]
    return answer | result


def _cleaned(
    spec: Spec, publication: Publication, record: Mapping[str, Any], source: str | None
) -> tuple[Spec, pa.Table, list[Json]]:
    """With a `source`, the record has that source's columns, and goes through its maps and `compute`."""
    like = spec.source(source) if source else Source.model_construct(name=_RECORD)
    known = [*publication.merged.recipe.fields, "last_seen"]
    reading = like.model_dump(
        include={"maps", "compute", "columns", "constants", "ignore", "date_format", "decimal_mark"}
    )
    own = Source.model_construct(name=_RECORD, optional=(*known, *like.fields_read), **reading)
    sources = [Source.model_construct(name=name) for name in publication.merged.clusters.members.sources]
    # The other sources lose their settings, and with them what says that an id keeps its case.
    fields = {name: spec.field(name) for name in {*spec.fields, *spec.merge.match_fields}}
    spec = spec.model_copy(update={"sources": (*sources, own), "fields": fields})
    if nested := [name for name, value in record.items() if isinstance(value, Mapping)]:
        raise MergeError(f"'{nested[0]}' should be a value, or a list of them.")
    raw = RawTable(pa.table({name: from_values([value]) for name, value in record.items()}), _RECORD)
    snapshot = clean(spec, own, [raw])
    if unknown := [field for field in fields_in(snapshot.rows.column_names) if field not in known]:
        raise MergeError(f"there is no field '{unknown[0]}'. {suggest(unknown[0], known)}")
    rejects = snapshot.rejects.select(["field", "reason"]).to_pylist()
    if not snapshot.rows.num_rows:
        why = "".join(f" {one['field']} was rejected for its {one['reason']}." for one in rejects)
        raise MergeError(f"the record has no usable value.{why}")
    seen_today = with_columns(snapshot.rows, {LAST_SEEN: pa.nulls(1, pa.date32())})
    row = read_all(undated_state(spec, own, publication.day, seen_today).rows)
    return spec, row, rejects


def _sharing_a_key(spec: Spec, clusters: Clusters, row: pa.Table) -> Ints:
    """The members of every cluster that has all the fields of one of the record's keys, in any of its members."""
    of_field = {}
    for field in spec.merge.match_fields:
        values = all_values(field, lambda name: column_or_nulls(row, name))[1].drop_null().to_pylist()
        found = select(spec, clusters.members, [{field: value} for value in values])
        of_field[field] = clusters.cluster[end_to_end(found)]
    of_tiers = [
        functools.reduce(np.intersect1d, [of_field[field] for field in tier.fields]) for tier in spec.merge.tiers
    ]
    return np.flatnonzero(groups.among(clusters.cluster, end_to_end(of_tiers)))


def _put_back(spec: Spec, publication: Publication, chosen: Ints, row: pa.Table) -> Placement:
    """The chosen members in their clusters, and after them the record, which has none yet."""
    clusters = publication.merged.clusters
    few = clusters.members.take(chosen)
    placement = start_matching(
        spec, Members(few.sources | {_RECORD: row}, few.moves, few.followed), publication.day
    ).placement
    placement.put_back(groups.renumber(clusters.cluster[chosen])[0])
    return placement


def _by_keys(spec: Spec, clusters: Clusters, near: Ints, placement: Placement) -> Json:
    def golden_ids(members: Ints) -> list[str]:
        return list(dict.fromkeys(id_text(clusters.ids[clusters.cluster[near[members]]]).to_pylist()))

    outcome = placement.outcome[-1]
    tier = placement.tier[-1]
    joined = golden_ids(np.flatnonzero(placement.cluster[:-1] == placement.cluster[-1]))
    placement.place_keyless()
    items = finish_review(placement).to_pylist()
    candidates: list[Json] = []
    about_it = {one["item"] for one in items if one["member"] == len(near)}
    for one in (one for one in items if one["item"] in about_it and one["member"] < len(near)):
        [golden_id] = golden_ids(np.array([one["member"]]))
        candidate = {"golden_id": golden_id, "tier": one["on"], "why": one["kind"], "score": None, "bits": None}
        if golden_id not in (*joined, *(known["golden_id"] for known in candidates)):
            candidates.append(candidate)
    said = "joins" if joined else "ambiguous" if outcome == Outcome.AMBIGUOUS else "new"
    label = spec.merge.tiers[tier].label if said != "new" else None
    return {
        "outcome": said,
        "golden_id": next(iter(joined), None),
        "tier": label,
        "score": None,
        "bits": None,
        "candidates": candidates,
    }


def _similar_entities(
    spec: Spec, publication: Publication, tier: SimilarTier, number: int, row: pa.Table
) -> list[tuple[float, Json]]:
    """The best first, each after its strength. How rare a value is takes all the day's rows, so this reads them."""
    clusters = publication.merged.clusters
    model = next((one for one in clusters.models if set(one.similar) == set(tier.fields)), None)
    if not (tier.threshold or model):
        raise MergeError(f"{publication.day} was built without the tier {tier.label}. Run it again first.")
    rows = ComparedRows.of(spec, tier, Members(clusters.members.sources | {_RECORD: row}))
    record = np.full(rows.count, rows.member.argmax())
    cluster = np.append(clusters.cluster, NONE)[rows.member]
    compared = _in_nearest_clusters(rows.vectors.cosine(record, np.arange(rows.count)), cluster)

    scorer = scorer_for(tier, model, rows, record[compared], compared)
    strengths = scorer.strengths(record[compared], compared)
    meeting, first = groups.renumber(cluster[compared])
    linkage = scorer.linkage(strengths, meeting, len(first))
    linkage[_clashes(spec, publication, number, row, rows.member[compared[first]])] = -np.inf

    def candidate(i: int) -> Json:
        best = compared[meeting == i][[np.nanargmax(strengths[meeting == i])]]
        pair = weighed_pairs(evidence_table(record[best], best, scorer.parts(record[best], best)))
        return {
            "golden_id": id_text(clusters.ids[cluster[best]])[0].as_py(),
            "tier": tier.label,
            "why": "close_rival" if linkage[i] >= scorer.cut else "near_miss",
            "score": round(float(scorer.scores(linkage[i])), 4),
            "bits": pair[0]["bits"] if pair else None,
        }

    best_first = np.argsort(-linkage, kind="stable")[:_CANDIDATES_SHOWN].tolist()
    return [(linkage[i].round(DECIMALS_COMPARED), candidate(i)) for i in best_first if linkage[i] > -np.inf]


def _in_nearest_clusters(cosine: Floats, cluster: Ints) -> Ints:
    """The rows to compare the record with. Its own has no cluster."""
    cosine = cosine * (cluster != NONE)
    nearest = np.argsort(-cosine, kind="stable")[: min(_NEAREST, np.count_nonzero(cosine))]
    rows = np.flatnonzero(groups.among(cluster, cluster[nearest]))
    return rows[lookup.place_among_equals(cluster[rows]) < MEMBERS_COMPARED]


def _clashes(spec: Spec, publication: Publication, tier: int, row: pa.Table, members: Ints) -> Mask:
    """For each member, whether a decisive key or a veto keeps the record out of its cluster."""
    cluster = publication.merged.clusters.cluster
    near = np.flatnonzero(groups.among(cluster, cluster[members]))
    placement = _put_back(spec, publication, near, row)
    placement.place_alone(np.flatnonzero(placement.keys.arrivals == len(near)))
    theirs = placement.cluster[np.searchsorted(near, members)]
    return placement.clash(np.full(len(members), placement.cluster[-1]), theirs, tier)


def _decided(similar: list[tuple[float, Json]]) -> Json:
    """The record joins the best entity that is alike enough, unless another ties with it."""
    candidates = [candidate for _, candidate in similar]
    passing = [strength for strength, candidate in similar if candidate["why"] == "close_rival"]
    nothing = dict.fromkeys(["golden_id", "tier", "score", "bits"])
    if not passing or passing[0] in passing[1:]:
        return {"outcome": "ambiguous" if passing else "new", **nothing, "candidates": candidates}
    return {"outcome": "joins", **{key: candidates[0][key] for key in nothing}, "candidates": candidates[1:]}
