"""Which entity a record would join, if it came from one more source, last in priority.

The published clusters that it could meet are put back as they are, and the record takes the matcher's own steps.
"""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import groups, lookup
from merge_pipeline.columns.arrays import NONE, Floats, Ints, end_to_end, read_all, with_columns
from merge_pipeline.columns.frames import from_values
from merge_pipeline.columns.widen import column_or_nulls
from merge_pipeline.errors import MergeError, suggest
from merge_pipeline.matching.clusters import Clusters, id_text
from merge_pipeline.matching.evidence import evidence_table, weighed_pairs
from merge_pipeline.matching.matcher import Matching, source_steps, start_matching
from merge_pipeline.matching.placement import Placement
from merge_pipeline.matching.review.finding import finish_review
from merge_pipeline.matching.review.items import ReviewItems
from merge_pipeline.matching.selecting import select
from merge_pipeline.matching.separating import separated_members
from merge_pipeline.matching.similar.blocking import blocks, share_a_block
from merge_pipeline.matching.similar.learning import scorer_for
from merge_pipeline.matching.similar.linkage import MEMBERS_COMPARED, Linkage
from merge_pipeline.matching.similar.rows import ComparedRows
from merge_pipeline.matching.similar.scorer import ByPlace
from merge_pipeline.pipeline.parent_days import published_target
from merge_pipeline.records.clusters import Outcome
from merge_pipeline.records.recipe import GOLDEN_ID
from merge_pipeline.records.tables import KEY_HISTORY, LAST_SEEN, fields_in
from merge_pipeline.references.resolving import resolve_rows
from merge_pipeline.references.rows import ResolvedRows, reference_rejects
from merge_pipeline.sources.carrying.apply import undated_state
from merge_pipeline.sources.cleaning.clean import clean
from merge_pipeline.sources.key_history import rows_that_have_had
from merge_pipeline.sources.keys import all_key_hashes, all_values
from merge_pipeline.sources.members import Members
from merge_pipeline.sources.reading.raw import RawTable
from merge_pipeline.spec import Source, Spec
from merge_pipeline.spec.merge import SimilarTier
from merge_pipeline.spec.review_kinds import CLOSE_RIVAL, NEAR_MISS
from merge_pipeline.spec.sources import ReferenceSettings
from merge_pipeline.steps import Context
from merge_pipeline.store.explain import Json
from merge_pipeline.store.publication import Publication

_RECORD = "the record"  # as a source's name, which no real one can have
_NEAREST = 20
_CANDIDATES_SHOWN = 5


def would_join(spec: Spec, publication: Publication, record: Mapping[str, Any], source: str | None) -> Json:
    clusters = publication.merged.clusters
    whole_spec = spec
    spec, row, rejects = _cleaned(spec, publication, record, source)
    row, unresolved = _with_references(whole_spec, publication, row, source)
    rejects += unresolved
    answer: Json = {"date": str(publication.day), "rejects": rejects}
    near = _sharing_a_key(spec, clusters, row)
    placement = _put_back(spec, publication, near, row)
    context = Context(spec, publication.day)
    matching = Matching(placement)
    for step in source_steps(spec, len(spec.sources) - 1):
        matching = step.work(context, matching)
    result = _by_keys(spec, clusters, near, placement)
    for number, similar in enumerate(spec.merge.similar_tiers, len(spec.merge.tiers)):
        if result["outcome"] != "joins":
            by_similarity = _by_similarity(spec, publication, similar, number, row)
            candidates = result["candidates"] + by_similarity["candidates"]
            candidates = [one for one in candidates if one["golden_id"] != by_similarity["golden_id"]]
            result = (result if by_similarity["outcome"] == "new" else by_similarity) | {"candidates": candidates}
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
    ids = publication.merged.recipe.source_ids
    sources = [
        Source.model_construct(name=name, id=ids.get(name)) for name in publication.merged.clusters.members.sources
    ]
    spec = spec.model_copy(update={"sources": (*sources, own)})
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


def _with_references(
    spec: Spec, publication: Publication, row: pa.Table, source: str | None
) -> tuple[pa.Table, list[Json]]:
    """With a `source`, a reference is looked up as that source's are. Without one, it is a golden id."""
    fields = [field for field in spec.references if field not in spec.hierarchies and field in row.column_names]
    if not fields:
        return row, []
    by_id = dict.fromkeys(fields, ReferenceSettings(by=GOLDEN_ID))
    like = spec.source(source) if source else Source.model_construct(name=_RECORD, references=by_id)
    targets = {field: published_target(spec, publication.store, publication.day, field) for field in fields}
    resolved = ResolvedRows(row, {field: resolve_rows(spec, like, field, row, targets[field]) for field in fields})
    rejects = reference_rejects(Members({_RECORD: resolved}), fields)
    return read_all(resolved), rejects.select(["field", "reason"]).to_pylist()


def _sharing_a_key(spec: Spec, clusters: Clusters, row: pa.Table) -> Ints:
    """The members of every cluster that has all the fields of one of the record's keys, in any of its members."""
    of_field = {}
    for field in spec.merge.match_fields:
        values = all_values(field, lambda name: column_or_nulls(row, name))[1].drop_null().to_pylist()
        found = select(spec, clusters.members, [{field: value} for value in values])
        of_field[field] = clusters.cluster[end_to_end(found)]
    for tier in spec.contact_tiers:
        [field] = spec.merge.tiers[tier].fields
        hashes = all_key_hashes(spec, [field], lambda name: column_or_nulls(row, name))[1]
        holders = rows_that_have_had(clusters.members.column(KEY_HISTORY), hashes)
        of_field[field] = np.append(of_field[field], clusters.cluster[holders])
    of_tiers = [
        functools.reduce(np.intersect1d, [of_field[field] for field in tier.fields]) for tier in spec.merge.tiers
    ]
    return np.flatnonzero(groups.among(clusters.cluster, end_to_end(of_tiers)))


def _put_back(spec: Spec, publication: Publication, chosen: Ints, row: pa.Table) -> Placement:
    """The chosen members in their clusters, and after them the record, which has none yet."""
    clusters = publication.merged.clusters
    few = clusters.members.take(chosen)
    members = Members(few.sources | {_RECORD: row}, few.moves, few.followed)
    placement = start_matching(Context(spec, publication.day), members).placement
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


def _by_similarity(spec: Spec, publication: Publication, tier: SimilarTier, number: int, row: pa.Table) -> Json:
    """How rare a value is takes all the day's rows, so this reads them."""
    clusters = publication.merged.clusters
    model = next((one for one in clusters.models if set(one.similar) == set(tier.fields)), None)
    if not (tier.threshold or model):
        raise MergeError(f"{publication.day} was built without the tier {tier.label}. Run it again first.")
    members = Members(clusters.members.sources | {_RECORD: row}, followed=clusters.members.followed)
    of_members = np.append(clusters.cluster, NONE)
    rows = ComparedRows.of(spec, tier, members, of_members)
    record = np.full(len(rows.member), rows.member.argmax())
    cluster = of_members[rows.member]
    may_meet = ~np.isin(rows.member, separated_members(spec, members, publication.day))
    if tier.block_on:
        may_meet &= share_a_block(
            blocks(spec, members, tier, rows.member, ReviewItems()), record, np.arange(len(record))
        )
    compared = _in_nearest_clusters(rows.vectors.cosine(rows.row[record], rows.row) * may_meet, cluster)

    ours, theirs = rows.row[record[compared]], rows.row[compared]
    of_rows = scorer_for(tier, model, rows, ours, theirs)
    strengths = of_rows.strengths(ours, theirs)
    scorer = ByPlace.of(of_rows, rows.row, ours, theirs, strengths)
    # The best row of each cluster stands for it.
    best = compared[np.argsort(-strengths, kind="stable")]
    best = np.sort(best[lookup.place_among_equals(cluster[best]) == 0])

    near = np.flatnonzero(groups.among(clusters.cluster, cluster[best]))
    placement = _put_back(spec, publication, near, row)
    placement.place_alone(np.flatnonzero(placement.keys.arrivals == len(near)))
    member = lookup.index_in(rows.member.astype(np.int64), np.append(near, clusters.members.count))
    rule = Linkage(placement, number, member, scorer)
    linkage = rule.between(placement.cluster[member[record[best]]], placement.cluster[member[best]])
    passing = np.flatnonzero(linkage >= scorer.cut)
    joined = passing[rule.each_others_best(record[best[passing]], best[passing], linkage[passing])].tolist()

    def candidate(i: int) -> Json:
        ours = record[best[[i]]]
        pair = weighed_pairs(evidence_table(ours, best[[i]], scorer.parts(ours, best[[i]])))
        return {
            "golden_id": id_text(clusters.ids[cluster[best[[i]]]])[0].as_py(),
            "tier": tier.label,
            "why": (CLOSE_RIVAL if i in passing else NEAR_MISS).name,
            "score": round(float(scorer.scores(linkage[i])), 4),
            "bits": pair[0]["bits"] if pair else None,
        }

    best_first = np.argsort(-linkage, kind="stable")[:_CANDIDATES_SHOWN].tolist()
    others = [candidate(i) for i in best_first if linkage[i] > -np.inf and i not in joined]
    entity = candidate(joined[0]) if joined else {}
    outcome = "joins" if joined else "ambiguous" if len(passing) else "new"
    return {
        "outcome": outcome,
        **{key: entity.get(key) for key in ("golden_id", "tier", "score", "bits")},
        "candidates": others,
    }


def _in_nearest_clusters(cosine: Floats, cluster: Ints) -> Ints:
    """The rows to compare the record with. Its own has no cluster."""
    cosine = cosine * (cluster != NONE)
    nearest = np.argsort(-cosine, kind="stable")[: min(_NEAREST, np.count_nonzero(cosine))]
    rows = np.flatnonzero(groups.among(cluster, cluster[nearest]))
    return rows[lookup.place_among_equals(cluster[rows]) < MEMBERS_COMPARED]
