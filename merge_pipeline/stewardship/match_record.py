"""Which entity a record would join, if it came from one more source, last in priority.

The published clusters that it could meet are put back as they are, and the record takes the matcher's own steps.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import groups, lookup, pairs
from merge_pipeline.columns.arrays import TEXT, Ints, read_all, with_columns
from merge_pipeline.columns.frames import from_values
from merge_pipeline.errors import MergeError, suggest
from merge_pipeline.matching.clusters import id_text
from merge_pipeline.matching.evidence import evidence_table, weighed_pairs
from merge_pipeline.matching.matcher import Matching, source_steps, start_matching
from merge_pipeline.matching.placement import Placement
from merge_pipeline.matching.review.finding import finish_review
from merge_pipeline.matching.separating import separated_members
from merge_pipeline.matching.similar.by_text import Rivals
from merge_pipeline.matching.similar.learning import scorer_for
from merge_pipeline.matching.similar.linkage import MEMBERS_COMPARED, Linkage
from merge_pipeline.matching.similar.rows import ComparedRows
from merge_pipeline.matching.similar.scorer import ByPlace
from merge_pipeline.pipeline.parent_days import published_parent
from merge_pipeline.records.clusters import Outcome
from merge_pipeline.records.recipe import GOLDEN_ID
from merge_pipeline.records.tables import LAST_SEEN, fields_in
from merge_pipeline.references.resolving import resolve_rows
from merge_pipeline.references.rows import ResolvedRows, reference_rejects
from merge_pipeline.sources.carrying.apply import undated_state
from merge_pipeline.sources.cleaning.clean import clean
from merge_pipeline.sources.members import Members
from merge_pipeline.sources.reading.raw import RawTable
from merge_pipeline.spec import Source, Spec
from merge_pipeline.spec.merge import SimilarTier
from merge_pipeline.spec.review_kinds import CLOSE_RIVAL, NEAR_MISS
from merge_pipeline.spec.sources import ReferenceSettings
from merge_pipeline.steps import Context
from merge_pipeline.stewardship.match_index import MatchIndex, index_of
from merge_pipeline.store.explain import Json
from merge_pipeline.store.publication import Publication

_RECORD = "the record"  # as a source's name, which no real one can have
_NEW: Json = {"outcome": "new", "golden_id": None, "tier": None, "score": None, "bits": None}
_CANDIDATES_SHOWN = 5


def would_join(spec: Spec, publication: Publication, record: Mapping[str, Any], source: str | None) -> Json:
    with_the_record, row, rejects = _cleaned(spec, publication, record, source)
    index = index_of(spec, publication)
    row, unresolved = _with_references(spec, publication, index, row, source)
    context = Context(with_the_record, publication.day)
    result = _by_keys(context, index, row)
    for number, similar in enumerate(spec.merge.similar_tiers, len(spec.merge.tiers)):
        if result["outcome"] != "joins":
            by_similarity = _by_similarity(context, index, similar, number, row)
            candidates = result["candidates"] + by_similarity["candidates"]
            candidates = [one for one in candidates if one["golden_id"] != by_similarity["golden_id"]]
            result = (result if by_similarity["outcome"] == "new" else by_similarity) | {"candidates": candidates}
    return {"date": str(publication.day), "rejects": rejects + unresolved} | result


def _cleaned(
    spec: Spec, publication: Publication, record: Mapping[str, Any], source: str | None
) -> tuple[Spec, pa.Table, list[Json]]:
    """With a `source`, the record has that source's columns, and goes through its maps and `compute`."""
    like = spec.source(source) if source else Source.model_construct(name=_RECORD)
    known = [*publication.manifest.recipe.fields, "last_seen"]
    reading = like.model_dump(
        include={"maps", "compute", "columns", "constants", "ignore", "date_format", "decimal_mark"}
    )
    own = Source.model_construct(name=_RECORD, optional=(*known, *like.fields_read), **reading)
    ids = publication.manifest.recipe.source_ids
    names = [one.source for one in publication.manifest.clusters.sources]
    sources = [Source.model_construct(name=name, id=ids.get(name)) for name in names]
    spec = spec.model_copy(update={"sources": (*sources, own)})
    if nested := [name for name, value in record.items() if isinstance(value, Mapping)]:
        raise MergeError(f"'{nested[0]}' should be a value, or a list of them.")
    raw = RawTable(pa.table({name: _as_column(value) for name, value in record.items()}), _RECORD)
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


def _as_column(value: object) -> pa.Array | pa.ChunkedArray:
    """Text needs no pandas, which would take a fifth of a match's time."""
    return pa.array([value], TEXT) if isinstance(value, str) else from_values([value])


def _with_references(
    spec: Spec, publication: Publication, index: MatchIndex, row: pa.Table, source: str | None
) -> tuple[pa.Table, list[Json]]:
    """With a `source`, a reference is looked up as that source's are. Without one, it is a golden id."""
    fields = [field for field in spec.references if field not in spec.hierarchies and field in row.column_names]
    if not fields:
        return row, []
    by_id = dict.fromkeys(fields, ReferenceSettings(by=GOLDEN_ID))
    like = spec.source(source) if source else Source.model_construct(name=_RECORD, references=by_id)
    parents = {field: published_parent(spec, publication.store, publication.day, field) for field in fields}
    targets = {field: index.target(parent) for field, parent in parents.items()}
    resolved = ResolvedRows(row, {field: resolve_rows(spec, like, field, row, targets[field]) for field in fields})
    rejects = reference_rejects(Members({_RECORD: resolved}), fields)
    return read_all(resolved), rejects.select(["field", "reason"]).to_pylist()


def _put_back(context: Context, index: MatchIndex, chosen: Ints, row: pa.Table) -> Placement:
    """The chosen members in their clusters, and after them the record, which has none yet."""
    few = index.take(chosen)
    placement = start_matching(context, Members(few.sources | {_RECORD: row}, few.moves, few.followed)).placement
    placement.put_back(groups.renumber(index.cluster[chosen])[0])
    return placement


def _by_keys(context: Context, index: MatchIndex, row: pa.Table) -> Json:
    def golden_ids(members: Ints) -> list[str]:
        return list(dict.fromkeys(id_text(index.ids[index.cluster[near[members]]]).to_pylist()))

    spec = context.spec
    if not len(near := index.members_of(index.sharing_a_key(row))):
        return _NEW | {"candidates": []}
    placement = _put_back(context, index, near, row)
    matching = Matching(placement)
    for step in source_steps(spec, len(spec.sources) - 1):
        matching = step.work(context, matching)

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


def _by_similarity(context: Context, index: MatchIndex, tier: SimilarTier, number: int, row: pa.Table) -> Json:
    spec = context.spec
    model = next((one for one in index.models if set(one.similar) == set(tier.fields)), None)
    if not (tier.threshold or model):
        raise MergeError(f"{context.day} was built without the tier {tier.label}. Run it again first.")
    of_tier = index.of_tier(number, model)
    alone = Members({_RECORD: row})
    as_compared = ComparedRows.of(spec, tier, alone)
    if not len(near := index.members_of(of_tier.nearest_clusters(alone, as_compared, index.cluster))):
        return _NEW | {"candidates": []}
    placement = _put_back(context, index, near, row)
    placement.place_alone(np.flatnonzero(placement.keys.arrivals == len(near)))
    rows = of_tier.excerpt(near, placement.members, as_compared)

    # For each of the excerpt's places:
    member = rows.member
    record = np.full(len(member), member.argmax())
    cluster = placement.cluster[member]
    may_meet = (member < len(near)) & ~np.isin(member, separated_members(spec, placement.members, context.day))
    compared = np.flatnonzero(may_meet & (lookup.place_among_equals(cluster) < MEMBERS_COMPARED))

    ours, theirs = rows.row[record[compared]], rows.row[compared]
    of_rows = scorer_for(tier, model, rows, lambda: Rivals.among(rows, *pairs.distinct(ours, theirs)))
    strengths = of_rows.strengths(ours, theirs)
    scorer = ByPlace.of(of_rows, rows.row, ours, theirs, strengths)
    # The best row of each cluster stands for it.
    best = compared[np.argsort(-strengths, kind="stable")]
    best = np.sort(best[lookup.place_among_equals(cluster[best]) == 0])

    rule = Linkage(placement, number, member, scorer, rows.place_hashes())
    rule.remember(record[compared], compared, strengths)
    linkage = rule.between(cluster[record[best]], cluster[best])
    passing = np.flatnonzero(linkage >= scorer.cut)
    joined = passing[rule.each_others_best(record[best[passing]], best[passing], linkage[passing])].tolist()

    weighed = weighed_pairs(evidence_table(record[best], best, scorer.parts(record[best], best)))

    def candidate(i: int) -> Json:
        return {
            "golden_id": id_text(index.ids[index.cluster[near[member[best[[i]]]]]])[0].as_py(),
            "tier": tier.label,
            "why": (CLOSE_RIVAL if i in passing else NEAR_MISS).name,
            "score": round(float(scorer.scores(linkage[i])), 4),
            "bits": weighed[i]["bits"] if weighed else None,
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
