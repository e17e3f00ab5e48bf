"""Survivorship: first each cluster's master, then each field by its rules, and then the golden table."""

import datetime as dt
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays
from merge_pipeline.columns.arrays import Ints, Mask
from merge_pipeline.columns.taking import take, take_flags
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.records.recipe import HIERARCHY, MASTER, FieldRules, Recipe
from merge_pipeline.spec import Spec
from merge_pipeline.spec.references import reference_recipes
from merge_pipeline.survivorship.candidates import Candidates
from merge_pipeline.survivorship.computed import compute, reason_column
from merge_pipeline.survivorship.hierarchy import Hierarchy
from merge_pipeline.survivorship.merged import GoldenRows, Merged, golden_table, seen_date_names
from merge_pipeline.survivorship.overrides import pin_masters, set_values
from merge_pipeline.survivorship.policies import Policy, master_rules, policies
from merge_pipeline.survivorship.rules import COLUMN_RULES, MASTER_RULES, aggregate
from merge_pipeline.survivorship.verdicts import (
    EMPTY,
    REMAINS,
    STALE,
    WON,
    Verdicts,
    choose_first,
    narrow,
    remaining,
)


@dataclass(frozen=True)
class Masters:
    """The clusters of a day, once each has its master."""

    spec: Spec
    clusters: Clusters
    day: dt.date
    fields: tuple[str, ...]  # of the golden table
    verdicts: Verdicts

    def policies(self) -> list[Policy]:
        return policies(self.spec.merge, self.fields)


@dataclass(frozen=True)
class Decided:
    """What one policy gives."""

    policy: Policy
    columns: dict[str, pa.Array]
    verdicts: Verdicts


def select_masters(spec: Spec, clusters: Clusters, day: dt.date) -> Masters:
    named = [field for _, field in spec.field_uses()]
    named += [field for _, field in spec.computed_from()]
    named += [field for override in spec.overrides_on(day) for field in override.set or ()]
    fields = tuple(dict.fromkeys([*spec.merge.compared_fields, *clusters.members.fields, *named]))
    column_of = functools.partial(_member_column, spec, clusters)

    verdicts = np.full(clusters.members.count, REMAINS, np.uint8)
    narrow(verdicts, master_rules(spec.merge), MASTER_RULES, _as_candidates(spec, day, fields, clusters, column_of))
    choose_first(verdicts, clusters)
    pin_masters(clusters, verdicts)
    return Masters(spec, clusters, day, fields, verdicts)


def decide_fields(masters: Masters, some_policies: Sequence[Policy]) -> list[Decided]:
    """Fields do not depend on each other, so they are decided side by side."""
    decide = functools.partial(_decide, masters, masters.verdicts == WON)
    return arrays.in_parallel(decide, some_policies, masters.clusters.members.count)


def assemble(masters: Masters, decided: Sequence[Decided]) -> Merged:
    """The golden table, with the values that overrides set, and then those that are computed.

    With `member_is_preferred`, nothing has been decided.
    """
    spec = masters.spec
    clusters = masters.clusters
    by_field: dict[str, Ints] = {MASTER: masters.verdicts}
    by_field |= {one.policy.fields[0]: one.verdicts for one in decided}
    recipe = _recipe(masters)
    if not decided:
        verdicts = pa.table(by_field)
        return Merged(clusters, GoldenRows(clusters, verdicts, recipe), verdicts, recipe)
    columns = {field: column for one in decided for field, column in one.columns.items()}
    fields = {field: set_values(spec, clusters.overrides, field, columns[field]) for field in masters.fields}
    fields |= _roots_and_depths(spec, clusters, fields)
    golden, reasons = compute(spec, masters.day, golden_table(clusters, fields))
    golden = golden.select(["golden_id", *recipe.fields, *seen_date_names(clusters)])
    made = [field for field in recipe.fields if field not in masters.fields]
    by_field |= {field: np.full(clusters.members.count, EMPTY, np.uint8) for field in made}
    by_field |= {reason_column(field): reason[clusters.by_cluster.cluster] for field, reason in reasons.items()}
    return Merged(clusters, golden, pa.table(dict(sorted(by_field.items()))), recipe)


def hierarchies(spec: Spec, clusters: Clusters, day: dt.date) -> dict[str, Hierarchy]:
    """By field, as the golden table will have them. Only the fields of the hierarchies are decided for this."""
    masters = select_masters(spec, clusters, day)
    wanted = [policy for policy in masters.policies() if not set(policy.fields).isdisjoint(spec.hierarchies)]
    columns = {field: column for one in decide_fields(masters, wanted) for field, column in one.columns.items()}
    parents = {field: set_values(spec, clusters.overrides, field, columns[field]) for field in spec.hierarchies}
    return {field: Hierarchy.of(clusters.ids, column) for field, column in parents.items()}


def _roots_and_depths(spec: Spec, clusters: Clusters, fields: dict[str, pa.Array]) -> dict[str, pa.Array]:
    if clusters.hierarchy is not None:
        return {name: arrays.whole(clusters.hierarchy[name]) for name in spec.hierarchy_columns}
    of_fields = (Hierarchy.of(clusters.ids, fields[field]).columns(field) for field in spec.hierarchies)
    return {name: column for columns in of_fields for name, column in columns.items()}


def _decide(masters: Masters, is_master: Mask, policy: Policy) -> Decided:
    spec = masters.spec
    clusters = masters.clusters
    column_of = functools.cache(functools.partial(_member_column, spec, clusters))
    as_candidates = _as_candidates(spec, masters.day, policy.fields, clusters, column_of, is_master)
    has_value = np.logical_or.reduce([arrays.filled(column_of(field)) for field in policy.fields])
    has_value = take_flags(has_value, clusters.by_cluster.member)
    verdicts = _first_verdicts(masters, policy, has_value, is_master)

    if policy.aggregate:
        narrow(verdicts, policy.rules[:-1], COLUMN_RULES, as_candidates, filters=["other_column_equals"])
        verdicts[(verdicts == REMAINS) & ~has_value] = EMPTY
        places = remaining(verdicts)
        verdicts[places] = WON
        return Decided(policy, {policy.fields[0]: aggregate(policy.aggregate, as_candidates(places))}, verdicts)

    # The first candidate is chosen anyway, so a closing `priority` need not run.
    rules = policy.rules[:-1] if policy.rules[-1].name == "priority" else policy.rules
    narrow(verdicts, rules, COLUMN_RULES, as_candidates)
    winner = choose_first(verdicts, clusters)
    return Decided(policy, {field: take(column_of(field), winner) for field in policy.fields}, verdicts)


def _first_verdicts(masters: Masters, policy: Policy, has_value: Mask, is_master: Mask) -> Verdicts:
    """Who is a candidate before any rule has run."""
    by_cluster = masters.clusters.by_cluster
    is_candidate = has_value
    if policy.keep_empty or policy.rules[0].name == "from_master":
        sources = masters.clusters.members.sources.values()
        by_source = np.array([any(arrays.has_column(rows, field) for field in policy.fields) for rows in sources])
        has_column = by_source.take(by_cluster.source)
        is_candidate = has_column if policy.keep_empty else has_value | (has_column & is_master)
    if not policy.evict_stale:
        return is_candidate * np.uint8(REMAINS)
    is_fresh = by_cluster.last_seen == arrays.day_number(masters.day)
    return is_candidate * (is_fresh * np.uint8(REMAINS) + ~is_fresh * np.uint8(STALE))


def _as_candidates(
    spec: Spec,
    day: dt.date,
    fields: tuple[str, ...],
    clusters: Clusters,
    column_of: Callable[[str], pa.Array],
    is_master: Mask | None = None,
) -> Callable[[Ints], Candidates]:
    """From places in `Clusters.by_cluster` to what a rule is shown."""

    def candidates(places: Ints) -> Candidates:
        cluster = clusters.by_cluster.cluster.take(places)
        return Candidates(spec, day, fields, clusters, places, cluster, column_of, is_master)

    return candidates


def _member_column(spec: Spec, clusters: Clusters, field: str) -> pa.Array:
    column = clusters.members.column(field)
    if pa.types.is_null(column.type):
        return pa.nulls(len(column), spec.field(field).kind.arrow_type)
    return column


def _recipe(masters: Masters) -> Recipe:
    spec = masters.spec
    new = [field for field in spec.compute if field not in masters.fields]
    decisions = [policy.field_rules for policy in masters.policies()]
    decisions += [FieldRules(fields=[column], rules=[HIERARCHY]) for column in spec.hierarchy_columns]
    return Recipe(
        tiers=[tier.fields for tier in spec.merge.match_on],
        fields=[*masters.fields, *spec.hierarchy_columns, *new],
        normalized={name: field.normalize for name, field in spec.fields.items() if field.normalize},
        not_decisive=[tier.label for tier in spec.merge.tiers if not tier.decisive],
        master_rules=[rule.name for rule in master_rules(spec.merge)],
        master_columns=[rule.column or None for rule in master_rules(spec.merge)],
        decisions=decisions + [FieldRules(fields=[field], rules=["compute"]) for field in new],
        computed=spec.compute,
        computed_on_sources={source.name: source.compute for source in spec.sources if source.compute},
        source_ids={source.name: source.id for source in spec.sources if source.id},
        about_rows={source.name: source.about_rows for source in spec.sources if source.about_rows},
        exact_tier_count=len(spec.merge.tiers),
        references=reference_recipes(spec),
    )
