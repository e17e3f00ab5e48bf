"""The checks that clusters and the golden table always get."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import groups, lookup
from merge_pipeline.columns.arrays import Ints, filled, only
from merge_pipeline.columns.hashing import hash_values, mix
from merge_pipeline.errors import suggest
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.matching.review.items import count_by_kind
from merge_pipeline.matching.review.table import review_table
from merge_pipeline.quality.results import SAMPLE_ROWS, Check, Finding, shown_rejects
from merge_pipeline.quality.similarity import learning_tiers, models_are_sound
from merge_pipeline.references.rows import reference_rejects
from merge_pipeline.sources import keys
from merge_pipeline.sources.moved_keys import NO_MOVE, latest_move
from merge_pipeline.spec import Spec
from merge_pipeline.survivorship.computed import computed_rejects
from merge_pipeline.survivorship.merged import Merged
from merge_pipeline.wording import counted


@dataclass(frozen=True)
class ClustersSubject:
    spec: Spec
    day: dt.date
    clusters: Clusters
    source_rows: Mapping[str, int]  # as the sources' own assets counted them


@dataclass(frozen=True)
class GoldenSubject:
    spec: Spec
    merged: Merged


def cluster_checks(spec: Spec) -> list[Check[ClustersSubject]]:
    checks = [
        Check("clusters", "every_row_in_one_cluster", "No usable row is lost or doubled.", rows_clustered, True),
        Check("clusters", "nothing_to_review", "Matching met nothing that a person should look at.", nothing_to_review),
    ]
    if not spec.names_all_sources and any(rule.sources for _, rule in spec.merge.rules()):
        checks.append(
            Check("clusters", "rules_name_real_sources", "Each source that a rule names has rows.", sources_exist)
        )
    if learning_tiers(spec):
        checks.append(Check("clusters", "similarity_is_sound", "Each tier had enough to learn from.", has_learned))
    if spec.references:
        checks.append(Check("clusters", "references_resolve", "Every reference names one entity.", references_resolve))
    if spec.overrides_file:
        checks.append(Check("clusters", "overrides_apply", "Every override finds just what it names.", overrides_apply))
    return checks


def golden_checks(spec: Spec) -> list[Check[GoldenSubject]]:
    checks = [Check("golden", "golden_ids_unique", "No two golden rows share an id.", ids_unique, blocking=True)]
    may_repeat = any(source.unique for source in spec.sources) or spec.vetoes_strangers(0)
    # A key that has moved is known by its cells, which a golden row does not have.
    may_repeat |= any(name in spec.references for tier in spec.merge.tiers[:1] for name in tier.fields)
    for tier in (tier for tier in spec.merge.tiers[:1] if not (tier.unless or may_repeat)):
        checks.append(
            Check("golden", "first_tier_key_unique", f"No two golden rows share a {tier.label}.", first_tier_key_unique)
        )
    if spec.compute:
        checks.append(Check("golden", "no_rejected_values", "Every computed value could be worked out.", all_computed))
    return checks


def rows_clustered(subject: ClustersSubject) -> Finding:
    cluster = subject.clusters.cluster
    expected = sum(subject.source_rows.values())
    placed = int(np.count_nonzero((cluster >= 0) & (cluster < subject.clusters.count)))
    message = f"{placed:,} of {counted(expected, 'row')} are in {counted(subject.clusters.count, 'cluster')}."
    return Finding(placed == expected == len(cluster), message, abs(expected - placed))


def nothing_to_review(subject: ClustersSubject) -> Finding:
    review_items = subject.clusters.review_items
    kinds = count_by_kind(review_items)
    if not kinds:
        return Finding(True, "Nothing to review.")
    shown = review_items.filter(pc.is_in(review_items["item"], pc.unique(review_items["item"])[:SAMPLE_ROWS]))[
        : 50 * SAMPLE_ROWS
    ]
    items = review_table(subject.clusters, subject.spec.merge.compared_fields, shown, subject.spec.private_fields)
    listed = ", ".join(f"{count:,} {kind}" for kind, count in kinds.items())
    return Finding(False, f"To review: {listed}.", sum(kinds.values()), items)


def has_learned(subject: ClustersSubject) -> Finding:
    return models_are_sound(subject.spec, subject.clusters)


def sources_exist(subject: ClustersSubject) -> Finding:
    """Where a column names the sources, only the data can show a misspelt one."""
    present = subject.clusters.members.source_names.dictionary.to_pylist()
    absent = sorted({name for _, rule in subject.spec.merge.rules() for name in rule.sources} - set(present))
    if not absent:
        return Finding(True, "Every source that a rule names has rows.")
    return Finding(False, f"No row has the source {', '.join(absent[:5])}. {suggest(absent[0], present)}", len(absent))


def references_resolve(subject: ClustersSubject) -> Finding:
    spec = subject.spec
    rejects = reference_rejects(subject.clusters.members, spec.references)
    if not rejects.num_rows:
        return Finding(True, "Every reference names one entity.")
    counts = rejects.group_by(["field", "source", "reason"], use_threads=False).aggregate([([], "count_all")])
    sentences = (
        f"{counted(one['count_all'], 'value')} of {one['field']} in {one['source']} found "
        f"{one['reason'].replace('_', ' ')} in {spec.spec_in(spec.fields[one['field']].refers_to).name}."
        for one in counts.to_pylist()
    )
    return Finding(
        False, " ".join([*sentences, "Those references are empty."]), rejects.num_rows, shown_rejects(spec, rejects)
    )


def overrides_apply(subject: ClustersSubject) -> Finding:
    overrides = subject.clusters.overrides
    if not (faulty := [one for one in overrides if one.problem]):
        lapsed = sum(bool(one.lapse) for one in overrides)
        served = sum(one.has_served for one in overrides)
        others = [f" {lapsed:,} lapsed."] * bool(lapsed) + [f" The rows of {served:,} are gone."] * bool(served)
        return Finding(True, f"Applied {counted(len(overrides) - lapsed - served, 'override')}.{''.join(others)}")
    rows = pa.Table.from_pylist([one.model_dump(include={"place", "action", "problem", "reason"}) for one in faulty])
    more = f" And {len(faulty) - 3:,} more." if len(faulty) > 3 else ""
    return Finding(False, " ".join(f"{one.place} {one.problem}." for one in faulty[:3]) + more, len(faulty), rows)


def all_computed(subject: GoldenSubject) -> Finding:
    rejects = computed_rejects(subject.merged)
    fields = ", ".join(pc.unique(rejects["field"]).to_pylist())
    message = f"Rejected {counted(rejects.num_rows, 'value')} in {fields}." if fields else "No value was rejected."
    return Finding(not fields, message, rejects.num_rows, rejects)


def ids_unique(subject: GoldenSubject) -> Finding:
    repeats = np.flatnonzero(lookup.place_among_equals(subject.merged.clusters.ids))
    return _no_repeats(subject, repeats, "golden_id")


def first_tier_key_unique(subject: GoldenSubject) -> Finding:
    tier = subject.spec.merge.tiers[0]
    columns = [keys.comparable(subject.merged.golden.column(name), subject.spec.field(name)) for name in tier.fields]
    parting = [one for one in subject.merged.clusters.overrides if one.action in ("separate", "take_out", "keep_apart")]
    if separated := [cluster for one in parting for cluster in one.clusters]:
        columns[0] = only(columns[0], ~groups.among(np.arange(len(columns[0])), np.array(separated)))
    repeats = repeated_rows(columns)
    if len(repeats) and (moves := subject.merged.clusters.members.moves).num_rows:  # a moved key has two holders
        hashes = keys.hashes_in(subject.spec, tier.fields, subject.merged.golden.take(repeats))
        repeats = repeats[latest_move(moves, hashes) == NO_MOVE]
    return _no_repeats(subject, repeats, tier.label)


def repeated_rows(columns: Sequence[pa.Array]) -> Ints:
    """Rows whose values, none of them empty, an earlier row has too."""
    rows = np.flatnonzero(np.logical_and.reduce([filled(column) for column in columns]))
    hashes = np.zeros(len(rows), np.uint64)
    for column in columns:
        hashes = mix(hashes, hash_values(column)[rows])
    return rows[lookup.place_among_equals(hashes) > 0]


def _no_repeats(subject: GoldenSubject, repeats: Ints, what: str) -> Finding:
    if not len(repeats):
        return Finding(True, f"No {what} is in two golden rows.")
    rows = subject.merged.golden.take(repeats[:SAMPLE_ROWS])
    return Finding(False, f"{counted(len(repeats), 'golden row')} with the {what} of another.", len(repeats), rows)
